#include "graph/node.hpp"

#include <algorithm>
#include <utility>

#include "core/text.hpp"
#include "graph/op_def.hpp"
#include "runtime/tracing.hpp"

namespace strida::detail {
namespace {

Node* derive(Node::Type type, const Node& source, const Shape& shape) {
  check_numeric("expression", source.dtype);
  auto* node = new Node(type, source.dtype, shape);
  node->backend = source.backend;
  node->is_rounded = source.is_rounded && type != Node::Type::Reduce && type != Node::Type::Scan;
  node->inputs.push_back(NodeRef::share(&source).detach());
  return node;
}

/// Adds an input from which a map takes some of its values.
void add_alternative(Node& map, NodeRef input) {
  map.is_rounded &= input->is_rounded;
  map.inputs.push_back(input.detach());
}

/// A copy that has neither inputs nor a twin.
Node* bare_copy(const Node& original, DType dtype) {
  auto* node = new Node(original.type, dtype, original.shape);
  node->op = original.op;
  node->reducer = original.reducer;
  node->is_rounded = original.is_rounded;
  node->def = original.def;
  node->backend = original.backend;
  node->bits = original.bits;
  node->number = original.number;
  node->view = original.view;
  node->parameters = original.parameters;
  return node;
}

[[gnu::noinline]] void add_twin(Node& node) {
  const auto lacks_one = [](const Node* input) {
    return is_inexact(input->dtype) && input->twin == nullptr;
  };
  if (!is_single(node.dtype) || std::ranges::any_of(node.inputs, lacks_one)) return;
  Node* twin = bare_copy(node, double_type(node.dtype));
  node.twin = twin;
  for (const Node* input : node.inputs)
    twin->inputs.push_back(NodeRef::share(input->twin != nullptr ? input->twin : input).detach());
}

/// For a node that has all its inputs. The first or the last of those is never an index or a
/// condition.
void inherit_twin(Node& node) {
  if (node.inputs.front()->twin != nullptr || node.inputs.back()->twin != nullptr) add_twin(node);
}

NodeRef finish(Node* node) {
  NodeRef owner(node);
  inherit_twin(*node);
  return owner;
}

NodeRef leaf_of(Ref<const View> view, uint64_t version) {
  auto* node = new Node(Node::Type::Leaf, view->dtype, view->shape());
  node->backend = &view->backend();
  node->bits = version;
  node->is_rounded = true;
  node->view = std::move(view);
  return NodeRef(node);
}

/// Some of a leaf's elements, as they were when it was made.
NodeRef part_of_leaf(const Node& leaf, Layout layout) {
  Ref<const View> part = with_layout(*leaf.view, std::move(layout));
  part->storage->writes.add_part(*part, *leaf.view);
  return leaf_of(std::move(part), leaf.bits);
}

}  // namespace

void retain(const Node* node) noexcept { node->add_reference(); }

[[gnu::flatten]] void release(const Node* node) noexcept {
  if (node == nullptr || !node->drop_reference()) return;
  // A graph may be far deeper than the stack, so the dead wait in a list that runs through them.
  for (node->next_dead = nullptr; node != nullptr;) {
    const Node* next = node->next_dead;
    for (const Node* input : node->inputs) {
      if (input->drop_reference()) input->next_dead = std::exchange(next, input);
    }
    if (node->twin != nullptr && node->twin->drop_reference())
      node->twin->next_dead = std::exchange(next, node->twin);
    delete std::exchange(node, next);
  }
}

void refuse_mixed_devices(const char* operation, const Backend& a, const Backend& b) {
  fail<DeviceError>(operation, "operands are on ", a.info().id, " and ", b.info().id,
                    ": move one with to(device)");
}

void check_not_overwritten(const Node& leaf) {
  if (!leaf.view->storage->writes.overwrote(*leaf.view, leaf.bits)) return;
  fail<Error>("evaluate", "a ", leaf.dtype, " tensor of shape ", leaf.shape,
              " was overwritten after an expression that reads it was built. Hold the result in a "
              "Tensor instead of auto or an Expr, or make the writes together with st::assign");
}

AffineMap map_of(const Node& affine) {
  const IntList& words = affine.parameters;
  AffineMap map(affine.input(0).shape);
  map.shape = affine.shape;
  std::copy_n(words.begin(), map.starts.size(), map.starts.begin());
  for (size_t i = map.starts.size(); i < words.size(); i += 3) {
    map.links.push_back(
        {static_cast<size_t>(words[i]), static_cast<size_t>(words[i + 1]), words[i + 2]});
  }
  return map;
}

size_t dense_axis(const Node& value) {
  const Node* node = &value;
  for (int depth = 0; depth < 16 && node->type == Node::Type::Apply; ++depth) {
    const auto* same = std::ranges::find(node->inputs, value.shape, &Node::shape);
    if (same == node->inputs.end()) break;
    node = *same;
  }
  const Layout layout = node->type == Node::Type::Leaf ? node->view->layout : Layout(value.shape);
  size_t best = 0;
  int64_t shortest = INT64_MAX;
  for (size_t axis = 0; axis < value.shape.size(); ++axis) {
    const int64_t stride = std::abs(layout.strides()[axis]);
    if (value.shape[axis] == 1 || stride == 0 || stride > shortest) continue;
    best = axis;
    shortest = stride;
  }
  return best;
}

bool can_revisit_rows(const Node& value, AxisMask along, int64_t rows, int64_t length) {
  if (!contains(along, dense_axis(value)))
    return length <= 256 || (length <= (1 << 14) && rows * length <= (1 << 20));
  return length <= (1 << 14) || (length <= (1 << 17) && rows >= 256);
}

[[gnu::flatten]] NodeRef make_leaf(const View& view) {
  WriteLog& writes = view.storage->writes;
  if (!view.reader.is_listed.load(std::memory_order_acquire)) writes.add_reader(view);
  return leaf_of(Ref<const View>::share(&view), writes.version());
}

NodeRef make_unversioned_leaf(const View& view) {
  return leaf_of(Ref<const View>::share(&view), UINT64_MAX);
}

NodeRef make_number(const Scalar& number) {
  constexpr DType defaults[] = {DType::Bool, DType::Int64, DType::Float32, DType::Complex64};
  const bool beyond_int64 =
      number.dtype() == DType::UInt64 && !is_bound(number) && number.bits() > INT64_MAX;
  const DType dtype =
      beyond_int64 ? DType::UInt64 : defaults[static_cast<int>(kind_of(number.dtype()))];
  auto* node = new Node(Node::Type::Number, dtype);
  node->number = number;
  return NodeRef(node);
}

NodeRef make_constant(Node::Type type, DType dtype, uint64_t bits) {
  auto* node = new Node(type, dtype);
  node->bits = bits;
  return NodeRef(node);
}

NodeRef make_constant(DType dtype, const Scalar& bits) {
  auto* node = new Node(Node::Type::Constant, dtype);
  if (is_bound(bits)) {
    node->number = bits;
  } else {
    node->bits = bits.bits();
  }
  return NodeRef(node);
}

NodeRef make_iota(int64_t length, DType dtype, Backend* backend) {
  auto* node = new Node(Node::Type::Iota, dtype);
  node->backend = backend;
  node->shape.push_back(length);
  return NodeRef(node);
}

NodeRef make_apply(const char* operation, ScalarOp op, DType dtype, std::span<NodeRef> operands) {
  const Node& first = *operands[0];
  if ((op == ScalarOp::Real || op == ScalarOp::Imag) && first.type == Node::Type::Apply &&
      first.op == ScalarOp::Complex) {
    const Node& part = first.input(op == ScalarOp::Real ? 0 : 1);
    if (part.shape == first.shape && part.backend == first.backend) return NodeRef::share(&part);
  }
  auto* node = new Node(Node::Type::Apply, dtype, first.shape);
  NodeRef owner(node);
  node->op = op;
  node->is_rounded = op == ScalarOp::Cast;
  for (NodeRef& operand : operands) {
    if (operand.get() != &first && !operand->shape.empty() && operand->shape != node->shape) {
      node->shape = broadcast(operation, node->shape, operand->shape);
    }
    node->backend = common_backend(operation, node->backend, operand->backend);
    node->inputs.push_back(operand.detach());
  }
  inherit_twin(*node);
  return owner;
}

NodeRef make_affine(const Node& source, const AffineMap& map, Backend* backend) {
  if (source.type == Node::Type::Leaf) return part_of_leaf(source, apply(map, source.view->layout));
  Node* node = derive(Node::Type::Affine, source, map.shape);
  if (node->backend == nullptr) node->backend = backend;
  node->parameters = map.starts;
  for (const AffineMap::Link& link : map.links) {
    node->parameters.push_back(static_cast<int64_t>(link.result_axis));
    node->parameters.push_back(static_cast<int64_t>(link.source_axis));
    node->parameters.push_back(link.step);
  }
  return finish(node);
}

NodeRef make_reshape(const Node& source, const Shape& shape) {
  if (source.shape == shape) return NodeRef::share(&source);
  if (source.type == Node::Type::Leaf) {
    if (auto layout = reshaped(source.view->layout, shape)) {
      return part_of_leaf(source, std::move(*layout));
    }
  }
  return finish(derive(Node::Type::Reshape, source, shape));
}

NodeRef make_pad(const Node& source, const Shape& shape, const IntList& shifts, PadMode mode,
                 const Node* fill) {
  Node* node = derive(Node::Type::Pad, source, shape);
  node->parameters.push_back(static_cast<int64_t>(mode));
  for (const int64_t shift : shifts) node->parameters.push_back(shift);
  if (fill != nullptr) add_alternative(*node, NodeRef::share(fill));
  return finish(node);
}

NodeRef make_inflate(const Node& source, const Shape& shape, const IntList& steps) {
  Node* node = derive(Node::Type::Inflate, source, shape);
  node->parameters = steps;
  return finish(node);
}

NodeRef make_concat(std::span<const NodeRef> sources, const Shape& shape, size_t axis,
                    Backend* backend) {
  Node* node = derive(Node::Type::Concat, *sources[0], shape);
  node->backend = backend;
  node->parameters.push_back(static_cast<int64_t>(axis));
  for (NodeRef source : sources.subspan(1)) add_alternative(*node, std::move(source));
  return finish(node);
}

NodeRef make_gather(const Node& source, const Node& indices, const Shape& shape, size_t axis,
                    Indexer indexer) {
  Backend* backend = common_backend(name_of(indexer), source.backend, indices.backend);
  Node* node = derive(Node::Type::Gather, source, shape);
  node->backend = backend;
  node->parameters = {axis, static_cast<int>(indexer)};
  node->inputs.push_back(NodeRef::share(&indices).detach());
  return finish(node);
}

NodeRef make_op_node(Node::Type type, const OpDef& def, DType dtype, const Shape& shape,
                     std::span<const Expr> inputs, const Attributes& attributes) {
  auto* node = new Node(type, dtype, shape);
  NodeRef owner(node);
  node->def = &def;
  node->parameters = attributes;
  for (const Expr& input : inputs) {
    node->backend = common_backend(def.name, node->backend, input.node().backend);
    node->inputs.push_back(NodeRef::share(&input.node()).detach());
  }
  inherit_twin(*node);
  return owner;
}

NodeRef make_result(const Node& call, size_t which, DType dtype, const Shape& shape,
                    bool is_rounded) {
  Node* node = derive(Node::Type::Result, call, shape);
  node->dtype = dtype;
  node->is_rounded = is_rounded;
  node->parameters.push_back(static_cast<int64_t>(which));
  return finish(node);
}

NodeRef make_reduce(const Node& source, Reducer reducer, AxisMask axes) {
  Node* node = derive(Node::Type::Reduce, source, source.shape);
  for (size_t axis = 0; axis < node->shape.size(); ++axis) {
    if (contains(axes, axis)) node->shape[axis] = 1;
  }
  if (is_positional(reducer)) node->dtype = DType::Int64;
  node->reducer = reducer;
  node->parameters.push_back(static_cast<int64_t>(axes));
  return finish(node);
}

NodeRef make_scan(const Node& source, Reducer reducer, size_t axis) {
  Node* node = derive(Node::Type::Scan, source, source.shape);
  node->reducer = reducer;
  node->parameters.push_back(static_cast<int64_t>(axis));
  return finish(node);
}

NodeRef with_twin(const Node& node, NodeRef twin) {
  if (node.twin == twin.get()) return NodeRef::share(&node);
  Node* copy = bare_copy(node, node.dtype);
  NodeRef owner(copy);
  copy->twin = twin.detach();
  for (const Node* input : node.inputs) copy->inputs.push_back(NodeRef::share(input).detach());
  return owner;
}

NodeRef without_device(const Node& node) {
  Node* copy = bare_copy(node, node.dtype);
  NodeRef owner(copy);
  copy->backend = nullptr;
  for (const Node* input : node.inputs) copy->inputs.push_back(NodeRef::share(input).detach());
  return owner;
}

NodeRef with_inputs(const Node& node, std::span<const Expr> inputs) {
  if (node.twin == nullptr && std::ranges::equal(node.inputs, inputs, {}, {},
                                                 [](const Expr& input) { return &input.node(); }))
    return NodeRef::share(&node);
  if (node.type == Node::Type::Affine)
    return make_affine(inputs[0].node(), map_of(node), node.backend);
  if (node.type == Node::Type::Reshape) return make_reshape(inputs[0].node(), node.shape);
  if (node.type == Node::Type::Apply) {
    std::array<NodeRef, 3> operands;
    for (size_t i = 0; i < inputs.size(); ++i) operands[i] = NodeRef::share(&inputs[i].node());
    return make_apply(name_of(node), node.op, node.dtype, std::span(operands).first(inputs.size()));
  }
  Node* copy = bare_copy(node, node.dtype);
  NodeRef owner(copy);
  const bool only_moves = node.type >= Node::Type::Pad && node.type <= Node::Type::Gather;
  for (const Expr& input : inputs) {
    copy->inputs.push_back(NodeRef::share(&input.node()).detach());
    if (copy->backend == nullptr) copy->backend = input.node().backend;
    if (only_moves && is_half(input.dtype()) && !input.node().inputs.empty())
      copy->is_rounded &= input.node().is_rounded;
  }
  return owner;
}

const char* name_of(const Node& node) {
  switch (node.type) {
    case Node::Type::Leaf: return "leaf";
    case Node::Type::Number: return "number";
    case Node::Type::Constant: return "constant";
    case Node::Type::Literal: return "literal";
    case Node::Type::Iota: return "iota";
    case Node::Type::Apply: return info(node.op).name;
    case Node::Type::Affine: return "affine";
    case Node::Type::Reshape: return "reshape";
    case Node::Type::Pad: return "pad";
    case Node::Type::Inflate: return "inflate";
    case Node::Type::Concat: return "concat";
    case Node::Type::Gather: return "gather";
    case Node::Type::Reduce: return name_of(node.reducer);
    case Node::Type::Scan:
      return node.reducer == Reducer::Sum ? "cumulative_sum" : "cumulative_prod";
    case Node::Type::Result: return name_of(node.input(0));
    default: return node.def->name;
  }
}

}  // namespace strida::detail
