#include "graph/batch.hpp"

#include <algorithm>

#include "graph/walk.hpp"

namespace strida::detail {
namespace {

IntList prefixed(int64_t first, std::span<const int64_t> rest) {
  IntList list = {first};
  for (const int64_t item : rest) list.push_back(item);
  return list;
}

}  // namespace

Expr Batcher::spread(const Value& value, size_t rank) const {
  const Shape& own = value.expr.shape();
  const size_t first = value.is_batched ? 1 : 0;
  if (value.is_batched && own.size() == rank + 1) return value.expr;
  AffineMap map(own);
  value.is_batched ? map.add_axis(count_, 0) : map.add_axis(count_);
  while (map.shape.size() + own.size() - first <= rank) map.add_axis(1);
  for (size_t axis = first; axis < own.size(); ++axis) map.add_axis(own[axis], axis);
  return Expr(make_affine(value.expr.node(), map));
}

std::optional<Batcher::Value> Batcher::batch(const Expr& value) {
  const Node* const root = &value.node();
  for (const Node* node : post_order({&root, 1})) {
    if (done_.contains(node)) continue;
    std::optional<Done> batched = batch_node(*node);
    if (!batched) {
      obstacle_ = name_of(*node);
      return std::nullopt;
    }
    done_.emplace(node, std::move(*batched));
  }
  return done_.at(root).value;
}

std::optional<Batcher::Done> Batcher::batch_node(const Node& node) {
  if (node.shape.size() + 1 >= max_rank || Int128{product(node.shape)} * count_ > max_elements)
    return std::nullopt;
  const NodeRef original = NodeRef::share(&node);
  if (node.view) return Done{original, rule_(node)};
  std::vector<Value> inputs;
  Values plain;
  for (const Node* input : node.inputs)
    plain.push_back(inputs.emplace_back(done_.at(input).value).expr);
  if (std::ranges::none_of(inputs, &Value::is_batched))
    return Done{original, {Expr(with_inputs(node, plain)), false}};
  if (node.type == Node::Type::Result)
    return Done{original, {done_.at(node.inputs[0]).results[node.parameters[0]], true}};
  if (node.def == nullptr) {
    const std::optional<Expr> batched = batch_primitive(node, inputs);
    return batched ? std::optional(Done{original, {*batched, true}}) : std::nullopt;
  }
  const Values results = batch_op(node, inputs);
  return results.empty() ? std::nullopt
                         : std::optional(Done{original, {results[0], true}, results});
}

Values Batcher::batch_op(const Node& node, std::span<const Value> inputs) {
  const OpDef& def = *node.def;
  size_t rank = 0;
  for (const Node* input : node.inputs) rank = std::max(rank, input->shape.size());
  Values all;
  InputSet batched = 0;
  for (size_t i = 0; i < inputs.size() && (def.broadcasts || def.batch != nullptr); ++i) {
    batched |= InputSet{inputs[i].is_batched ? 1U : 0U} << i;
    all.push_back(!def.broadcasts        ? spread(inputs[i], node.input(i).shape.size())
                  : inputs[i].is_batched ? spread(inputs[i], rank)
                                         : inputs[i].expr);
  }
  if (def.broadcasts) return make_results(def, all, node.parameters);
  Values results = def.batch != nullptr ? def.batch(node, all, batched) : Values{};
  if (!results.empty() || def.decompose == nullptr) return results;
  for (const Expr& meaning : def.decompose(node, inputs_of(node))) {
    const std::optional<Value> result = batch(meaning);
    if (!result) return {};
    results.push_back(spread(*result, meaning.shape().size()));
  }
  return results;
}

std::optional<Expr> Batcher::batch_primitive(const Node& node,
                                             std::span<const Value> inputs) const {
  const size_t rank = node.shape.size();
  const Shape shape = prefixed(count_, node.shape);
  const Node& source = inputs[0].expr.node();
  const std::span<const int64_t> parameters = node.parameters;
  const auto spread_all = [&](bool leaves_the_rest) {
    Values all;
    for (const Value& input : inputs)
      all.push_back(leaves_the_rest && !input.is_batched ? input.expr : spread(input, rank));
    return all;
  };
  switch (node.type) {
    case Node::Type::Apply: return Expr(with_inputs(node, spread_all(true)));
    case Node::Type::Affine: {
      AffineMap map = map_of(node);
      map.shape = shape;
      map.starts = prefixed(0, map.starts);
      for (AffineMap::Link& link : map.links)
        link = {link.result_axis + 1, link.source_axis + 1, link.step};
      map.links.push_back({0, 0, 1});
      return Expr(make_affine(source, map));
    }
    case Node::Type::Reshape: return Expr(make_reshape(source, shape));
    case Node::Type::Pad:
      if (inputs.size() > 1 && inputs[1].is_batched) return std::nullopt;
      return Expr(make_pad(source, shape, prefixed(0, parameters.subspan(1)),
                           static_cast<PadMode>(parameters[0]),
                           inputs.size() > 1 ? &inputs[1].expr.node() : nullptr));
    case Node::Type::Inflate: return Expr(make_inflate(source, shape, prefixed(1, parameters)));
    case Node::Type::Concat: {
      std::vector<NodeRef> parts;
      for (Expr& part : spread_all(false)) parts.push_back(std::move(part).take_node());
      return Expr(make_concat(parts, shape, parameters[0] + 1, node.backend));
    }
    case Node::Type::Gather: {
      const Values both = spread_all(false);
      return Expr(make_gather(both[0].node(), both[1].node(), shape, parameters[0] + 1,
                              static_cast<Indexer>(parameters[1])));
    }
    case Node::Type::Reduce:
      return Expr(make_reduce(source, node.reducer, static_cast<AxisMask>(parameters[0]) << 1));
    case Node::Type::Scan: return Expr(make_scan(source, node.reducer, parameters[0] + 1));
    default: return std::nullopt;
  }
}

}  // namespace strida::detail
