#pragma once

#include <vector>

#include <strida/shape.hpp>

namespace strida::detail {

/// A box of points, outermost axis first, and some operands' strides over it.
struct LoopNest {
  /// Coalesces its axes.
  void merge();
  /// An operand's offset at a point, given as its row-major position.
  int64_t offset(size_t operand, int64_t position) const;

  Shape extents;
  std::vector<Strides> strides;
};

}  // namespace strida::detail
