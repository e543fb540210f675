#include "program/signature.hpp"

#include <algorithm>
#include <numeric>

namespace strida::detail {
namespace {

using Positions = SmallVector<int, 8>;

/// For each tensor, the first of all that overlap it, directly or through others.
Positions find_leaders(std::span<const Tensor> tensors) {
  Positions leaders;
  for (int i = 0; i < std::ssize(tensors); ++i) leaders.push_back(i);
  const auto leader_of = [&](int i) {
    while (leaders[i] != i) i = leaders[i];
    return i;
  };
  Positions order = leaders;
  std::ranges::sort(order, {}, [&](int i) { return tensors[i].view().bytes.low; });
  for (size_t i = 0; i < order.size(); ++i) {
    const View& view = tensors[order[i]].view();
    for (size_t j = i + 1; j < order.size(); ++j) {
      const View& other = tensors[order[j]].view();
      if (other.bytes.low > view.bytes.high) break;
      if (!may_overlap(view.footprint(), other.footprint())) continue;
      const int a = leader_of(order[i]);
      const int b = leader_of(order[j]);
      leaders[std::max(a, b)] = std::min(a, b);
    }
  }
  for (int& leader : leaders) leader = leader_of(leader);
  return leaders;
}

void merge_ranges(std::vector<Interval>& ranges) {
  std::ranges::sort(ranges, {}, &Interval::low);
  size_t count = 0;
  for (const Interval next : ranges) {
    if (count > 0 && intersect(ranges[count - 1], next)) {
      ranges[count - 1] = hull(ranges[count - 1], next);
    } else {
      ranges[count++] = next;
    }
  }
  ranges.resize(count);
}

}  // namespace

Signature::Signature(const Flat& arguments) {
  const std::span<const Tensor> tensors = arguments.tensors;
  const Positions leaders = find_leaders(tensors);
  words.reserve(arguments.words.size() + 16 * tensors.size() + arguments.scalars.size());
  Flat::Position at = {};
  for (const Flat::Position end : arguments.ends) {
    for (; at.word < end.word; ++at.word) words.push_back(arguments.words[at.word]);
    for (; at.scalar < end.scalar; ++at.scalar)
      words.push_back(static_cast<int64_t>(arguments.scalars[at.scalar].dtype()));
    for (; at.tensor < end.tensor; ++at.tensor) {
      const View& view = tensors[at.tensor].view();
      const Storage& storage = *view.storage;
      if (storage.trace != 0) refuse_escaped("compile");
      const int leader = leaders[at.tensor];
      int owner = leader;
      while (leaders[owner] != leader || tensors[owner].view().storage.get() != &storage) ++owner;
      owners.push_back(owner);
      const int64_t facts = view.misalignment() << 8 | static_cast<int>(storage.memory) << 1 |
                            (view.writable ? 1 : 0);
      words.insert(words.end(),
                   {static_cast<int64_t>(view.dtype),
                    reinterpret_cast<std::intptr_t>(&storage.backend), facts, leader, owner,
                    view.address - tensors[leader].view().address, view.layout.rank()});
      words.insert(words.end(), view.shape().begin(), view.shape().end());
      words.insert(words.end(), view.layout.strides().begin(), view.layout.strides().end());
    }
    ends.push_back(words.size());
  }
  words.insert(words.end(), arguments.words.begin() + static_cast<std::ptrdiff_t>(at.word),
               arguments.words.end());
  words.push_back(reinterpret_cast<std::intptr_t>(&default_device().backend()));
}

std::optional<size_t> Signature::first_difference(const Signature& other) const {
  const auto word =
      static_cast<size_t>(std::ranges::mismatch(words, other.words).in1 - words.begin());
  const auto* end = std::ranges::upper_bound(ends, word);
  return end != ends.end() ? std::optional<size_t>(end - ends.begin()) : std::nullopt;
}

Pins::Pins(const Program& program, const Flat& arguments, const Signature& signature)
    : is_written_(arguments.tensors.size()) {
  for (const ProgramBuffer& buffer : program.buffers) {
    if (buffer.type == ProgramBuffer::Type::Argument)
      is_written_[buffer.argument] = !buffer.written.empty();
    if (!buffer.storage || buffer.used == no_bytes) continue;
    const auto start = reinterpret_cast<std::intptr_t>(buffer.storage->origin);
    captured_.push_back({start + buffer.used.low, start + buffer.used.high});
    if (!buffer.written.empty()) captured_and_written_.push_back(captured_.back());
  }
  merge_ranges(captured_);
  merge_ranges(captured_and_written_);
  for (size_t i = 0; i < arguments.tensors.size(); ++i) {
    is_written_[i] = is_written_[signature.owners[i]];
    pins_.push_back(pin_of(i, arguments.tensors[i].view()));
  }
}

const std::byte* Pins::pin_of(size_t tensor, const View& view) const {
  const std::vector<Interval>& ranges = is_written_[tensor] ? captured_ : captured_and_written_;
  const auto next = std::ranges::lower_bound(ranges, view.bytes.low, {}, &Interval::high);
  return next != ranges.end() && intersect(*next, view.bytes) ? view.address : nullptr;
}

bool Pins::hold_for(const Flat& arguments) const {
  for (size_t i = 0; i < pins_.size() && !captured_.empty(); ++i) {
    if (pin_of(i, arguments.tensors[i].view()) != pins_[i]) return false;
  }
  return true;
}

}  // namespace strida::detail
