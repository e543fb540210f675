#include "plan/lower.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "graph/rewrite.hpp"
#include "plan/epilogues.hpp"
#include "plan/short_reductions.hpp"

namespace strida::detail {
namespace {

/// The same elements in a storage of their own, by which every view that lowering takes of them
/// shows which input it came from. Its address serves only to find overlaps with the targets.
Expr placeholder_for(const View& input, Backend& backend) {
  auto* storage = new Storage(backend, Memory::Device);
  Ref<const Storage> owner(storage);
  storage->origin = input.address;
  const Ref<const View> view(
      new View(std::move(owner), input.dtype, Layout(input.shape(), input.layout.strides())));
  return Expr(make_leaf(*view));
}

/// Left in the graph, such a cast would make a library call read a copy of its operand.
bool changes_nothing(const Node& node) {
  return only_rounds(node) && stored_type(node.input(0)) == node.dtype;
}

/// Nothing for an op that stays, as a library call.
Values lower_op(const Node& node, Inputs inputs, const DeviceInfo& device) {
  const OpDef& def = *node.def;
  if (def.lower != nullptr) {
    if (Values lowered = def.lower(node, inputs, device); !lowered.empty()) return lowered;
  }
  if (std::ranges::count(device.library_ops, def.library) != 0) return {};
  if (def.decompose == nullptr)
    fail<DeviceError>(def.name, device.id, " has no library that computes it");
  return def.decompose(node, inputs);
}

}  // namespace

LoweredGraph::LoweredGraph(const GraphKey& key, std::span<const Output> outputs,
                           const DeviceInfo& device)
    : key_(key) {
  // The counter of a traced loop may not have had a device when it was made.
  Backend* backend = &outputs[0].target->backend();
  for (const Output& output : outputs)
    backend = output.value->backend != nullptr ? output.value->backend : backend;
  for (const View* input : key.bindings().inputs) {
    const Expr& leaf = placeholders_.emplace_back(placeholder_for(*input, *backend));
    inputs_.emplace(leaf.node().view->storage.get(), inputs_.size());
  }
  std::unordered_map<const Node*, Expr> blanks;
  for (const Node* constant : key.constants()) {
    const Expr& blank =
        placeholders_.emplace_back(make_constant(Node::Type::Constant, constant->dtype, 0));
    numbers_.emplace(&blank.node(), numbers_.size());
    blanks.emplace(constant, blank);
  }

  Rewriter rewriter([&](const Node& node, Inputs inputs) -> Values {
    if (node.def != nullptr) return lower_op(node, inputs, device);
    if (changes_nothing(node)) return {inputs[0]};
    if (node.view && !inputs_.contains(node.view->storage.get()))
      return {placeholders_[key.input_of(node)]};
    const auto blank = blanks.find(&node);
    return blank != blanks.end() ? Values{blank->second} : Values{};
  });
  for (const Output& output : outputs) roots_.push_back(rewriter.rewrite(*output.value));
  unroll_short_reductions(roots_);
  if (Values joined = with_epilogues(*this, outputs, device); !joined.empty())
    roots_ = std::move(joined);
}

std::vector<const Node*> LoweredGraph::roots() const {
  std::vector<const Node*> nodes;
  nodes.reserve(roots_.size());
  for (const Expr& root : roots_) nodes.push_back(&root.node());
  return nodes;
}

BufferSlice LoweredGraph::origin_of(const Node& leaf) const {
  const Storage& storage = *leaf.view->storage;
  return {{Slot::Type::Input, inputs_.at(&storage)}, leaf.view->address - storage.origin};
}

Shift LoweredGraph::shift_of(const Node& leaf) const {
  const BufferSlice origin = origin_of(leaf);
  const Shift shift = key_.shift_of(origin.slot.index);
  if (leaf.dtype != key_.bindings().inputs[origin.slot.index]->dtype) return {};
  return {shift.anchor != absent ? shift.anchor : origin.slot.index, shift.bytes + origin.offset};
}

Argument LoweredGraph::argument_of(const Node& constant) const {
  const auto number = numbers_.find(&constant);
  return number != numbers_.end() ? Argument{.number = number->second}
                                  : Argument{.bits = constant.bits};
}

}  // namespace strida::detail
