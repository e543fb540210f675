// Stopping long work on the CPU, as for Ctrl-C.
#pragma once

#include <atomic>
#include <chrono>
#include <exception>

namespace strida::detail {

/// For a scope, the calling thread's long work on the CPU calls `check` now and then, and stops
/// with any exception that it throws. Work of under half a second is never stopped.
class Interruptible {
 public:
  explicit Interruptible(void (*check)());
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible();

  /// The scope that the calling thread works for, or null.
  static Interruptible* current();
  /// Makes a worker thread work for its caller's scope, or for none.
  static void share(Interruptible* scope);

  void poll();

 private:
  void (*check_)();
  Interruptible* previous_;
  const void* owner_;
  std::chrono::steady_clock::time_point next_check_;
  std::atomic<bool> is_stopped_{false};
  std::exception_ptr cause_;
};

/// Throws if the work is to stop. Call it every few milliseconds of work.
inline void poll_interrupt() {
  if (Interruptible* scope = Interruptible::current()) scope->poll();
}

}  // namespace strida::detail
