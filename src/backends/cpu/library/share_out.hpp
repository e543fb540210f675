#pragma once

#include <algorithm>

#include "backends/cpu/schedule/blocking.hpp"
#include "runtime/thread_pool.hpp"

namespace strida::detail::cpu {

/// About 20 microseconds of multiplying.
inline constexpr int64_t terms_in_a_task = 1 << 19;

/// How many tasks some items are worth, each of which takes as long as that many terms of a matrix
/// product.
inline int64_t range_count(int64_t count, double terms) {
  const double worth = std::min(static_cast<double>(count) * terms / terms_in_a_task, 1e9);
  return std::min(count, task_count(static_cast<int64_t>(worth) + 1));
}

/// Calls `work(first, end)` for ranges that make up [0, count).
template <class Work>
void share_ranges(int64_t count, double terms, const Work& work) {
  const int64_t tasks = range_count(count, terms);
  run_tasks(tasks, [&](int64_t task) { work(task * count / tasks, (task + 1) * count / tasks); });
}

/// The same, an item at a time.
template <class Work>
void share_out(int64_t count, double terms, const Work& work) {
  share_ranges(count, terms, [&](int64_t first, int64_t end) {
    for (int64_t i = first; i < end; ++i) work(i);
  });
}

}  // namespace strida::detail::cpu
