#pragma once

#include <strida/contraction.hpp>

#include "ops/parts.hpp"

namespace strida::detail {

/// The op of `matmul` alone, for stacks of matrices of one dtype that fit.
Expr matrix_product(const Expr& a, const Expr& b, Precision precision = Precision::Full);
bool is_matrix_product(const Node& node);

/// The sum over some axes in the value's own dtype. For bools, whether any is true.
Expr total(const Expr& x, const AxisSet& axes);

}  // namespace strida::detail
