#include "graph/op_def.hpp"

#include <algorithm>

namespace strida::detail {
namespace {

NodeRef op_node(const OpDef& def, const ValueTypes& types, Inputs inputs,
                const Attributes& attributes) {
  const bool is_call = def.library != nullptr || types.size() > 1;
  return make_op_node(is_call ? Node::Type::Call : Node::Type::Composite, def, types[0].dtype,
                      types[0].shape, inputs, attributes);
}

Expr result_of(NodeRef node, const ValueTypes& types, size_t which) {
  if (node->type == Node::Type::Composite) return Expr(std::move(node));
  const ValueType& type = types[which];
  return Expr(make_result(*node, which, type.dtype, type.shape, type.is_rounded));
}

}  // namespace

Values make_results(const OpDef& def, Inputs inputs, const Attributes& attributes) {
  const ValueTypes types = def.infer(inputs, attributes);
  const NodeRef node = op_node(def, types, inputs, attributes);
  Values results;
  for (size_t i = 0; i < types.size(); ++i) results.push_back(result_of(node, types, i));
  return results;
}

Expr make_op(const OpDef& def, Inputs inputs, const Attributes& attributes) {
  const ValueTypes types = def.infer(inputs, attributes);
  return result_of(op_node(def, types, inputs, attributes), types, 0);
}

Values as_library_call(const OpDef& def, Inputs inputs, const Attributes& attributes,
                       const DeviceInfo& device) {
  if (std::ranges::count(device.library_ops, def.library) == 0) return {};
  LibraryCall call = {def.library, attributes, {}, {}};
  for (const Expr& input : inputs) call.operands.push_back({input.dtype(), input.shape()});
  for (const ValueType& type : def.infer(inputs, attributes))
    call.results.push_back({type.dtype, type.shape});
  return device.takes_layer(call) ? make_results(def, inputs, attributes) : Values{};
}

ValueTypes like_first_input(Inputs inputs, const Attributes& /*attributes*/) {
  return {{inputs[0].dtype(), inputs[0].shape()}};
}

Values batch_along_axes(const Node& node, Inputs inputs, InputSet /*batched*/) {
  Attributes attributes = node.parameters;
  attributes[0] <<= 1;
  return make_results(*node.def, inputs, attributes);
}

ValueTypes result_types(const Node& node) {
  return node.def->infer(inputs_of(node), node.parameters);
}

Values inputs_of(const Node& node) {
  Values inputs;
  inputs.reserve(node.inputs.size());
  for (const Node* input : node.inputs) inputs.emplace_back(NodeRef::share(input));
  return inputs;
}

}  // namespace strida::detail
