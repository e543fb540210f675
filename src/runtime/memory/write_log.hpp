#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "core/overlap.hpp"
#include "core/spin_lock.hpp"

namespace strida::detail {

struct View;

/// The writes to one storage, by which an expression finds that its inputs have changed.
///
/// The log lists the living views that expressions have read. Before it forgets a write, it marks
/// those that the write overlaps. So it is exact after any number of writes, and its size is
/// bounded by the number of views.
class WriteLog {
 public:
  /// What the log keeps in each view.
  struct Reader {
    std::atomic<bool> is_listed{false};
    const View* previous = nullptr;
    const View* next = nullptr;
    /// The last of the forgotten writes that overlapped it, and the range of them all.
    uint64_t overwritten_at = 0;
    Interval overwritten = no_bytes;
  };

  /// Rises with each write.
  uint64_t version() const { return version_.load(std::memory_order_acquire); }

  /// Lists a view that is not listed yet.
  void add_reader(const View& view);
  /// Lists a new view of a part of another, as if it had been listed as long.
  void add_part(const View& part, const View& whole);
  void remove_reader(const View& view);

  void record(const View& written);

  /// Whether a write since that version, when the view was listed already, may have overlapped it.
  bool overwrote(const View& read, uint64_t since) const;

 private:
  struct Entry {
    Footprint footprint() const { return {address, element_size, layout}; }

    uint64_t version;
    int64_t address;
    int element_size;
    Layout layout;
  };

  void link(const View& view);
  void forget_oldest();

  std::atomic<uint64_t> version_{0};
  mutable SpinLock busy_;  ///< Threads may write different parts of one storage.
  const View* first_reader_ = nullptr;
  size_t reader_count_ = 0;
  std::vector<Entry> entries_;  ///< In the order in which they were added.
};

}  // namespace strida::detail
