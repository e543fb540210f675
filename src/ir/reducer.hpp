#pragma once

#include <cstdint>

#include "ir/ops.hpp"

namespace strida::detail {

/// How a reduction or a scan combines elements.
enum class Reducer : std::uint8_t { Sum, Product, Max, Min, ArgMax, ArgMin };

/// Whether the result is a position rather than a value.
constexpr bool is_positional(Reducer fold) {
  return fold == Reducer::ArgMax || fold == Reducer::ArgMin;
}

/// The op that joins two partial values.
constexpr ScalarOp combiner(Reducer reducer) {
  constexpr ScalarOp ops[] = {ScalarOp::Add,     ScalarOp::Multiply, ScalarOp::Maximum,
                              ScalarOp::Minimum, ScalarOp::Maximum,  ScalarOp::Minimum};
  return ops[static_cast<int>(reducer)];
}

constexpr const char* name_of(Reducer reducer) {
  constexpr const char* names[] = {"sum", "prod", "max", "min", "argmax", "argmin"};
  return names[static_cast<int>(reducer)];
}

}  // namespace strida::detail
