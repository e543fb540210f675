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
  return is_leaf(a) && is_leaf(b) && are_one_input(*a.view, *b.view);
}

int64_t* write_list(int64_t* out, const IntList& list) {
  *out++ = static_cast<int64_t>(list.size());
  for (const int64_t value : list) *out++ = value;
  return out;
}

/// The word that follows a view's heading. After it come a length and a stride for each axis, and
/// then a first output and a distance for each region.
struct ViewFacts {
  std::uint16_t misalignment;
  std::uint16_t rank;
  std::int32_t regions;
};

/// No node that the planner sees has this type, so it marks a reference.
constexpr Node::Type reference_type = Node::Type::Number;

/// Fewer shifted views gain little from sharing loads, and may be a loop's moving slices, each of
/// which would then need a plan.
constexpr int64_t fewest_shifts = 9;

bool is_small_shift(const View& a, const View& b) {
  constexpr int64_t farthest = 16;
  if (a.storage.get() != b.storage.get() || a.shift != b.shift || !are_one_input(a, b))
    return false;
  int64_t step = 0;
  for (const int64_t stride : a.layout.strides()) step += std::abs(stride) * size_of(a.dtype);
  return std::abs(a.address - b.address) / farthest <= step;
}

}  // namespace

[[gnu::flatten]] void GraphKey::record(Backend& backend, std::span<const Output> outputs) {
  word_count_ = 0;
  inputs_.clear();
  targets_.clear();
  numbers_.clear();
  constants_.clear();
  shifts_.clear();
  waiting_.clear();
  seen_count_ = 0;
  traces_ = 0;
  ++walk_;
  find_regions(outputs);

  for (const Output& output : outputs) {
    for (const Node* node = output.value;;) {
      if (add_node(*node)) {
        for (size_t i = node->inputs.size(); --i > 0;) waiting_.push_back(node->inputs[i]);
        node = node->inputs[0];
      } else if (!waiting_.empty()) {
        node = waiting_.back();
        waiting_.pop_back();
      } else {
        break;
      }
    }
    const View& target = *output.target;
    add_view(Heading{Node::Type::Leaf, {}, {}, static_cast<std::uint8_t>(target.dtype), 0}.word(),
             target);
    targets_.push_back(&target);
  }
  *extend(1) = reinterpret_cast<std::intptr_t>(&backend);
  if (std::ssize(inputs_) >= fewest_shifts) add_shifts();
}

[[gnu::noinline]] void GraphKey::add_shifts() {
  constexpr size_t most_anchors = 16;
  SmallVector<int, most_anchors> anchors;
  shifts_.resize(inputs_.size());
  for (int i = 0; i < std::ssize(inputs_); ++i) {
    const View& view = *inputs_[i];
    if (view.shape().size() < 2) continue;
    const int* anchor = std::ranges::find_if(
        anchors, [&](int other) { return is_small_shift(*inputs_[other], view); });
    if (anchor != anchors.end()) {
      shifts_[i] = {*anchor, view.address - inputs_[*anchor]->address};
    } else if (anchors.size() < most_anchors) {
      anchors.push_back(shifts_[i].anchor = i);
    }
  }
  for (const int anchor : anchors) {
    const bool is_wide = std::ranges::count(shifts_, anchor, &Shift::anchor) >= fewest_shifts;
    for (int i = anchor; i < std::ssize(shifts_); ++i) {
      if (shifts_[i].anchor != anchor) continue;
      if (is_wide)
        std::ranges::copy(std::array<int64_t, 3>{i, anchor, shifts_[i].bytes}, extend(3));
      if (!is_wide) shifts_[i] = {};
    }
  }
}

void GraphKey::find_regions(std::span<const Output> outputs) {
  regions_.clear();
  for (const Output& output : outputs)
    regions_.push_back({output.target->bytes, regions_.size(), output.target->bytes.low});
  if (regions_.size() > 1) join_regions();
  all_regions_ = {regions_.front().bytes.low, regions_.back().bytes.high};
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

/// Gives whether the node's inputs must follow.
bool GraphKey::add_node(const Node& node) {
  if (is_leaf(node)) check_unchanged(node);
  if (is_leaf(node) || !node.is_unique()) {
    const size_t slot = slot_of(node);
    if (seen_[slot].walk == walk_) {
      *extend(1) = Heading{reference_type, {}, {}, 0, seen_[slot].start}.word();
      return false;
    }
    remember(slot, node);
  }

  const int64_t heading = Heading::of(node).word();
  if (is_leaf(node)) {
    inputs_.push_back(node.view.get());
    add_view(heading, *node.view);
    return false;
  }
  *extend(1) = heading;
  if (node.type == Node::Type::Constant) {
    numbers_.push_back(node.bits);
    constants_.push_back(&node);
    traces_ |= node.number.bound().trace;
  } else if (node.type == Node::Type::Literal) {
    *extend(1) = static_cast<int64_t>(node.bits);
  } else if (node.type != Node::Type::Apply) {
    int64_t* out = extend(3 + node.shape.size() + node.parameters.size());
    *out = reinterpret_cast<std::intptr_t>(node.def);
    write_list(write_list(out + 1, node.shape), node.parameters);
  }
  return !node.inputs.empty();
}

size_t GraphKey::slot_of(const Node& node) const {
  const void* identity = identity_of(node);
  for (size_t hash = (reinterpret_cast<std::uintptr_t>(identity) * 0x9e3779b97f4a7c15U) >> 32;;
       ++hash) {
    const size_t slot = hash & (seen_.size() - 1);
    const Seen& seen = seen_[slot];
    if (seen.walk != walk_ || seen.node == &node ||
        (identity_of(*seen.node) == identity && read_the_same(*seen.node, node))) {
      return slot;
    }
  }
}

void GraphKey::remember(size_t slot, const Node& node) {
  seen_[slot] = {&node, walk_, static_cast<std::uint32_t>(word_count_),
                 static_cast<int>(inputs_.size())};
  if (2 * ++seen_count_ > seen_.size()) grow_seen();
}

[[gnu::noinline]] void GraphKey::grow_seen() {
  const std::vector<Seen> old = std::exchange(seen_, std::vector<Seen>(4 * seen_.size()));
  for (const Seen& seen : old) {
    if (seen.walk == walk_) seen_[slot_of(*seen.node)] = seen;
  }
}

void GraphKey::add_view(int64_t heading, const View& view) {
  const size_t rank = view.shape().size();
  const int64_t* lengths = view.shape().data();
  const int64_t* strides = view.layout.strides().data();
  const size_t start = word_count_;
  traces_ |= view.storage->trace;
  int64_t* out = extend(2 + 2 * rank);
  out[0] = heading;
  for (size_t axis = 0; axis < rank; ++axis) {
    out[2 + 2 * axis] = lengths[axis];
    out[3 + 2 * axis] = strides[axis];
  }
  const ViewFacts facts = {static_cast<std::uint16_t>(view.misalignment()),
                           static_cast<std::uint16_t>(rank),
                           intersect(all_regions_, view.bytes) ? add_distances(view.bytes) : 0};
  words_[start + 1] = std::bit_cast<int64_t>(facts);
}

/// Gives the number of regions that the bytes meet.
int GraphKey::add_distances(Interval bytes) {
  int count = 0;
  const auto is_before = [&](const Region& other) { return other.bytes.high < bytes.low; };
  auto region =
      is_before(regions_[0]) ? std::ranges::partition_point(regions_, is_before) : regions_.begin();
  for (; region != regions_.end() && region->bytes.low <= bytes.high; ++region, ++count) {
    int64_t* out = extend(2);
    out[0] = static_cast<int64_t>(region->first_output);
    out[1] = bytes.low - region->origin;
  }
  return count;
}

}  // namespace strida::detail
