#include "plan/buffers.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <utility>

namespace strida::detail {
namespace {

size_t padded(size_t bytes) {
  constexpr size_t alignment = 256;
  return (std::max<size_t>(bytes, 1) + alignment - 1) / alignment * alignment;
}

/// A best-fit allocator of offsets.
class Arena {
 public:
  /// Nothing if what is in use already leaves no room below `most`.
  std::optional<size_t> take(size_t bytes, size_t most) {
    const size_t size = padded(bytes);
    const auto hole = by_size_.lower_bound({size, 0});
    const size_t offset = hole != by_size_.end() ? hole->second : top_;
    if (offset > 0 && offset + bytes > most) return std::nullopt;
    if (offset == top_) {
      top_ += size;
    } else if (const size_t spare = close(offset) - size; spare > 0) {
      open(offset + size, spare);
    }
    bytes_ = std::max(bytes_, offset + bytes);
    return offset;
  }

  void give_back(size_t offset, size_t bytes) {
    size_t end = offset + padded(bytes);
    if (holes_.contains(end)) end += close(end);
    if (auto before = holes_.lower_bound(offset); before != holes_.begin()) {
      const auto [start, size] = *--before;
      if (start + size == offset) offset -= close(start);
    }
    if (end == top_) {
      top_ = offset;
    } else {
      open(offset, end - offset);
    }
  }

  /// The most that it has needed.
  size_t bytes() const { return bytes_; }

 private:
  void open(size_t offset, size_t size) {
    holes_.emplace(offset, size);
    by_size_.emplace(size, offset);
  }

  /// Gives the size of the hole that was there.
  size_t close(size_t offset) {
    const size_t size = holes_.extract(offset).mapped();
    by_size_.erase({size, offset});
    return size;
  }

  std::map<size_t, size_t> holes_;  ///< Sizes by offset. All from `top_` up is free too.
  std::set<std::pair<size_t, size_t>> by_size_;
  size_t top_ = 0;
  size_t bytes_ = 0;
};

}  // namespace

Packing pack_by_lifetime(std::span<const Lifetime> lifetimes, size_t largest_arena) {
  std::vector<size_t> by_start(lifetimes.size());
  std::iota(by_start.begin(), by_start.end(), 0);
  std::vector<size_t> by_end = by_start;
  // Of those that start together the longest lived goes lowest, so that the others leave no hole.
  std::ranges::stable_sort(by_start, {}, [&](size_t i) {
    return std::pair(lifetimes[i].first_step, ~lifetimes[i].last_step);
  });
  std::ranges::stable_sort(by_end, {}, [&](size_t i) { return lifetimes[i].last_step; });

  Packing packing;
  packing.positions.resize(lifetimes.size());
  std::vector<Arena> arenas;
  auto ended = by_end.begin();
  for (const size_t i : by_start) {
    for (; lifetimes[*ended].last_step < lifetimes[i].first_step; ++ended) {
      const Packing::Position old = packing.positions[*ended];
      arenas[old.arena].give_back(old.offset, lifetimes[*ended].bytes);
    }
    std::optional<size_t> offset;
    for (size_t arena = 0; !offset; ++arena) {
      if (arena == arenas.size()) arenas.emplace_back();
      offset = arenas[arena].take(lifetimes[i].bytes, largest_arena);
      if (offset) packing.positions[i] = {arena, *offset};
    }
  }
  for (const Arena& arena : arenas) packing.arena_bytes.push_back(arena.bytes());
  return packing;
}

}  // namespace strida::detail
