#pragma once

#include <atomic>
#include <cstdint>

namespace strida::detail {

/// The totals behind `stats()`.
struct Counters {
  std::atomic<std::int64_t> kernels_launched{0};
  std::atomic<std::int64_t> kernels_compiled{0};
  std::atomic<std::int64_t> bytes_allocated{0};
  std::atomic<std::int64_t> plans_made{0};
  std::atomic<std::int64_t> kernels_loaded{0};
  std::atomic<std::int64_t> traces{0};
};

extern Counters counters;

inline void count(std::atomic<std::int64_t>& counter, std::int64_t amount = 1) {
  counter.fetch_add(amount, std::memory_order_relaxed);
}

}  // namespace strida::detail
