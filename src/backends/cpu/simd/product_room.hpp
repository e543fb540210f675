#pragma once

#include "backends/cpu/simd/loops.hpp"

namespace strida::detail::cpu {

/// What a thread packs for a product of real floats.
struct ProductRoom {
  static constexpr int64_t depth = 512;
  static constexpr int64_t row_bytes = 1024;
  static constexpr int64_t rows = 48;
  static constexpr int64_t pitch_bytes = depth * sizeof(double) + line_bytes;

  alignas(line_bytes) std::byte panels[depth * row_bytes];
  std::byte turned[rows * pitch_bytes];  ///< Rows of `a`, if they are not dense.
};

}  // namespace strida::detail::cpu
