#include "runtime/write_log.hpp"

#include <algorithm>
#include <thread>

namespace strida::detail {

constexpr size_t most_entries = 16;

/// Threads may write different parts of one storage. They hold this for a few nanoseconds.
class WriteLog::Lock {
 public:
  explicit Lock(std::atomic_flag& busy) : busy_(busy) {
    while (busy_.test_and_set(std::memory_order_acquire)) std::this_thread::yield();
  }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() { busy_.clear(std::memory_order_release); }

 private:
  std::atomic_flag& busy_;
};

void WriteLog::record(const Footprint& written) {
  const Lock lock(busy_);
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
  const Interval bytes = byte_range({oldest.address, oldest.element_size, oldest.layout});
  forgotten_version_ = oldest.version;
  forgotten_bytes_ = {std::min(forgotten_bytes_.low, bytes.low),
                      std::max(forgotten_bytes_.high, bytes.high)};
  oldest = std::move(entry);
}

bool WriteLog::overwrote(const Footprint& read, uint64_t since) const {
  if (read.layout.size() == 0) return false;
  const Lock lock(busy_);
  if (forgotten_version_ > since && intersect(forgotten_bytes_, byte_range(read))) return true;
  return std::ranges::any_of(entries_, [&](const Entry& entry) {
    return entry.version > since &&
           may_overlap(read, {entry.address, entry.element_size, entry.layout});
  });
}

}  // namespace strida::detail
