// Scatters as values. Assigned to the tensor that they start from, they work in place.
#pragma once

#include "ir/library/ops.hpp"
#include "ops/parts.hpp"

namespace strida::detail {

/// The shape that the indices and the values of a scatter broadcast to.
Shape scattered_shape(const Shape& base, ScatteredAxes axes, const Shape& indices);

/// `base` with the values at the places that the indices name. The indices have that shape's rank.
/// Throws `IndexError` if there are some, and no place.
Expr scattered(const Expr& base, const Expr& indices, const Expr& values, ScatteredAxes axes);
/// `base` with the values added there, along one axis.
Expr scatter_added(const Expr& base, const Expr& indices, const Expr& values, ScatteredAxes axes);

}  // namespace strida::detail
