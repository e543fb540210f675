#pragma once

#include <strida/contraction.hpp>

#include "ops/parts.hpp"

namespace strida::detail {

/// The op of `matmul` alone, for stacks of matrices of one dtype that fit.
Expr matrix_product(const Expr& a, const Expr& b, Precision precision = Precision::Full);
bool is_matrix_product(const Node& node);
Shape product_shape(const Expr& a, const Expr& b);

/// `a * b` for operands of one dtype, as a term of a sum that is as accurate as a library's. A GPU
/// may then add it without rounding it first.
Expr term_of(const Expr& a, const Expr& b, const DeviceInfo& device);

/// The sum over some axes in the value's own dtype. For bools, whether any is true.
Expr total(const Expr& x, const AxisSet& axes);

}  // namespace strida::detail
