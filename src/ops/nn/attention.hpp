#pragma once

#include <optional>

#include "graph/op_def.hpp"

namespace strida::detail {

/// `matmul(weights, v)` as one attention, if the weights are the softmax of a product that may be
/// scaled and masked. Their shapes have been checked.
std::optional<Expr> as_attention(const Expr& weights, const Expr& v);

bool is_attention(const Node& node);

/// The halves of an attention's meaning, on each side of its softmax. The inputs and the node's
/// attributes are those of `attention_op`.
Expr scores_of(const Node& node, Inputs inputs);
Values weighted_values(const Node& node, Inputs inputs, const Expr& weights);

Tangents attention_jvp(const Node& node, const Point& at);

}  // namespace strida::detail
