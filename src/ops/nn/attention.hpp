#pragma once

#include <optional>

#include <strida/expr.hpp>

namespace strida::detail {

/// `matmul(weights, v)` as one attention, if the weights are the softmax of a product that may be
/// scaled and masked. Their shapes have been checked.
std::optional<Expr> as_attention(const Expr& weights, const Expr& v);

}  // namespace strida::detail
