#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "core/overlap.hpp"
#include "core/spin_lock.hpp"

namespace strida::detail {

/// The recent writes to one storage, by which an expression finds that its inputs have changed.
class WriteLog {
 public:
  /// Rises with each write.
  uint64_t version() const { return version_.load(std::memory_order_acquire); }

  void record(const Footprint& written);
  /// False only if no write since that version touched the footprint.
  bool overwrote(const Footprint& read, uint64_t since) const;

 private:
  struct Entry {
    uint64_t version;
    int64_t address;
    int element_size;
    Layout layout;
  };
  /// Some writes up to a version, remembered only by the range that they fell in.
  struct Summary {
    uint64_t version;
    Interval bytes;
  };

  void summarize(const Entry& entry);

  std::atomic<uint64_t> version_{0};
  mutable SpinLock busy_;           ///< Threads may write different parts of one storage.
  std::vector<Entry> entries_;      ///< The last write through each of a few different views.
  std::vector<Summary> summaries_;  ///< Of writes that no longer fit, oldest first.
};

}  // namespace strida::detail
