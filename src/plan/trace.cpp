#include "plan/trace.hpp"

#include <utility>

namespace strida::detail {
namespace {

bool is_leaf(const Node& node) { return node.type == Node::Type::Leaf; }

/// Leaves are the same if they read the same elements, whichever handles they came from.
const void* identity_of(const Node& node) {
  return is_leaf(node) ? static_cast<const void*>(node.view->address) : &node;
}

bool read_the_same(const Node& a, const Node& b) {
  return is_leaf(a) && is_leaf(b) && a.dtype == b.dtype && a.shape == b.shape &&
         a.view->layout.strides() == b.view->layout.strides();
}

int64_t* write_list(int64_t* out, const IntList& list) {
  *out++ = static_cast<int64_t>(list.size());
  for (const int64_t value : list) *out++ = value;
  return out;
}

}  // namespace

void Trace::record(Backend& backend, std::span<const Output> outputs) {
  entries_.clear();
  edges_.clear();
  stack_.clear();
  finished_.clear();
  key_size_ = 0;
  seen_count_ = 0;
  has_queued_memory_ = false;
  ++walk_;
  for (const Output& output : outputs) {
    enter(*output.value, outputs);
    while (!stack_.empty()) {
      Frame& frame = stack_.back();
      const Node& node = *frame.node;
      if (frame.next_input < node.inputs.size()) {
        enter(node.input(frame.next_input++), outputs);
      } else {
        stack_.pop_back();
        finish(node, outputs);
      }
    }
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    int64_t* out = extend_key(2);
    out[0] = ~static_cast<int64_t>(outputs[i].target->dtype);
    out[1] = root(i);
    add_view(*outputs[i].target, outputs.first(i));
  }
  *extend_key(1) = reinterpret_cast<std::intptr_t>(&backend);
}

void Trace::shrink() {
  constexpr size_t most_kept = 1 << 14;
  if (entries_.size() > most_kept) *this = Trace();
}

void Trace::enter(const Node& node, std::span<const Output> outputs) {
  if (is_leaf(node)) check_unchanged(node);
  if (is_leaf(node) || !node.is_unique()) {
    const Seen& seen = find(node);
    if (seen.walk == walk_) {
      finished_.push_back(seen.entry);
      return;
    }
  }
  if (node.inputs.empty()) {
    finish(node, outputs);
  } else {
    stack_.push_back({&node, 0});
  }
}

void Trace::finish(const Node& node, std::span<const Output> outputs) {
  const size_t count = node.inputs.size();
  const int entry = static_cast<int>(entries_.size());
  entries_.push_back({&node, edges_.size()});
  int64_t* out = extend_key(1 + count);
  *out++ = signature(node);
  for (size_t i = finished_.size() - count; i < finished_.size(); ++i) {
    edges_.push_back(finished_[i]);
    *out++ = finished_[i];
  }
  finished_.resize(finished_.size() - count);
  finished_.push_back(entry);

  if (is_leaf(node)) {
    add_view(*node.view, outputs);
  } else if (node.type == Node::Type::Literal) {
    *extend_key(1) = static_cast<int64_t>(node.bits);
  } else if (node.type != Node::Type::Apply && node.type != Node::Type::Constant) {
    out = extend_key(2 + node.shape.size() + node.parameters.size());
    write_list(write_list(out, node.shape), node.parameters);
  }
  if (is_leaf(node) || !node.is_unique()) remember(node, entry);
}

Trace::Seen& Trace::find(const Node& node) {
  const void* identity = identity_of(node);
  size_t slot = (reinterpret_cast<std::uintptr_t>(identity) * 0x9e3779b97f4a7c15U) >> 32;
  for (;; ++slot) {
    Seen& seen = seen_[slot & (seen_.size() - 1)];
    if (seen.walk != walk_) return seen;
    if (seen.identity == identity &&
        (&this->node(seen.entry) == &node || read_the_same(this->node(seen.entry), node))) {
      return seen;
    }
  }
}

void Trace::remember(const Node& node, int entry) {
  if (2 * ++seen_count_ > seen_.size()) {
    const std::vector<Seen> old = std::exchange(seen_, std::vector<Seen>(4 * seen_.size()));
    for (const Seen& seen : old) {
      if (seen.walk == walk_) find(this->node(seen.entry)) = seen;
    }
  }
  find(node) = {identity_of(node), walk_, entry};
}

int64_t* Trace::extend_key(size_t words) {
  key_size_ += words;
  if (key_size_ > key_.size()) key_.resize(2 * key_size_);
  return key_.data() + key_size_ - words;
}

void Trace::add_view(const View& view, std::span<const Output> outputs) {
  has_queued_memory_ |= view.storage->side != Side::Pageable;
  const size_t header = key_size_;
  int64_t* out = extend_key(2 + 2 * view.shape().size());
  *out++ = view.misalignment();
  out = write_list(out, view.shape());
  for (const int64_t stride : view.layout.strides()) *out++ = stride;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const View& target = *outputs[i].target;
    if (!intersect(view.bytes, target.bytes)) continue;
    out = extend_key(2);
    out[0] = static_cast<int64_t>(i);
    out[1] = view.bytes.low - target.bytes.low;
    key_[header] += known_alignment;  // The header also counts the pairs that follow.
  }
}

}  // namespace strida::detail
