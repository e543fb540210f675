#pragma once

#include <cstdint>
#include <string_view>

#include "core/dtypes.hpp"

namespace strida::detail {

enum class ScalarOp : std::uint8_t {
#define STRIDA_UNARY(enumerator, ...) enumerator,
#define STRIDA_BINARY STRIDA_UNARY
#define STRIDA_INNER STRIDA_UNARY
#include "ir/ops.def"
};

/// How an op's operands are promoted, and what it gives.
enum class Rule : std::uint8_t {
  Same,      ///< The promoted dtype.
  Numeric,   ///< As `Same`, with bool becoming int8.
  Inexact,   ///< Bools and integers become floating.
  Compare,   ///< Bool, from promoted operands.
  Classify,  ///< Bool, from the operand as it is.
  Logical,   ///< Bool, from truth values.
};

/// Whether the least change of a floating operand can change the result by far more. Such an op
/// sees a 16-bit float rounded, as it would be stored.
enum class Form : std::uint8_t { Smooth, Jumps };

/// Kinds of dtype, written as their initials: bool, integer, floating, complex.
struct KindSet {
  constexpr KindSet(const char* initials) {
    for (; *initials != '\0'; ++initials) bits |= 1U << std::string_view("bifc").find(*initials);
  }
  unsigned bits = 0;
};

/// One row of ops.def.
struct OpInfo {
  const char* name;
  Rule rule;
  Form form;
  /// The kinds that it takes after promotion.
  KindSet kinds;
  /// Rough work for one element, in additions. The planner weighs it against a trip to memory.
  int cost;
  /// The bound on the error of a real result, in units in the last place; 0 is exactly rounded.
  int ulps;
  std::string_view floating_source;
  std::string_view integer_source;

  constexpr bool takes(DType dtype) const {
    return (kinds.bits >> static_cast<int>(kind_of(dtype)) & 1U) != 0;
  }
  /// The device source for operands of a dtype; empty where the op is composed from others.
  constexpr std::string_view source(DType dtype) const {
    return is_inexact(dtype) ? floating_source : integer_source;
  }
};

inline constexpr OpInfo op_table[] = {
#define STRIDA_UNARY(enumerator, name, rule, form, ...) \
  {#name, Rule::rule, Form::form, __VA_ARGS__},
#define STRIDA_BINARY STRIDA_UNARY
#define STRIDA_INNER STRIDA_UNARY
#include "ir/ops.def"
};

constexpr const OpInfo& info(ScalarOp op) { return op_table[static_cast<int>(op)]; }

/// The operation in whose name an index that a tensor holds is checked.
enum class Indexer : std::uint8_t { Span, Take, TakeAlongAxis, Put, Scatter, ScatterAdd, Sorter };

constexpr const char* name_of(Indexer indexer) {
  constexpr const char* names[] = {"a kernel", "take",        "take_along_axis", "put",
                                   "scatter",  "scatter_add", "searchsorted"};
  return names[static_cast<int>(indexer)];
}

}  // namespace strida::detail
