#include "runtime/interrupt.hpp"

#include <utility>

namespace strida::detail {
namespace {

/// A write that is stopped is left half done, so one that will soon end is let finish.
constexpr std::chrono::milliseconds first_check{500};
constexpr std::chrono::milliseconds between_checks{100};

/// Its address also tells the threads apart. The model is as in `per_thread`.
[[gnu::tls_model("initial-exec")]] thread_local Interruptible* innermost = nullptr;

}  // namespace

Interruptible::Interruptible(void (*check)())
    : check_(check), previous_(std::exchange(innermost, this)), owner_(&innermost) {}

Interruptible::~Interruptible() { innermost = previous_; }

Interruptible* Interruptible::current() { return innermost; }

void Interruptible::share(Interruptible* scope) { innermost = scope; }

void Interruptible::poll() {
  if (is_stopped_) std::rethrow_exception(cause_);
  if (owner_ != &innermost) return;
  // The clock starts at the first poll, so that a small call never reads it.
  const auto now = std::chrono::steady_clock::now();
  if (next_check_ == decltype(next_check_)()) next_check_ = now + first_check;
  if (now < next_check_) return;
  next_check_ = now + between_checks;
  try {
    check_();
  } catch (...) {
    cause_ = std::current_exception();
    is_stopped_ = true;
    throw;
  }
}

}  // namespace strida::detail
