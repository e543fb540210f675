#pragma once

#include <strida/detail/small_vector.hpp>

#include "core/layouts.hpp"
#include "core/spin_lock.hpp"
#include "runtime/stream/queue.hpp"

namespace strida::detail {

/// The queued work that may still use one block of memory. Uses conflict if one of them writes and
/// their ranges of addresses meet, so streams that work on separate chunks of a tensor overlap.
class UseLog {
 public:
  struct Entry {
    Queue* queue;
    Sequence sequence;
    Interval bytes;
    bool writes;
  };
  using Entries = SmallVector<Entry, 2>;

  static constexpr Interval everything = {INT64_MIN, INT64_MAX};

  /// Makes the queue wait for other queues' uses that conflict with this one.
  void order(Queue& queue, Interval bytes, bool writes);
  /// Makes the host wait for the uses that conflict with its own.
  void wait(Interval bytes, bool writes);
  void note(const Entry& use);

  /// For the block's next owner: each queue's last use, as a write of all of it.
  Entries bequeath() const;
  void inherit(const Entries& uses) { entries_ = uses; }

 private:
  Entries conflicts(const Queue* own, Interval bytes, bool writes);

  SpinLock busy_;
  Entries entries_;  ///< Oldest first.
};

}  // namespace strida::detail
