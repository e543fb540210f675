#pragma once

#include <optional>

#include "graph/op_def.hpp"

namespace strida::detail {

/// `matmul(a, b)` with one reading of a large matrix on the CPU, if the other operand is that same
/// matrix times a vector, perhaps plus or minus another: as in the normal equations, and the
/// gradient of least squares. They have one dtype, and each has an axis.
std::optional<Expr> as_normal_product(const Expr& a, const Expr& b);

}  // namespace strida::detail
