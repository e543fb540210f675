// A product of quantised weights with a vector, which are unpacked in the CPU's own registers.
#pragma once

#include "backends/cpu/interpreter/thunk.hpp"

namespace strida::detail::cpu {

/// Null unless the kernel is a large one that has a `WeightForm`.
std::unique_ptr<DescribedThunk> prepare_weights(const Kernel& kernel);

/// What that hands to its loop, in simd/weight_loops.cpp.
struct WeightRows {
  /// Its strides are in elements.
  struct Table {
    const void* first = nullptr;
    int64_t row_stride = 0;
    int64_t group_stride = 0;
  };

  /// Each holds one element of the matrix's dtype, or is null; and then dense floats.
  struct Field {
    const void* shift;
    const void* mask;
    Table vector;
  };

  Table matrix;
  Table zeros;
  Table scales;
  float zero_sign;
  std::span<const Field> fields;
  int64_t groups;
  int64_t group_length;
  float* sums;
};

/// Fills in the sums of the rows in [first, end). There are four rows or more before `end`.
using WeightLoop = void (*)(const WeightRows& work, int64_t first, int64_t end);

WeightLoop find_weight_loop(DType dtype);

}  // namespace strida::detail::cpu
