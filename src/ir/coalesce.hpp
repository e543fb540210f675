#pragma once

#include <strida/detail/small_vector.hpp>

#include "core/arithmetic.hpp"

namespace strida::detail {

/// Neighbouring axes that act as one, which has the strides of the innermost.
struct MergedAxis {
  size_t innermost;
  int64_t extent;
};

/// Drops the axes of length 1, and joins the neighbours that every operand steps through as one. It
/// is given `extent(axis)` and `stride(operand, axis)`, and joins none across the start of `apart`.
template <class Extent, class Stride>
SmallVector<MergedAxis, 8> coalesce(size_t rank, const Extent& extent, size_t operands,
                                    const Stride& stride, size_t apart = 0) {
  SmallVector<MergedAxis, 8> merged;
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t length = extent(axis);
    if (length == 1) continue;
    bool continues = !merged.empty() && (merged.back().innermost < apart) == (axis < apart);
    for (size_t i = 0; continues && i < operands; ++i)
      continues = stride(i, merged.back().innermost) == wrapping_product(stride(i, axis), length);
    if (continues) {
      merged.back() = {axis, merged.back().extent * length};
    } else {
      merged.push_back({axis, length});
    }
  }
  return merged;
}

}  // namespace strida::detail
