#pragma once

#include "ir/library/loop_nest.hpp"
#include "ir/library/ops.hpp"

namespace strida::detail {

/// A scatter's points, in the order of the target's memory.
struct Scattering {
  /// The operands of `nest`. `Order` counts along the indices, where `Target` stands still. `Place`
  /// is to a dense array of all that the indices can name what `Target` is to the target.
  enum Walker : size_t { Indices, Values, Target, Order, Place };

  explicit Scattering(const LibraryCall& call);

  ScatteredAxes axes;
  bool adds;
  /// What the strides of the values and the target count. Complex sums have an axis over their
  /// parts.
  DType dtype;
  LoopNest nest;   ///< It has at least one axis.
  LoopNest named;  ///< The target's strides over the axes that an index names. It has at least one.
  int64_t length;  ///< How many elements those axes have.
  int64_t places;  ///< The size of the dense array, in which an index has stride 1.
  bool may_differ;  ///< Whether two different values can go to one place.
};

}  // namespace strida::detail
