#pragma once

#include <optional>

#include "graph/op_def.hpp"

namespace strida::detail {

/// `matmul(weights, v)` as one attention, if the weights are the softmax of a product that may be
/// scaled and masked. Their shapes have been checked.
std::optional<Expr> as_attention(const Expr& weights, const Expr& v);

/// The halves of an attention's meaning, on each side of its softmax. The inputs and the node's
/// attributes are those of `attention_op`.
Expr scores_of(const Node& node, Inputs inputs);
Values weighted_values(const Node& node, Inputs inputs, const Expr& weights);

Tangents attention_jvp(const Node& node, const Point& at);
/// The result and the logarithm of each query's total, if the device has a backward kernel.
Values attention_with_totals(const Node& node, Inputs inputs, const DeviceInfo& device);

}  // namespace strida::detail
