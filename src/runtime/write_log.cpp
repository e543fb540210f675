#include "runtime/write_log.hpp"

#include <algorithm>
#include <mutex>

namespace strida::detail {

constexpr size_t most_entries = 16;

void WriteLog::record(const Footprint& written) {
  const std::lock_guard lock(busy_);
  const uint64_t version = version_.load(std::memory_order_relaxed) + 1;
  version_.store(version, std::memory_order_release);
  for (Entry& entry : entries_) {
    if (entry.address == written.address && entry.element_size == written.element_size &&
        entry.layout == written.layout) {
      entry.version = version;
      return;
    }
  }
  Entry entry{version, written.address, written.element_size, written.layout};
  if (entries_.size() < most_entries) {
    entries_.push_back(std::move(entry));
    return;
  }
  Entry& oldest = *std::ranges::min_element(entries_, {}, &Entry::version);
  summarize(oldest);
  oldest = std::move(entry);
}

void WriteLog::summarize(const Entry& entry) {
  summaries_.push_back(
      {entry.version, byte_range({entry.address, entry.element_size, entry.layout})});
  if (summaries_.size() <= most_entries) return;
  // Join the two neighbours in time for which the fewest bytes then look newer than they are.
  const auto joined = [&](size_t i) {
    const Interval a = summaries_[i - 1].bytes;
    const Interval b = summaries_[i].bytes;
    return Interval{std::min(a.low, b.low), std::max(a.high, b.high)};
  };
  const auto growth = [&](size_t i) {
    return (joined(i).high - summaries_[i].bytes.high) + (summaries_[i].bytes.low - joined(i).low);
  };
  size_t best = 1;
  for (size_t i = 2; i < summaries_.size(); ++i) best = growth(i) < growth(best) ? i : best;
  summaries_[best].bytes = joined(best);
  summaries_.erase(summaries_.begin() + static_cast<std::ptrdiff_t>(best - 1));
}

bool WriteLog::overwrote(const Footprint& read, uint64_t since) const {
  if (read.layout.size() == 0) return false;
  const std::lock_guard lock(busy_);
  for (const Summary& summary : summaries_) {
    if (summary.version > since && intersect(summary.bytes, byte_range(read))) return true;
  }
  return std::ranges::any_of(entries_, [&](const Entry& entry) {
    return entry.version > since &&
           may_overlap(read, {entry.address, entry.element_size, entry.layout});
  });
}

}  // namespace strida::detail
