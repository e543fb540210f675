#include "plan/library_calls.hpp"

#include <algorithm>

namespace strida::detail {
namespace {

bool is_view(const Node& node) {
  return node.type == Node::Type::Affine || node.type == Node::Type::Reshape;
}

/// The layout of a view's result, given its input's.
std::optional<Layout> forward(const Node& view, const Layout& input) {
  return view.type == Node::Type::Affine ? apply(map_of(view), input) : reshaped(input, view.shape);
}

/// The layout of a view's input, given its result's, if it has each element once.
std::optional<Layout> backward(const Node& view, const Layout& result) {
  const Shape& shape = view.input(0).shape;
  if (view.type == Node::Type::Reshape) return reshaped(result, shape);
  if (product(shape) != result.size()) return std::nullopt;
  Strides strides = filled(shape.size(), 0);
  AxisMask walked = 0;
  for (const AffineMap::Link& link : map_of(view).links) {
    if (view.shape[link.result_axis] == 1) continue;
    if (link.step != 1 || view.shape[link.result_axis] != shape[link.source_axis] ||
        contains(walked, link.result_axis)) {
      return std::nullopt;
    }
    walked |= axis_bit(link.result_axis);
    strides[link.source_axis] = result.strides()[link.result_axis];
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && strides[axis] == 0) return std::nullopt;
  }
  return Layout(shape, strides, result.offset());
}

void add_operand(Step& step, LibraryCall& call, const Dag& dag, int vertex, bool is_overwritten) {
  const Node& node = dag.node(vertex);
  const auto add = [&](Slot::Type type, int index, const Layout& layout) {
    if (!takes_layout(call.attributes.type, layout)) return false;
    step.buffers.push_back({type, index});
    call.operands.push_back({stored_type(node), layout});
    return true;
  };
  if (node.view && !is_overwritten &&
      takes_address(call.attributes.type, node.dtype, node.view->misalignment()) &&
      add(Slot::Type::Leaf, vertex, Layout(node.shape, node.view->layout.strides()))) {
    return;
  }
  // A view of something smaller, or that is stored anyway, is only another way to read that.
  std::vector<int> chain = {vertex};
  while (is_view(dag.node(chain.back()))) chain.push_back(dag.vertices[chain.back()].inputs[0]);
  for (size_t base = chain.size(); base-- > 1;) {
    const Node& stored = dag.node(chain[base]);
    const bool pays =
        stored.type == Node::Type::Call || product(stored.shape) <= product(node.shape);
    if (!pays || stored.view || stored_type(stored) != stored_type(node)) continue;
    std::optional<Layout> layout = Layout(stored.shape);
    for (size_t i = base; layout && i-- > 0;) layout = forward(dag.node(chain[i]), *layout);
    if (layout && add(Slot::Type::Temporary, chain[base], *layout)) return;
  }
  add(Slot::Type::Temporary, vertex, node.shape);
}

}  // namespace

std::optional<Step> plan_call(const Dag& dag, Destination to, const Overwriters& overwriters) {
  const bool is_own = to.slot == Slot{Slot::Type::Temporary, to.vertex};
  if (dag.node(to.vertex).shape != to.layout.shape()) return std::nullopt;
  // What has other uses is stored for them, and must not be computed twice.
  if (!is_own && dag.vertices[to.vertex].uses > 1) return std::nullopt;
  while (is_view(dag.node(to.vertex))) {
    const std::optional<Layout> layout = backward(dag.node(to.vertex), to.layout);
    to.vertex = dag.vertices[to.vertex].inputs[0];
    if (!layout || dag.vertices[to.vertex].uses > 1) return std::nullopt;
    to.layout = *layout;
  }
  const Node& node = dag.node(to.vertex);
  if (node.type != Node::Type::Call) return std::nullopt;
  LibraryCall call{std::bit_cast<CallAttributes>(node.parameters[0]), {}};
  if (!takes_layout(call.attributes.type, to.layout) ||
      !takes_address(call.attributes.type, to.dtype, to.misalignment) ||
      (to.dtype != node.dtype && to.dtype != compute_type(node.dtype))) {
    return std::nullopt;
  }

  Step step;
  // Temporaries are filled before any target is written.
  for (const int input : dag.vertices[to.vertex].inputs)
    add_operand(step, call, dag, input, !is_own && !overwriters[input].empty());
  step.buffers.push_back(to.slot);
  call.operands.push_back({to.dtype, to.layout});
  step.call = std::move(call);
  return step;
}

}  // namespace strida::detail
