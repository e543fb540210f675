#include "ir/jam.hpp"

#include <algorithm>

#include "core/overlap.hpp"
#include "ir/analysis.hpp"
#include "ir/cost.hpp"
#include "ir/unroll.hpp"

namespace strida::detail {
namespace {

constexpr int64_t most_patch_work = 4096;
constexpr int64_t many_points = 1 << 22;

/// The work at each point of a sweep that is the same for all rows along an axis, and the rest.
struct Shares {
  Shares(const Kernel& kernel, size_t axis) {
    const Analysis analysis(kernel);
    for (int value = 0; value < std::ssize(kernel.instructions); ++value) {
      if (!analysis.is_per_row(value))
        (contains(analysis.value_axes(value), axis) ? own : common) += kernel.instructions[value];
    }
  }

  Cost common;
  Cost own;
};

/// The same kernel, with loads from buffers at known distances going to the first of those.
Kernel with_shared_buffers(Kernel kernel) {
  for (Instruction& step : kernel.instructions) {
    if (step.type != Instruction::Type::Load) continue;
    const Buffer& own = kernel.buffers[step.access.buffer];
    const auto first = std::ranges::find(kernel.buffers, own.anchor, &Buffer::anchor);
    if (own.anchor == absent || &*first == &own) continue;
    const int64_t distance = (own.distance - first->distance) / size_of(own.dtype);
    IndexExpr offset = kernel.index_exprs[step.access.offset];
    offset.sum.constant += distance;
    offset.range = shifted(offset.range, distance);
    step.access.buffer = static_cast<int>(first - kernel.buffers.begin());
    step.access.offset = static_cast<int>(kernel.index_exprs.size());
    kernel.index_exprs.push_back(offset);
  }
  return kernel;
}

/// Whether a load's window at one point meets its window at the next along some axis.
bool has_overlapping_windows(const Kernel& kernel, const Access& load) {
  const IntList& strides = kernel.offset_of(load).axes;
  for (size_t tap = kernel.outer_rank; tap < kernel.rank(); ++tap) {
    for (size_t axis = 0; axis < kernel.outer_rank && strides[tap] != 0; ++axis) {
      if (strides[axis] != 0 && strides[axis] % strides[tap] == 0 &&
          std::abs(strides[axis] / strides[tap]) < kernel.extents[tap])
        return true;
    }
  }
  return false;
}

int64_t loads_along(const Kernel& kernel, size_t axis) {
  const Analysis analysis(kernel);
  return std::ranges::count_if(kernel.instructions, [&](const Instruction& step) {
    return step.type == Instruction::Type::Load &&
           contains(analysis.access_axes(step.access), axis);
  });
}

/// How many neighbours along the last axis the loads of a stencil can take as aligned vectors.
int64_t aligned_columns(const Kernel& kernel) {
  const size_t last = kernel.rank() - 1;
  const Analysis analysis(kernel);
  const auto suits = [&](int64_t columns, const Instruction& step) {
    if (step.type != Instruction::Type::Load || !contains(analysis.access_axes(step.access), last))
      return true;
    const AffineExpr& offset = kernel.offset_of(step.access);
    return step.access.mask == absent && offset.terms.empty() && offset.axes[last] == 1 &&
           columns * size_of(step.dtype) <= 16 &&
           std::all_of(offset.axes.begin(), offset.axes.end() - 1,
                       [&](int64_t stride) { return stride % columns == 0; });
  };
  for (const int64_t columns : {4, 2}) {
    if (kernel.extents[last] % columns == 0 && kernel.extents[last] >= 16 * columns &&
        std::ranges::all_of(kernel.instructions,
                            [&](const Instruction& step) { return suits(columns, step); }))
      return columns;
  }
  return 1;
}

}  // namespace

std::optional<Kernel> jam_parts(const Kernel& kernel, JamFor device) {
  constexpr int64_t fewest_points = 4096;
  // On a GPU, shorter parts would be stored in pieces.
  const int64_t shortest = device == JamFor::Gpu && !kernel.has_reduced_axes() ? 16 : 1;
  if (kernel.rank() < 2 || (kernel.in_place && !kernel.has_reduced_axes()) ||
      kernel.stores.size() > 1 || product(kernel.extents) < fewest_points ||
      cost_of(kernel).work() > 256)
    return std::nullopt;
  const size_t last = kernel.rank() - 1;
  const auto is_cut = [](const IndexExpr& expr, size_t axis) {
    return expr.type == IndexExpr::Type::InRange && expr.sum.axes[axis] != 0;
  };
  const auto cut = std::ranges::find_if(kernel.index_exprs,
                                        [&](const IndexExpr& expr) { return is_cut(expr, last); });
  if (cut == kernel.index_exprs.end() || cut->bound < shortest) return std::nullopt;
  const int64_t parts = kernel.extents[last] / cut->bound;
  if (parts < 2 || parts > (kernel.has_reduced_axes() ? most_fields : most_jammed_rows) ||
      parts * cut->bound != kernel.extents[last] ||
      (kernel.has_reduced_axes() && !only_folds(kernel, Analysis(kernel))))
    return std::nullopt;
  Kernel jammed = unrolled(kernel, last, parts);
  if (std::ranges::count(jammed.index_exprs, IndexExpr::Type::InRange, &IndexExpr::type) != 0)
    return std::nullopt;
  return jammed;
}

std::optional<Kernel> as_stencil(const Kernel& kernel) {
  constexpr int64_t fewest_taps = 5;
  const Cost cost = cost_of(kernel);
  if (kernel.outer_rank < 2 || kernel.row_length() > most_stencil_taps ||
      kernel.row_length() * cost.loads < fewest_taps ||
      kernel.row_length() * cost.work() > most_patch_work / 2 || !lookups_of(kernel).empty())
    return std::nullopt;
  if (const Analysis analysis(kernel); kernel.has_reduced_axes()) {
    const auto overlaps = [&](const Access& load) { return has_overlapping_windows(kernel, load); };
    if (!only_folds(kernel, analysis) || std::ranges::none_of(analysis.accesses(), overlaps))
      return std::nullopt;
  }
  Kernel flat = with_shared_buffers(kernel);
  while (flat.has_reduced_axes()) flat = unrolled(flat, flat.rank() - 1, flat.extents.back());
  return flat.rank() < 2 ? std::nullopt : std::optional(std::move(flat));
}

std::optional<Kernel> jam_stencil(const Kernel& flat) {
  constexpr int fewest_taps = 9;
  if (flat.in_place || cost_of(flat).loads < fewest_taps) return std::nullopt;
  const size_t down = flat.rank() - 2;
  const Analysis analysis(flat);
  const auto is_transposed = [&](const Access& access) {
    return contains(analysis.access_axes(access), down) &&
           analysis.fastest_axis(access) == static_cast<int>(down);
  };
  // More rows share more, but all that they load must fit in a thread's registers.
  constexpr int64_t rows = 8;
  constexpr int most_held_bytes = 512;
  const int64_t loads = loads_along(flat, down);
  if (flat.extents[down] < 2 * rows || std::ranges::any_of(analysis.accesses(), is_transposed))
    return std::nullopt;
  Kernel jammed = unrolled(flat, down, rows, Spacing::Adjacent);
  const int64_t left = cost_of(jammed).loads - (cost_of(flat).loads - loads);
  if (4 * left > 3 * rows * loads) return std::nullopt;
  const int64_t columns = 4 * cost_of(flat).work() <= most_patch_work ? aligned_columns(flat) : 1;
  for (int64_t height = 2 * rows / columns; columns > 1 && height >= rows / 2; height /= 2) {
    const Kernel tall = unrolled(flat, down, height, Spacing::Adjacent);
    // Its rows may have merged.
    if (tall.extents.back() != flat.extents.back()) break;
    Kernel wide = unrolled(tall, tall.rank() - 1, columns, Spacing::Adjacent);
    if (cost_of(wide).bytes <= most_held_bytes) return wide;
  }
  // Past this, what the compiler must keep in memory costs more than the rows share.
  constexpr int most_bytes = 2 * most_held_bytes;
  for (int64_t height = rows / 2; height > 1 && cost_of(jammed).register_bytes() > most_bytes;
       height /= 2)
    jammed = unrolled(flat, down, height, Spacing::Adjacent);
  return jammed;
}

void jam_streams(Kernel& kernel) {
  if (!kernel.has_reduced_axes() || product(kernel.extents) < many_points ||
      kernel.stores.size() > 4)
    return;
  const Analysis analysis(kernel);
  const Cost cost = cost_of(kernel);
  const auto is_other_reducer = [](const Instruction& step) {
    return step.has_reducer() && (step.reducer != Reducer::Sum || !is_floating(step.dtype));
  };
  const int along = analysis.fastest_axis(analysis.largest_access());
  if (kernel.rank() != 2 || kernel.outer_rank != 1 || along == absent ||
      kernel.extents[along] < 1024 || std::ranges::any_of(kernel.instructions, is_other_reducer))
    return;
  const auto matrices = std::ranges::count(
      analysis.accesses(), 3, [&](const Access& access) { return analysis.access_axes(access); });
  if (!only_folds(kernel, analysis) || matrices != 1 || cost.loads < 2 || cost.arithmetic > 8)
    return;
  const size_t axis = 1 - along;
  for (int64_t copies = most_jammed_rows; copies > 1; --copies) {
    if (kernel.extents[axis] % copies != 0 || kernel.extents[axis] < 64) continue;
    kernel = unrolled(kernel, axis, copies);
    return;
  }
}

void jam_rows(Kernel& kernel, JamFor device) {
  constexpr int costly = 12;
  constexpr int most_work = 256;
  if (!kernel.has_reduced_axes() || kernel.outer_rank == 0 || kernel.stores.size() > 4 ||
      cost_of(kernel).work() > most_work)
    return;
  if (const Analysis analysis(kernel);
      stores_each_element(kernel, analysis) || revisits_rows(kernel, analysis))
    return;
  for (size_t axis = kernel.outer_rank; axis-- > 0;) {
    if (kernel.extents[axis] > most_jammed_rows || Shares(kernel, axis).common.arithmetic < costly)
      continue;
    kernel = unrolled(kernel, axis, most_jammed_rows);
    break;
  }
  if (device == JamFor::Cores || product(kernel.extents) < many_points) return;
  if (kernel.outer_rank != 1 || kernel.row_count() < 16 * most_jammed_rows) return;
  if (const Shares shares(kernel, 0); shares.own.loads == 0 && shares.common.loads > 0)
    kernel = unrolled(kernel, 0, most_jammed_rows);
}

}  // namespace strida::detail
