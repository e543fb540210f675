#pragma once

#include <atomic>
#include <thread>

namespace strida::detail {

/// For a few nanoseconds of bookkeeping. Unlocking is a plain store, where a mutex's is atomic.
class SpinLock {
 public:
  void lock() {
    while (busy_.test_and_set(std::memory_order_acquire)) std::this_thread::yield();
  }
  void unlock() { busy_.clear(std::memory_order_release); }

 private:
  std::atomic_flag busy_;
};

}  // namespace strida::detail
