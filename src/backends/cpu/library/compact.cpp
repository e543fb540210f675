#include <cstring>

#include "backends/cpu/library/calls.hpp"
#include "backends/cpu/schedule/blocking.hpp"
#include "runtime/thread_pool.hpp"

namespace strida::detail::cpu {
namespace {

/// `move(result, to, elements, from)` writes one element of the result.
template <class Move>
std::unique_ptr<Thunk> compacting(const LibraryCall& call, Move move) {
  constexpr int64_t flags_in_a_task = 64 << 10;
  const int64_t size = call.operands[0].layout.size();
  const int64_t rows = call.operands[1].layout.size();
  const size_t result = call.operands.size();
  return thunk_of([=](std::byte* const* buffers) {
    const int64_t tasks = task_count(ceil_div(size, flags_in_a_task));
    run_tasks(tasks, [=](int64_t task) {
      const auto* flags = reinterpret_cast<const std::uint8_t*>(buffers[0]);
      const auto* ends = reinterpret_cast<const int64_t*>(buffers[1]);
      const std::byte* elements = buffers[2];
      std::byte* out = buffers[result];
      for (int64_t row = task * rows / tasks; row < (task + 1) * rows / tasks; ++row) {
        // Every element is written, and only a true one is kept, so no branch is mispredicted.
        const int64_t end = ends[row];
        int64_t next = row == 0 ? 0 : ends[row - 1];
        for (int64_t i = row * compacted_row; next < end && i < size; ++i) {
          move(out, next, elements, i);
          next += flags[i] != 0 ? 1 : 0;
        }
      }
    });
  });
}

template <int size>
constexpr auto move_element = [](std::byte* out, int64_t to, const std::byte* in, int64_t from) {
  std::memcpy(out + to * size, in + from * size, size);
};

}  // namespace

std::unique_ptr<Thunk> prepare_compact(const LibraryCall& call) {
  if (call.operands.size() == 2) {
    return compacting(call, [](std::byte* out, int64_t to, const std::byte* /*in*/, int64_t from) {
      reinterpret_cast<int64_t*>(out)[to] = from;
    });
  }
  switch (size_of(call.result().dtype)) {
    case 1: return compacting(call, move_element<1>);
    case 2: return compacting(call, move_element<2>);
    case 4: return compacting(call, move_element<4>);
    case 8: return compacting(call, move_element<8>);
    default: return compacting(call, move_element<16>);
  }
}

}  // namespace strida::detail::cpu
