// What the functions that write by index, or wait for a mask, share.
#pragma once

#include <strida/indexing.hpp>

#include "ir/library/ops.hpp"

namespace strida::detail {

/// `put` along some neighbouring axes, as if they were merged into one.
void put_along(ScatteredAxes axes, const Tensor& target, const Expr& indices, const Expr& values);

/// NumPy's `target[entries] = values`, where some entries are arrays.
void assign_subscript(const Tensor& target, std::span<const Subscript> entries, const Expr& values);

/// The row-major positions of a bool value's true elements. It waits.
Tensor true_positions(const char* operation, const Expr& mask);

}  // namespace strida::detail
