#include "backends/cpu/schedule/blocking.hpp"

#include <algorithm>
#include <cmath>

#include <strida/device.hpp>

#include "backends/cpu/schedule/chain.hpp"
#include "core/text.hpp"
#include "ir/cost.hpp"
#include "ir/halos.hpp"
#include "ir/transposed_loads.hpp"
#include "runtime/thread_pool.hpp"

namespace strida::detail::cpu {
namespace {

/// A register's size. A few of them and the lines in flight must fit in a 32 KiB cache; half
/// the size cost a tenth more on Zen 3, in the overhead of each step.
int64_t block_bytes(const Kernel& kernel) {
  const auto computes = [](const Instruction& step) {
    return step.type == Instruction::Type::Apply;
  };
  return std::ranges::count_if(kernel.instructions, computes) > 1 ? 4096 : 8192;
}
/// The size of a block that is in no register, and of each line of one that is folded down columns.
constexpr int64_t unheld_bytes = 64 << 10;
constexpr int64_t unheld_line_bytes = 16 << 10;
/// The size of a block of a scan that threads share, which meet once for each.
constexpr int64_t relayed_bytes = 128 << 10;
/// From this length, a row of its own saves more in copies than it costs in steps.
constexpr int64_t long_row_bytes = 1024;
/// A row up to this size stays in registers between sweeps, in the second-level cache.
constexpr int64_t resident_bytes = 64 << 10;
/// A tile's sides, across and along the contiguous axis of a staged load.
constexpr int64_t tile_across_bytes = 2048;
constexpr int64_t tile_along_bytes = 1024;
constexpr int64_t tile_bytes = 128 << 10;
constexpr int64_t least_tile_bytes = 32 << 10;
/// Streaming stores pay once the output no longer fits in the last cache.
constexpr int64_t streaming_bytes = 16 << 20;
/// About 10 microseconds of work, in bytes moved or their equal in arithmetic.
constexpr int64_t task_work = 256 << 10;
/// Enough tasks for a large machine, and few enough that joining their results is free.
constexpr int64_t wanted_tasks = 128;

/// A copy at any stride is a slow one, and a run shorter than a cache line wastes the rest.
constexpr Fetch cpu_fetch = {.free_stride = 0, .line_bytes = 64};

using AxisOrder = std::vector<size_t>;

AxisOrder innermost_first(size_t first, size_t last) {
  AxisOrder order;
  while (last > first) order.push_back(--last);
  return order;
}

/// Widens a box along each axis in turn, until its part on those axes has about `wanted` points.
void grow(IntList& box, const Shape& extents, const AxisOrder& order, int64_t wanted) {
  int64_t volume = 1;
  for (const size_t axis : order) {
    const int64_t room = std::max(wanted / volume, box[axis]);
    if (extents[axis] > room + room / 4) {
      // Equal pieces leave no sliver at the end, and whole vectors leave no tails.
      const int64_t equal = ceil_div(extents[axis], ceil_div(extents[axis], room + room / 8));
      box[axis] = std::max(box[axis], equal >= 64 ? round_up(equal, 64) : equal);
      box[axis] = std::min(box[axis], extents[axis]);
      return;
    }
    box[axis] = extents[axis];
    volume *= extents[axis];
  }
}

int widest_value(const Kernel& kernel) {
  int size = 1;
  for (const Instruction& step : kernel.instructions) size = std::max(size, size_of(step.dtype));
  return size;
}

/// The axes of an access from the shortest stride up, as far as they are regular.
AxisOrder axes_by_stride(const Kernel& kernel, const Analysis& analysis, const Access& access) {
  AxisOrder order;
  AxisMask left = axis_bit(kernel.rank()) - 1;
  for (int axis = 0; (axis = analysis.fastest_axis(access, left)) != absent;
       left ^= axis_bit(axis)) {
    order.push_back(axis);
  }
  return order;
}

/// Whether a load is copied a tile at a time, which only a regular one can be.
bool is_staged(const Kernel& kernel, const Analysis& analysis, const Access& load) {
  return load.buffer != absent && load.mask == absent && kernel.offset_of(load).terms.empty() &&
         size_of(kernel.dtype_of(load)) <
             cpu_fetch.line_bytes &&  // Else a record fills its own lines.
         transposed_axis(kernel, analysis, load, cpu_fetch) != absent;
}

/// Whether, in the largest access, a step along one axis is `length` steps along another.
bool continues(const Analysis& analysis, size_t outer, size_t inner, int64_t length) {
  const Access& largest = analysis.largest_access();
  return analysis.stride(largest, outer) ==
         analysis.stride(largest, inner) * static_cast<double>(length);
}

/// Whether a reduction reads memory that is dense or uniform along an axis, either as it is or
/// through one chain that adds it up.
bool needs_no_registers(const Kernel& kernel, const Analysis& analysis, size_t axis) {
  for (int value = 0; value < std::ssize(kernel.instructions); ++value) {
    const Instruction& step = kernel.instructions[value];
    const bool is_dense_load =
        step.type == Instruction::Type::Load &&
        (analysis.stride(step.access, axis) == 1 || !contains(analysis.value_axes(value), axis)) &&
        !contains(analysis.irregular_axes(step.access), axis);
    if (step.type == Instruction::Type::Reduce) {
      const bool reads_load = kernel.instructions[step.operands[0]].type == Instruction::Type::Load;
      if (!reads_load && (step.reducer != Reducer::Sum || !is_floating(step.dtype))) return false;
    } else if (!analysis.is_per_row(value) && !is_dense_load && !chain_type_of(kernel, value)) {
      return false;
    }
  }
  return !stores_each_element(kernel, analysis);
}

/// Whether each row of every load follows the one before, unless it is the same for both.
bool has_rows_in_line(const Kernel& kernel, const Analysis& analysis) {
  if (kernel.outer_rank == 0 || kernel.outer_rank + 1 != kernel.rank()) return false;
  const size_t down = kernel.outer_rank - 1;
  return std::ranges::all_of(analysis.loads(), [&](const Access& load) {
    const AxisMask axes = analysis.access_axes(load) >> down;
    return axes == 0 || (axes == 3 && analysis.irregular_axes(load) == 0 &&
                         kernel.offset_of(load).axes[down] == kernel.row_length());
  });
}

/// Whether all that happens at each point is a plain reduction of one load, which is dense along an
/// axis and has a line of its own for each step along the last.
bool only_folds_a_load(const Kernel& kernel, const Analysis& analysis, size_t axis) {
  const std::vector<Stage> stages = stages_of(kernel, analysis);
  if (stages.size() != 2 || stages[0].element_values.size() != 1 ||
      !stages[1].element_values.empty())
    return false;
  const Instruction& load = kernel.instructions[stages[0].element_values[0]];
  return load.type == Instruction::Type::Load && !is_complex(load.dtype) &&
         analysis.irregular_axes(load.access) == 0 && analysis.stride(load.access, axis) == 1 &&
         analysis.stride(load.access, kernel.rank() - 1) != 0 &&
         std::ranges::all_of(stages[0].reductions, [&](int value) {
           const Instruction& reducer = kernel.instructions[value];
           return !is_positional(reducer.reducer) &&
                  reducer.operands[0] == stages[0].element_values[0];
         });
}

/// A stencil over short rows takes a block of one plane, so that its loads can share their rows.
/// The block is larger than usual, since finding the edges costs as much as copying 4 KiB.
bool block_stencil(Blocking& b, Kernel kernel, int size) {
  constexpr int64_t least_plane = 128;
  constexpr int64_t stencil_bytes = 16 << 10;
  const size_t last = kernel.rank() - 1;
  if (kernel.rank() < 2 || kernel.span(last - 1, last + 1) < least_plane ||
      kernel.extents[last] * size > stencil_bytes / 4 || find_halos(kernel, last - 1).empty()) {
    return false;
  }
  grow(b.block, kernel.extents, {last, last - 1}, stencil_bytes / size);
  b.tile = b.block;
  return true;
}

void block_elementwise(Blocking& b, const Kernel& kernel, const Analysis& analysis, int size) {
  const AxisOrder all = innermost_first(0, kernel.rank());
  b.tile = b.block;
  int staged_size = 0;
  const bool is_one_block = product(kernel.extents) * size <= block_bytes(kernel);
  for (int i = 0; !is_one_block && i < std::ssize(kernel.instructions); ++i) {
    if (!is_staged(kernel, analysis, kernel.instructions[i].access)) continue;
    b.staged_loads.push_back(i);
    staged_size += size_of(kernel.instructions[i].dtype);
  }
  const bool is_masked = std::ranges::any_of(
      analysis.accesses(), [](const Access& access) { return access.mask != absent; });
  if (b.staged_loads.empty() && is_masked && block_stencil(b, kernel, size)) return;
  Shape room = kernel.extents;
  if (!b.staged_loads.empty()) {
    const Access& lead = kernel.instructions[b.staged_loads[0]].access;
    const int64_t points = tile_bytes / std::max(staged_size, 4);
    const int64_t across =
        std::clamp<int64_t>(points / 64, 1, tile_across_bytes / size_of(kernel.dtype_of(lead)));
    grow(b.tile, kernel.extents, axes_by_stride(kernel, analysis, lead),
         std::min(points / across, tile_along_bytes));
    grow(b.tile, kernel.extents, all, across);
    for (int64_t wanted = across; wanted < points && product(b.tile) * size < least_tile_bytes;) {
      grow(b.tile, kernel.extents, all, wanted *= 2);
    }
    room = b.tile;
  }
  // Rows that indices choose come several to a block, so that the next can be asked for early.
  const bool long_rows =
      kernel.rank() > 0 && room.back() * size >= long_row_bytes && lookups_of(kernel).empty();
  grow(b.block, room, long_rows ? AxisOrder{all[0]} : all,
       (only_gathers(kernel) ? unheld_bytes : block_bytes(kernel)) / size);
  if (b.staged_loads.empty()) b.tile = b.block;
}

/// A product is left to one thread, since its parts may overflow where the whole does not.
bool should_relay(const Kernel& kernel, const Analysis& analysis, int size) {
  constexpr int64_t most_rows = 32;
  constexpr int64_t fewest_blocks = 8;
  const int scan = scan_of(kernel);
  const auto is_per_row = [&](const Store& store) { return analysis.is_per_row(store); };
  return scan != absent && kernel.instructions[scan].reducer == Reducer::Sum &&
         !is_complex(kernel.instructions[scan].dtype) && analysis.rows_are_dense() &&
         kernel.row_count() < most_rows &&
         kernel.row_length() * size >= fewest_blocks * relayed_bytes &&
         std::ranges::count_if(kernel.instructions, &Instruction::has_reducer) == 1 &&
         std::ranges::none_of(kernel.stores, is_per_row);
}

void block_rows(Blocking& b, const Kernel& kernel, const Analysis& analysis, int size,
                bool revisits) {
  const size_t last = kernel.rank() - 1;
  const int64_t length = kernel.row_length();
  const int64_t points = block_bytes(kernel) / size;
  const AxisOrder reduced = innermost_first(kernel.outer_rank, kernel.rank());
  const AxisOrder outer = innermost_first(0, kernel.outer_rank);
  constexpr int64_t few = 16;
  // Scattered short rows, as in pooling, are better read across than along.
  b.dense_rows = analysis.rows_are_dense() &&
                 (kernel.extents[last] >= few || kernel.row_count() < few ||
                  (reduced.size() == 1 && continues(analysis, last - 1, last, length)));
  if (b.dense_rows) {
    const bool resident = revisits && length * size <= resident_bytes;
    const bool long_runs = !resident && kernel.extents[last] * size >= long_row_bytes;
    // With no register to fill, a longer block only spreads the cost of its steps.
    const bool is_unheld = long_runs && needs_no_registers(kernel, analysis, last);
    const int64_t run = is_unheld ? unheld_bytes / size : points;
    grow(b.block, kernel.extents, long_runs ? AxisOrder{last} : reduced, resident ? length : run);
    if (product(b.block) != length) return;
    b.sums_rows = is_unheld && !revisits && has_rows_in_line(kernel, analysis);
    grow(b.block, kernel.extents, b.sums_rows ? AxisOrder{last - 1} : outer,
         (b.sums_rows ? 2 * run : points) / length);
    return;
  }
  if (kernel.extents[outer[0]] * size >= long_row_bytes &&
      only_folds_a_load(kernel, analysis, outer[0])) {
    b.folds_lines = true;
    grow(b.block, kernel.extents, {outer[0]}, unheld_line_bytes / size);
    // A narrow integer costs far less than an update of its sum, and is exact in any order.
    const DType dtype = kernel.dtype_of(analysis.largest_access());
    const bool is_narrow = !is_inexact(dtype) && size_of(dtype) < std::min(size, 4);
    b.block[last] = std::min<int64_t>(kernel.extents[last], is_narrow ? 64 : 8);
    return;
  }
  constexpr int64_t least_width = 64;
  const bool resident = revisits && length * least_width * size <= resident_bytes;
  const bool long_runs = kernel.extents[outer[0]] * size >= long_row_bytes;
  int64_t wanted =
      resident ? std::clamp(resident_bytes / 4 / size / length, least_width, points) : points;
  if (long_runs && !revisits && scan_of(kernel) == absent &&
      needs_no_registers(kernel, analysis, outer[0]))
    wanted = unheld_line_bytes / size;
  if (scan_of(kernel) != absent) {
    b.threads = threads();
    wanted = std::clamp(kernel.row_count() / b.threads, least_width, points);
  }
  // Where a row's few columns follow one another in memory, one such piece fills a block best.
  const bool is_piece = continues(analysis, last, outer[0], kernel.extents[outer[0]]) &&
                        kernel.extents[outer[0]] * length >= points / 8;
  grow(b.block, kernel.extents, long_runs || is_piece ? AxisOrder{outer[0]} : outer, wanted);
  const int64_t width = product(b.block);
  if (resident || width * size < long_row_bytes || is_piece) {
    grow(b.block, kernel.extents, reduced, resident ? length : points / width);
  }
}

}  // namespace

int64_t points_in_a_task(const Kernel& kernel) {
  const Cost cost = cost_of(kernel);
  return ceil_div(task_work, cost.bytes + cost.arithmetic);
}

bool only_gathers(const Kernel& kernel) {
  return kernel.instructions.size() == 1 && kernel.stores.size() == 1 &&
         !lookups_of(kernel).empty();
}

int64_t task_count(int64_t most) {
  // Long tasks keep the prefetchers going; several for each thread absorb a slow one. An interrupt
  // is seen between two, so none is longer than about 20 milliseconds.
  constexpr int64_t most_in_a_task = 2048;
  return std::max(threads_here() == 1 ? 1 : std::min(most, int64_t{32} * threads_here()),
                  most / most_in_a_task);
}

bool should_stream(const Kernel& kernel, const Analysis& analysis) {
  double written = 0;
  for (const Store& store : kernel.stores) written += analysis.bytes(store.access);
  return !kernel.in_place && written >= static_cast<double>(streaming_bytes);
}

Blocking::Blocking(const Kernel& kernel, const Analysis& analysis)
    : block(filled(kernel.rank(), 1)) {
  const int size = widest_value(kernel);
  const bool each_element = stores_each_element(kernel, analysis);
  bool revisits = false;
  relays = should_relay(kernel, analysis, size);
  if (relays) {
    block.back() = relayed_bytes / size;
    tile = block;
  } else if (kernel.has_reduced_axes()) {
    revisits = revisits_rows(kernel, analysis);
    block_rows(*this, kernel, analysis, size, revisits);
    tile = block;
    for (size_t axis = kernel.outer_rank; axis < kernel.rank(); ++axis) {
      tile[axis] = kernel.extents[axis];
      blocks_in_a_row *= ceil_div(kernel.extents[axis], block[axis]);
    }
  } else {
    block_elementwise(*this, kernel, analysis, size);
  }
  for (size_t i = 0; i < kernel.rank(); ++i) {
    const size_t axis = dense_rows ? i : (i + kernel.outer_rank) % kernel.rank();
    if (block[axis] > 1) block_axes.push_back(axis);
    tile_count *= ceil_div(kernel.extents[axis], tile[axis]);
  }

  const int64_t task_points = points_in_a_task(kernel);
  tiles_in_a_task = ceil_div(task_points, product(tile));
  if (!each_element && !revisits) {
    splits =
        std::min({wanted_tasks / tile_count, blocks_in_a_row / 16, product(tile) / task_points});
    splits = ceil_div(blocks_in_a_row, ceil_div(blocks_in_a_row, std::max<int64_t>(splits, 1)));
  }
  streams = should_stream(kernel, analysis);
}

std::string Blocking::describe(const Kernel& kernel) const {
  std::string words = kernel.rank() <= 1 ? "flat" : "rows";
  if (kernel.has_reduced_axes()) {
    words = text(dense_rows ? "row " : "column ", scan_of(kernel) == absent ? "reduction" : "scan");
  }
  if (!staged_loads.empty()) words = text("tiles of ", tile);
  words += text(", in blocks of ", block);
  if (relays) words += ", which threads take in turn";
  if (splits > 1) words += text(", split ", splits, " ways");
  return streams ? words + ", with streaming stores" : words;
}

}  // namespace strida::detail::cpu
