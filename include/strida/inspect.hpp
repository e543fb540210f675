#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>

#include <strida/expr.hpp>
#include <strida/indexing.hpp>
#include <strida/tensor.hpp>

namespace strida {

/// Running totals for the process, over all devices. Subtract two readings to measure something.
struct Stats {
  std::int64_t kernels_launched = 0;
  /// Device kernels compiled from source. The CPU compiles none, and a cache hit is not counted.
  std::int64_t kernels_compiled = 0;
  /// Bytes asked for by tensors and temporaries, whether or not the pool had them at hand.
  std::int64_t bytes_allocated = 0;
  /// Expressions for which their thread had no plan yet.
  std::int64_t plans_made = 0;
  /// Device kernels loaded, whether they were compiled or came from the cache on disk.
  std::int64_t kernels_loaded = 0;
  /// Runs of a function or a loop under a tracer.
  std::int64_t traces = 0;
};

Stats stats();

struct ExplainOptions {
  /// Also each kernel's generated source, less the preludes; on the CPU, the program that it
  /// interprets.
  bool source = false;
};

struct PrintOptions {
  /// The most decimals of a float. By default an array has 8, and a 0-d value all that it needs.
  std::optional<int> precision = {};
};

/// The text that `<<` prints: `to_string(x, {.precision = 3})`.
std::string to_string(const Expr& x, const PrintOptions& options);

/// What `compare` finds. It is true if no element differs, and prints as a sentence.
struct Comparison {
  explicit operator bool() const { return differing == 0; }

  std::int64_t size = 0;
  std::int64_t differing = 0;
  /// The largest distance among the elements that differ, or if none does among all. It is infinite
  /// where only one of two is NaN.
  double worst = 0;
  IntList where = {};  ///< The indices of the first such element.
  Scalar actual = 0;   ///< Its two values.
  Scalar expected = 0;
};
std::ostream& operator<<(std::ostream& out, const Comparison& comparison);

namespace functions {

/// Compares two values of one shape, from any devices, by the rule of `isclose`. NaN equals NaN.
/// Two integers differ if they are more than `atol` apart. Throws `ShapeError`.
[[nodiscard]] Comparison compare(const Expr& actual, const Expr& expected, double rtol = 1e-5,
                                 double atol = 1e-8);

/// How `eval(expr)` would run: each kernel, its schedule and the bytes that it moves, and why each
/// temporary exists. Nothing is compiled or launched. The text is for people, and its wording may
/// change.
std::string explain(const Expr& expr);
std::string explain(const Expr& expr, const ExplainOptions& options);
/// The same for `target.assign(value)`, or for `assign`. These throw what those would, and write
/// nothing.
std::string explain(detail::Target target, const Expr& value, const ExplainOptions& options = {});
std::string explain(std::span<const Assignment> assignments, const ExplainOptions& options = {});
std::string explain(std::initializer_list<Assignment> assignments,
                    const ExplainOptions& options = {});

}  // namespace functions
}  // namespace strida
