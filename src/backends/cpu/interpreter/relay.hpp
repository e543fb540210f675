// The threads of a long scan take its blocks in order. Each adds up its own block, waits for the
// running sum before it, hands that on with its own added, and only then scans. So memory is read
// once, and the order of additions is the same with any number of threads.
#pragma once

#include <atomic>
#include <cstddef>
#include <thread>

#include "core/arithmetic.hpp"

namespace strida::detail::cpu {

class Relay {
 public:
  /// A running sum of a real dtype, and the rounding error that it still owes.
  struct alignas(8) Carry {
    std::byte sum[8];
    std::byte error[8];
  };

  /// The thread must then `hand_on` that block, or else `abandon`.
  int64_t take_block() { return next_.fetch_add(1, std::memory_order_relaxed); }

  /// Calls `advance(carry)` once all the earlier blocks have.
  template <class Advance>
  void hand_on(int64_t block, const Advance& advance) {
    constexpr int spins_before_a_yield = 4096;
    for (int spins = 0; done_.load(std::memory_order_acquire) != block; ++spins) {
      if (is_abandoned()) return;
      if (spins >= spins_before_a_yield) std::this_thread::yield();
    }
    advance(carry_);
    done_.store(block + 1, std::memory_order_release);
  }

  void abandon() { abandoned_ = true; }
  bool is_abandoned() const { return abandoned_.load(std::memory_order_relaxed); }

 private:
  alignas(64) std::atomic<int64_t> next_{0};
  std::atomic<bool> abandoned_{false};
  alignas(64) std::atomic<int64_t> done_{0};
  Carry carry_ = {};
};

}  // namespace strida::detail::cpu
