#include "plan/library_calls.hpp"

#include <algorithm>

namespace strida::detail {
namespace {

bool is_view(const Node& node) {
  return node.type == Node::Type::Affine || node.type == Node::Type::Reshape;
}

/// Whether storing its input in a dtype does all that it would.
bool is_done_by_storing(const Node& node, DType dtype) {
  if (node.type != Node::Type::Apply || node.dtype != dtype) return false;
  return only_rounds(node) || (node.op == ScalarOp::Promote && stored_type(node.input(0)) == dtype);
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

bool is_overwritten_by(const LibraryOp& op, size_t input) {
  return std::ranges::count(op.overwrites, static_cast<int>(input)) != 0;
}

/// The number of a result's buffer.
size_t buffer_of(const Node& result) {
  const Node& call = result.input(0);
  const LibraryOp& op = *call.def->library;
  size_t operands = 0;
  for (size_t i = 0; i < call.inputs.size(); ++i)
    operands += is_overwritten_by(op, i) || is_passed_as_number(op, call.input(i)) ? 0 : 1;
  return operands + result.parameters[0];
}

/// The elements of a layout, from the address of its first.
Operand operand_at(DType dtype, const Layout& layout, int misalignment) {
  return {dtype, Layout(layout.shape(), layout.strides()),
          static_cast<int>(
              floor_mod(misalignment + layout.offset() * size_of(dtype), known_alignment))};
}

void add_operand(Draft& step, const Dag& dag, int vertex, bool is_overwritten) {
  auto& call = std::get<LibraryCall>(step.work);
  const Node& node = dag.node(vertex);
  const DType dtype = stored_type(node);
  const char* reason = !node.view       ? "a library call reads its operands from memory"
                       : is_overwritten ? "a library call reads it while it is being overwritten"
                                        : "a library call cannot take its layout";
  const auto add = [&](Slot slot, const Layout& layout, int misalignment = 0) {
    Operand operand = operand_at(dtype, layout, misalignment);
    if (!call.op->takes(call.operands.size(), operand)) return false;
    step.buffers.push_back({{slot, layout.offset() * size_of(dtype)}, reason});
    call.operands.push_back(std::move(operand));
    return true;
  };
  if (node.view && !is_overwritten &&
      add({Slot::Type::Input, vertex}, Layout(node.shape, node.view->layout.strides()),
          node.view->misalignment())) {
    return;
  }

  // A view of something smaller, or that is stored anyway, is only another way to read that.
  std::vector<int> chain = {vertex};
  while (is_view(dag.node(chain.back()))) chain.push_back(dag.vertices[chain.back()].inputs[0]);
  for (size_t base = chain.size(); base-- > 1;) {
    const Node& stored = dag.node(chain[base]);
    const bool pays =
        stored.type == Node::Type::Result || product(stored.shape) <= product(node.shape);
    if (!pays || stored.view || stored_type(stored) != dtype) continue;
    std::optional<Layout> layout = Layout(stored.shape);
    for (size_t i = base; layout && i-- > 0;) layout = forward(dag.node(chain[i]), *layout);
    if (layout && add({Slot::Type::Temporary, chain[base]}, *layout)) return;
  }
  add({Slot::Type::Temporary, vertex}, node.shape);
}

}  // namespace

std::optional<Destination> as_call_result(const Dag& dag, Destination to) {
  if (dag.node(to.vertex).shape != to.layout.shape()) return std::nullopt;
  // What has other uses is stored for them, and must not be computed twice.
  if (!to.is_own() && dag.vertices[to.vertex].uses > 1) return std::nullopt;
  while (is_view(dag.node(to.vertex)) || is_done_by_storing(dag.node(to.vertex), to.dtype)) {
    const Node& step = dag.node(to.vertex);
    const std::optional<Layout> layout = is_view(step) ? backward(step, to.layout) : to.layout;
    to.vertex = dag.vertices[to.vertex].inputs[0];
    if (!layout || dag.vertices[to.vertex].uses > 1) return std::nullopt;
    to.layout = *layout;
  }
  const Node& node = dag.node(to.vertex);
  if (node.type != Node::Type::Result ||
      (to.dtype != node.dtype && to.dtype != stored_type(node)) ||
      !node.input(0).def->library->takes(buffer_of(node),
                                         operand_at(to.dtype, to.layout, to.misalignment))) {
    return std::nullopt;
  }
  return to;
}

CallDraft plan_call(const Dag& dag, int call, const Job& results, const Hazards& hazards) {
  const Vertex& vertex = dag.vertices[call];
  const LibraryOp& op = *vertex.node->def->library;
  CallDraft draft = {{LibraryCall{&op, vertex.node->parameters, {}, {}}, {}, {}}, {}};
  // Temporaries are filled before any target is written.
  const bool writes_target = std::ranges::any_of(
      results, [](const Destination& to) { return to.slot.type == Slot::Type::Target; });
  for (size_t i = 0; i < vertex.inputs.size(); ++i) {
    const int input = vertex.inputs[i];
    if (is_passed_as_number(op, dag.node(input))) {
      draft.step.constants.push_back(input);
    } else if (!is_overwritten_by(op, i)) {
      add_operand(draft.step, dag, input, writes_target && hazards.is_overwritten(input));
    }
  }
  for (size_t i = 0; i < results.size(); ++i) {
    Destination to = results[i];
    draft.step.buffers.push_back({{to.slot, to.layout.offset() * size_of(to.dtype)}});
    std::get<LibraryCall>(draft.step.work)
        .results.push_back(operand_at(to.dtype, to.layout, to.misalignment));
    if (i >= op.overwrites.size() || op.overwrites[i] == absent) continue;
    to.vertex = vertex.inputs[op.overwrites[i]];
    if (!hazards.is_in_place(to)) draft.starts.push_back(std::move(to));
  }
  return draft;
}

}  // namespace strida::detail
