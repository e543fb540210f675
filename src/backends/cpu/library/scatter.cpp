// Each element of the target belongs to one thread, which meets its values in the order of the
// indices. So the last value stays, and a sum has the same bits at any thread count.
#include <algorithm>

#include "backends/cpu/interpreter/indices.hpp"
#include "backends/cpu/library/calls.hpp"
#include "backends/cpu/schedule/blocking.hpp"
#include "backends/cpu/simd/loops.hpp"
#include "backends/cpu/simd/scalar_ops.hpp"
#include "ir/library/scattering.hpp"
#include "runtime/interrupt.hpp"
#include "runtime/thread_pool.hpp"

namespace strida::detail::cpu {
namespace {

constexpr int64_t longest_line = 256;
constexpr int64_t points_in_a_scatter_task = 32 << 10;
constexpr int64_t points_between_polls = 1 << 20;

/// What one task does: a part of the nest, and of that only what goes to places in [low, high).
struct Chunk {
  Shape extents;
  std::array<int64_t, 3> offsets = {};  ///< Of the indices, the values and the target.
  int64_t low = INT64_MIN;
  int64_t high = INT64_MAX;
};

template <class T, bool adds>
void put(T& place, T value) {
  if constexpr (adds) {
    place += value;
  } else {
    place = value;
  }
}

template <class T, bool adds>
void scatter_chunk(const Scattering& plan, const IndexReader& reader, std::byte* const* buffers,
                   Chunk chunk) {
  const std::vector<Strides>& strides = plan.nest.strides;
  // Where one index serves all the last axis, a line of indices runs along the axis before.
  const bool in_runs = chunk.extents.size() > 1 && strides[Scattering::Indices].back() == 0;
  const size_t axis = chunk.extents.size() - (in_runs ? 2 : 1);
  const int64_t run = in_runs ? chunk.extents.back() : 1;
  const int64_t index_step = strides[Scattering::Indices][axis];
  const int64_t value_step = strides[Scattering::Values][axis];
  const int64_t target_step = strides[Scattering::Target][axis];
  const int64_t value_run_step = strides[Scattering::Values].back();
  const int64_t target_run_step = strides[Scattering::Target].back();
  // Where no one stride leads through the places, each becomes its offset.
  const bool has_step = plan.named.extents.size() == 1;
  const int64_t step = has_step ? plan.named.strides[0][0] : 1;

  int64_t places[longest_line];
  int64_t unpolled = 0;
  for (IntList point = filled(axis, 0);;) {
    for (int64_t done = 0; done < chunk.extents[axis]; done += longest_line) {
      const int64_t count = std::min(longest_line, chunk.extents[axis] - done);
      if ((unpolled += count * run) > points_between_polls) {
        unpolled = 0;
        poll_interrupt();
      }
      reader.read(buffers[0] + (chunk.offsets[0] + done * index_step) * size_of(reader.dtype),
                  index_step, count, places);
      for (int64_t i = 0; !has_step && i < count; ++i) places[i] = plan.named.offset(0, places[i]);
      const T* values = reinterpret_cast<T*>(buffers[1]) + chunk.offsets[1] + done * value_step;
      T* target = reinterpret_cast<T*>(buffers[2]) + chunk.offsets[2] + done * target_step;
      for (int64_t i = 0; !in_runs && i < count; ++i)
        put<T, adds>(target[i * target_step + places[i] * step], values[i * value_step]);
      for (int64_t i = 0; in_runs && i < count; ++i) {
        if (places[i] < chunk.low || places[i] >= chunk.high) continue;
        T* to = target + i * target_step + places[i] * step;
        const T* from = values + i * value_step;
        if (value_run_step == 1 && target_run_step == 1) {
          STRIDA_INDEPENDENT
          for (int64_t j = 0; j < run; ++j) put<T, adds>(to[j], from[j]);
        } else {
          for (int64_t j = 0; j < run; ++j)
            put<T, adds>(to[j * target_run_step], from[j * value_run_step]);
        }
      }
    }
    size_t outer = axis;
    for (; outer > 0; --outer) {
      const bool ends = point[outer - 1] + 1 == chunk.extents[outer - 1];
      const int64_t steps = ends ? -point[outer - 1] : 1;
      point[outer - 1] += steps;
      for (size_t i = 0; i < chunk.offsets.size(); ++i)
        chunk.offsets[i] += steps * strides[i][outer - 1];
      if (!ends) break;
    }
    if (outer == 0) return;
  }
}

std::vector<Chunk> share_out(const Scattering& plan, int size) {
  const LoopNest& nest = plan.nest;
  const size_t last = nest.extents.size() - 1;
  const int64_t wanted = task_count(ceil_div(product(nest.extents), points_in_a_scatter_task));
  // Threads must not share cache lines.
  size_t best = 0;
  int64_t parts = 1;
  for (size_t axis = 0; axis <= last && parts < threads_here(); ++axis) {
    const int64_t apart = std::abs(nest.strides[Scattering::Target][axis]) * size;
    const int64_t most = apart == 0 ? 1 : nest.extents[axis] / ceil_div(8 * line_bytes, apart);
    if (std::min(most, wanted) <= parts) continue;
    best = axis;
    parts = std::min(most, axis == last ? std::min<int64_t>(wanted, threads_here()) : wanted);
  }
  // Or each reads all the indices, and takes the values that go to its own part of the target.
  const auto owners = std::min<int64_t>({wanted, threads_here(), plan.length});
  const bool has_rows = last > 0 && nest.strides[Scattering::Indices][last] == 0 &&
                        nest.extents[last] * size >= line_bytes;
  const bool by_place = owners > parts && plan.named.extents.size() == 1 && has_rows;

  std::vector<Chunk> chunks(by_place ? owners : parts, {nest.extents});
  for (int64_t i = 0; i < std::ssize(chunks); ++i) {
    if (by_place) {
      chunks[i].low = i * plan.length / owners;
      chunks[i].high = (i + 1) * plan.length / owners;
      continue;
    }
    const int64_t first = i * nest.extents[best] / parts;
    chunks[i].extents[best] = (i + 1) * nest.extents[best] / parts - first;
    for (size_t j = 0; j < chunks[i].offsets.size(); ++j)
      chunks[i].offsets[j] = first * nest.strides[j][best];
  }
  return chunks;
}

auto find_scatter(bool adds, DType dtype) {
  if (!adds) return visit_size(size_of(dtype), []<class T>(T) { return &scatter_chunk<T, false>; });
  if (is_floating(dtype))
    return dtype == DType::Float32 ? scatter_chunk<float, true> : scatter_chunk<double, true>;
  return size_of(dtype) == 4 ? scatter_chunk<std::uint32_t, true> : scatter_chunk<uint64_t, true>;
}

}  // namespace

std::unique_ptr<Thunk> prepare_scatter(const LibraryCall& call) {
  if (std::unique_ptr<Thunk> bucketed = prepare_bucketed_scatter(call)) return bucketed;
  const Scattering plan(call);
  const IndexReader reader = {call.operands[0].dtype, plan.length, plan.axes.indexer};

  const auto scatter = find_scatter(plan.adds, plan.dtype);
  return thunk_of([=](std::byte* const* buffers) {
    const std::vector<Chunk> chunks = share_out(plan, size_of(plan.dtype));
    run_tasks(std::ssize(chunks), [&](int64_t i) { scatter(plan, reader, buffers, chunks[i]); });
  });
}

}  // namespace strida::detail::cpu
