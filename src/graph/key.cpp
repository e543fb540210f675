#include "graph/key.hpp"

#include <algorithm>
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

[[gnu::flatten]] void GraphKey::record(Backend& backend, std::span<const Output> outputs) {
  entries_.clear();
  stack_.clear();
  finished_.clear();
  key_size_ = 0;
  seen_count_ = 0;
  has_queued_memory_ = false;
  ++walk_;
  find_regions(outputs);
  for (const Output& output : outputs) {
    for (const Node* next = output.value; next != nullptr;) {
      enter(*std::exchange(next, nullptr));
      while (next == nullptr && !stack_.empty()) {
        Frame& frame = stack_.back();
        if (frame.next_input < frame.node->inputs.size()) {
          next = frame.node->inputs[frame.next_input++];
        } else {
          finish(*frame.node);
          stack_.pop_back();
        }
      }
    }
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const View& target = *outputs[i].target;
    add_view(~(static_cast<int64_t>(target.dtype) | int64_t{root(i)} << 8), target);
  }
  *extend_key(1) = reinterpret_cast<std::intptr_t>(&backend);
}

void GraphKey::find_regions(std::span<const Output> outputs) {
  regions_.clear();
  for (const Output& output : outputs)
    regions_.push_back({output.target->bytes, regions_.size(), output.target->bytes.low});
  if (regions_.size() > 1) join_regions();
}

[[gnu::noinline]] void GraphKey::join_regions() {
  std::ranges::sort(regions_, {}, &Region::origin);
  size_t count = 0;
  for (const Region next : regions_) {
    if (count == 0 || next.bytes.low > regions_[count - 1].bytes.high) {
      regions_[count++] = next;
      continue;
    }
    Region& region = regions_[count - 1];
    const Interval bytes = hull(region.bytes, next.bytes);
    if (next.first_output < region.first_output) region = next;
    region.bytes = bytes;
  }
  regions_.resize(count);
}

void GraphKey::enter(const Node& node) {
  if (is_leaf(node)) check_unchanged(node);
  if (is_leaf(node) || !node.is_unique()) {
    Seen& seen = find(node);
    if (seen.walk == walk_) return finished_.push_back(seen.entry);
    if (is_leaf(node)) {
      remember(seen, node, add_entry(node, 0));
      return add_view(signature(node), *node.view);
    }
  }
  stack_.push_back({&node, 0});
}

int GraphKey::add_entry(const Node& node, size_t inputs) {
  const int entry = static_cast<int>(entries_.size());
  entries_.push_back({&node, inputs});
  finished_.push_back(entry);
  return entry;
}

void GraphKey::finish(const Node& node) {
  const size_t count = node.inputs.size();
  int64_t* out = extend_key(1 + count);
  out[0] = signature(node);
  for (size_t i = count; i > 0; --i) {
    out[i] = finished_.back();
    finished_.pop_back();
  }
  const int entry = add_entry(node, key_size_ - count);
  if (node.type == Node::Type::Literal) {
    *extend_key(1) = static_cast<int64_t>(node.bits);
  } else if (node.type != Node::Type::Apply && node.type != Node::Type::Constant) {
    out = extend_key(2 + node.shape.size() + node.parameters.size());
    write_list(write_list(out, node.shape), node.parameters);
  }
  if (!node.is_unique()) remember(find(node), node, entry);
}

GraphKey::Seen& GraphKey::find(const Node& node) {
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

void GraphKey::remember(Seen& place, const Node& node, int entry) {
  place = {identity_of(node), walk_, entry};
  if (2 * ++seen_count_ > seen_.size()) grow_seen();
}

[[gnu::noinline]] void GraphKey::grow_seen() {
  const std::vector<Seen> old = std::exchange(seen_, std::vector<Seen>(4 * seen_.size()));
  for (const Seen& seen : old) {
    if (seen.walk == walk_) find(node(seen.entry)) = seen;
  }
}

void GraphKey::add_view(int64_t heading, const View& view) {
  has_queued_memory_ |= view.storage->side != Side::Pageable;
  const size_t rank = view.shape().size();
  const int64_t* lengths = view.shape().data();
  const int64_t* strides = view.layout.strides().data();
  const size_t facts = key_size_ + 1;
  int64_t* out = extend_key(2 + 2 * rank);
  out[0] = heading;
  out[1] = view.misalignment() | static_cast<int64_t>(rank) << 8;
  for (size_t axis = 0; axis < rank; ++axis) {
    out[2 + 2 * axis] = lengths[axis];
    out[3 + 2 * axis] = strides[axis];
  }
  auto region = std::ranges::partition_point(
      regions_, [&](const Region& other) { return other.bytes.high < view.bytes.low; });
  for (; region != regions_.end() && region->bytes.low <= view.bytes.high; ++region) {
    out = extend_key(2);
    out[0] = static_cast<int64_t>(region->first_output);
    out[1] = view.bytes.low - region->origin;
    key_[facts] += 1 << 16;  // They also count the pairs that follow.
  }
}

}  // namespace strida::detail
