// The transposes of the index maps. Only that of a gather needs a scatter.
#pragma once

#include "graph/op_def.hpp"
#include "ir/library/ops.hpp"

namespace strida::detail {

/// Each gives a cotangent of the map's source, from one of its result.
Expr transposed_affine(const AffineMap& map, const Shape& source, Expr cotangent);
Expr transposed_pad(const Node& pad, Expr cotangent);

/// The operands of the `scatter_added` that is the transpose of a gather.
struct Spill {
  Spill(const Node& gather, const Expr& cotangent);

  /// The sum with a value of the source's shape.
  Expr added_to(const Expr& base) const;
  Expr among_zeros(const Shape& shape) const;

  Expr indices;
  Expr values;
  ScatteredAxes axes;
};

}  // namespace strida::detail
