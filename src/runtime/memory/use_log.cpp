#include "runtime/memory/use_log.hpp"

#include <algorithm>

#include "core/overlap.hpp"

namespace strida::detail {
namespace {

/// Past this many, a queue's oldest uses are remembered as one.
constexpr size_t most_entries = 32;

void absorb(UseLog::Entry& into, const UseLog::Entry& other) {
  into.sequence = std::max(into.sequence, other.sequence);
  into.bytes = hull(into.bytes, other.bytes);
  into.writes |= other.writes;
}

/// Adds a use to a list that has one entry for each queue.
void gather(UseLog::Entries& list, const UseLog::Entry& use) {
  auto* same = std::ranges::find(list, use.queue, &UseLog::Entry::queue);
  same != list.end() ? absorb(*same, use) : list.push_back(use);
}

bool conflict(const UseLog::Entry& use, Interval bytes, bool writes) {
  return (writes || use.writes) && intersect(use.bytes, bytes);
}

}  // namespace

UseLog::Entries UseLog::conflicts(const Queue* own, Interval bytes, bool writes) {
  Entries found;
  const std::lock_guard lock(busy_);
  for (const Entry& use : entries_) {
    if (use.queue != own && conflict(use, bytes, writes)) gather(found, use);
  }
  return found;
}

void UseLog::order(Queue& queue, Interval bytes, bool writes) {
  for (const Entry& use : conflicts(&queue, bytes, writes)) queue.follow(*use.queue, use.sequence);
}

void UseLog::wait(Interval bytes, bool writes) {
  for (const Entry& use : conflicts(nullptr, bytes, writes)) use.queue->wait_until(use.sequence);
}

void UseLog::note(const Entry& use) {
  const std::lock_guard lock(busy_);
  for (Entry& old : entries_) {
    if (old.queue != use.queue || old.bytes != use.bytes || old.writes != use.writes) continue;
    old.sequence = std::max(old.sequence, use.sequence);
    return;
  }
  entries_.push_back(use);
  for (size_t i = 0; entries_.size() > most_entries && i < entries_.size(); ++i) {
    auto* next = std::ranges::find(entries_.begin() + i + 1, entries_.end(), entries_[i].queue,
                                   &Entry::queue);
    if (next == entries_.end()) continue;
    absorb(entries_[i], *next);
    std::copy(next + 1, entries_.end(), next);
    entries_.pop_back();
  }
}

UseLog::Entries UseLog::bequeath() const {
  Entries last;
  for (const Entry& use : entries_) {
    gather(last, {use.queue, std::min(use.sequence, use.queue->now()), everything, true});
  }
  return last;
}

}  // namespace strida::detail
