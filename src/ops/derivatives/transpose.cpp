#include "ops/derivatives/transpose.hpp"

#include <unordered_set>

#include "core/text.hpp"
#include "graph/walk.hpp"
#include "ops/derivatives/tangents.hpp"

namespace strida::detail {
namespace {

Tangents transposed_concat(const Node& node, const Expr& cotangent) {
  const int64_t axis = node.parameters[0];
  Tangents parts;
  int64_t first = 0;
  for (const Node* input : node.inputs) {
    parts.emplace_back(slice(cotangent, axis, range(first, first + input->shape[axis])));
    first += input->shape[axis];
  }
  return parts;
}

Expr transposed_inflate(const Node& node, const Expr& cotangent) {
  AffineMap every(node.shape);
  for (size_t axis = 0; axis < node.shape.size(); ++axis)
    every.add_axis(node.input(0).shape[axis], axis, node.parameters[axis]);
  return mapped(cotangent, every);
}

Tangents transposed(const Node& node, InputSet linear, const Expr& g) {
  const Shape& source = node.input(0).shape;
  switch (node.type) {
    case Node::Type::Apply: return elementwise_transpose(node.op, inputs_of(node), linear, g);
    case Node::Type::Affine: return {transposed_affine(map_of(node), source, g)};
    case Node::Type::Reshape: return {reshape(g, source)};
    case Node::Type::Pad: return {transposed_pad(node, g)};
    case Node::Type::Inflate: return {transposed_inflate(node, g)};
    case Node::Type::Concat: return transposed_concat(node, g);
    case Node::Type::Gather: return {Spill(node, g).among_zeros(source)};
    case Node::Type::Reduce: return {broadcast_to(g, source)};
    case Node::Type::Scan: {
      const int64_t axis = node.parameters[0];
      return {flip(cumulative_sum(flip(g, axis), axis), axis)};
    }
    case Node::Type::Result: return {g};
    default:
      if (node.def->transpose == nullptr) internal_error("a tangent's op has no transpose");
      return node.def->transpose(node, inputs_of(node), linear, g);
  }
}

}  // namespace

Transposed transpose(std::span<const std::pair<Expr, Expr>> tangents,
                     const std::function<bool(const View&)>& is_linear) {
  std::vector<const Node*> roots;
  std::unordered_map<const Node*, Tangent> cotangents;
  for (const auto& [tangent, cotangent] : tangents)
    add_to(cotangents[roots.emplace_back(&tangent.node())], cotangent);
  const std::vector<const Node*> nodes = post_order(roots);
  std::unordered_set<const Node*> linear;
  const auto is_known_linear = [&](const Node* node) { return linear.contains(node); };
  for (const Node* node : nodes) {
    if (node->view ? is_linear(*node->view) : std::ranges::any_of(node->inputs, is_known_linear))
      linear.insert(node);
  }

  Transposed found;
  for (size_t i = nodes.size(); i-- > 0;) {
    const Node& node = *nodes[i];
    const Tangent cotangent = std::exchange(cotangents[&node], std::nullopt);
    if (!cotangent || !linear.contains(&node) || product(node.shape) == 0) continue;
    if (node.view) {
      found.dense.push_back({node.view, *cotangent});
    } else if (node.type == Node::Type::Gather && node.input(0).view &&
               !may_overlap_itself(node.input(0).view->layout)) {
      found.sparse.push_back({node.input(0).view, Spill(node, *cotangent)});
    } else {
      InputSet inputs = 0;
      for (size_t k = 0; k < std::min<size_t>(node.inputs.size(), 64); ++k)
        inputs |= InputSet{linear.contains(node.inputs[k]) ? 1U : 0U} << k;
      const Tangents parts = transposed(node, inputs, *cotangent);
      for (size_t k = 0; k < parts.size(); ++k) add_to(cotangents[node.inputs[k]], parts[k]);
    }
  }
  return found;
}

}  // namespace strida::detail
