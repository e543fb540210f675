// What the functions that index by tensors share.
#pragma once

#include <functional>

#include <strida/indexing.hpp>

#include "ops/parts.hpp"

namespace strida::detail {

/// The indices with a dtype. Throws `DTypeError` unless it is an integer one.
Expr as_indices(const char* operation, const Expr& indices);

/// `take` along an axis, with errors in the name of another operation.
Expr take_as(Indexer indexer, const Expr& x, const Expr& indices, size_t axis);

/// `put` along axis 0, of indices that are known to differ.
void put_distinct(const Tensor& target, const Expr& indices, const Expr& values);

/// `put` where no stride leads through the places. `select` picks them from a value that has the
/// target's shape.
void put_by_offsets(const Tensor& target, const Expr& values,
                    const std::function<Expr(const Expr&)>& select);

/// The row-major positions of a bool value's true elements. It waits.
Tensor true_positions(const Expr& mask);

/// Whether each of a mask's lengths is 0, or that of its axis of the shape.
bool mask_fits(const Shape& mask, const Shape& shape, size_t first_axis);

}  // namespace strida::detail
