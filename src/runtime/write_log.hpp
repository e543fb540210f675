#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "core/overlap.hpp"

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
  class Lock;

  std::atomic<uint64_t> version_{0};
  mutable std::atomic_flag busy_;
  std::vector<Entry> entries_;  ///< The last write through each of a few different views.
  // Writes that no longer fit in the log are remembered only by the range that they fell in.
  uint64_t forgotten_version_ = 0;
  Interval forgotten_bytes_ = {INT64_MAX, INT64_MIN};
};

}  // namespace strida::detail
