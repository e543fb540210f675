// What the functions that index by tensors share.
#pragma once

#include <strida/indexing.hpp>

#include "ops/parts.hpp"

namespace strida::detail {

/// The indices with a dtype. Throws `DTypeError` unless it is an integer one.
Expr as_indices(const char* operation, const Expr& indices);

/// `take` along an axis, with errors in the name of another operation.
Expr take_as(Indexer indexer, const Expr& x, const Expr& indices, size_t axis);

/// Whether each of a mask's lengths is 0, or that of its axis of the shape.
bool mask_fits(const Shape& mask, const Shape& shape, size_t first_axis);

}  // namespace strida::detail
