#pragma once

#include <optional>

#include "graph/op_def.hpp"

namespace strida::detail {

/// `matmul(weights, matrix)` with one reading of a large matrix on the CPU, if the weights are that
/// same matrix times a vector, perhaps plus or minus another: as in the normal equations, and the
/// gradient of least squares. They have one dtype, and their shapes have been checked.
std::optional<Expr> as_normal_product(const Expr& weights, const Expr& matrix);

}  // namespace strida::detail
