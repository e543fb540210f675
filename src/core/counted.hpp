#pragma once

#include <atomic>
#include <cstdint>

namespace strida::detail {

/// The count behind a `Ref`. An object starts with one reference.
class Counted {
 public:
  Counted() = default;
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() = default;

  void add_reference() const { count_.fetch_add(1, std::memory_order_relaxed); }
  /// Whether that was the last one. A sole owner has nobody to race, and skips the locked write.
  bool drop_reference() const {
    return is_unique() || count_.fetch_sub(1, std::memory_order_acq_rel) == 1;
  }
  bool is_unique() const { return count_.load(std::memory_order_acquire) == 1; }

 private:
  mutable std::atomic<std::int64_t> count_{1};
};

}  // namespace strida::detail
