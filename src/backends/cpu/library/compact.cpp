#include "backends/cpu/library/calls.hpp"
#include "backends/cpu/schedule/blocking.hpp"
#include "runtime/thread_pool.hpp"

namespace strida::detail::cpu {

std::unique_ptr<Thunk> prepare_compact(const LibraryCall& call) {
  constexpr int64_t flags_in_a_task = 64 << 10;
  const int64_t rows = call.operands[0].layout.shape()[0];
  const int64_t width = call.operands[0].layout.shape()[1];
  return thunk_of([=](std::byte* const* buffers) {
    const auto* flags = reinterpret_cast<const std::uint8_t*>(buffers[0]);
    const auto* ends = reinterpret_cast<const int64_t*>(buffers[1]);
    auto* positions = reinterpret_cast<int64_t*>(buffers[2]);
    const int64_t tasks = task_count(ceil_div(rows * width, flags_in_a_task));
    run_tasks(tasks, [=](int64_t task) {
      for (int64_t row = task * rows / tasks; row < (task + 1) * rows / tasks; ++row) {
        // Every position is written, and only a true one is kept, so no branch is mispredicted.
        const int64_t end = ends[row];
        for (int64_t next = row == 0 ? 0 : ends[row - 1], i = row * width; next < end; ++i) {
          positions[next] = i;
          next += flags[i] != 0 ? 1 : 0;
        }
      }
    });
  });
}

}  // namespace strida::detail::cpu
