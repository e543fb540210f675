#include "backends/codegen/schedule/sheets.hpp"

#include <algorithm>
#include <array>

#include "backends/codegen/schedule/boxes.hpp"
#include "backends/codegen/schedule/schedules.hpp"
#include "ir/cost.hpp"
#include "ir/rebuilder.hpp"

namespace strida::detail::codegen {
namespace {

constexpr int most_held_bytes = 512;  // In a thread's registers.

/// Where a load lies from another, if it is that one shifted by a few points.
std::optional<Sheet::Tap> tap_from(const Kernel& kernel, const Access& first, const Access& load) {
  constexpr int64_t furthest = 16;
  const AffineExpr& offset = kernel.offset_of(first);
  if (load.buffer != first.buffer || kernel.offset_of(load).axes != offset.axes)
    return std::nullopt;
  int64_t apart = kernel.offset_of(load).constant - offset.constant;
  std::array<int, 3> shifts = {};
  for (auto back = static_cast<int>(std::min<size_t>(kernel.rank(), 3)); back > 0; --back) {
    const int64_t stride = offset.axes[-back];
    const int64_t shift = stride > 0 ? floor_div(apart + stride / 2, stride) : 0;
    if (std::abs(shift) > furthest) return std::nullopt;
    shifts[3 - back] = static_cast<int>(shift);
    apart -= shift * stride;
  }
  return Sheet::Tap{shifts[0], shifts[1], shifts[2]};
}

/// Counts the taps from their corner.
void measure(Sheet& sheet, const Kernel& kernel) {
  const AffineExpr& offset = kernel.offset_of(sheet.access);
  sheet.corner = offset.constant;
  int back = 0;
  for (const auto axis : {&Sheet::Tap::column, &Sheet::Tap::row, &Sheet::Tap::plane}) {
    int least = 0;
    for (const auto& [value, tap] : sheet.taps) least = std::min(least, tap.*axis);
    for (auto& [value, tap] : sheet.taps)
      sheet.reach.*axis = std::max(sheet.reach.*axis, tap.*axis -= least);
    --back;
    if (least != 0) sheet.corner += least * offset.axes[back];
  }
  sheet.offsets = {INT64_MAX, INT64_MIN};
  for (const auto& [value, tap] : sheet.taps) {
    const auto [low, high] =
        bounds_of(kernel.offset_of(kernel.instructions[value].access), kernel.extents);
    sheet.offsets = {std::min(sheet.offsets.low, static_cast<int64_t>(low)),
                     std::max(sheet.offsets.high, static_cast<int64_t>(high))};
  }
}

std::vector<Sheet> find_sheets(const Kernel& kernel) {
  constexpr size_t fewest_taps = 4;
  std::vector<Sheet> sheets;
  for (const int value : all_values(kernel)) {
    const Instruction& load = kernel.instructions[value];
    if (load.type != Instruction::Type::Load) continue;
    const IntList& strides = kernel.offset_of(load.access).axes;
    if (strides[-1] != 1 || strides[-2] == 0) continue;
    const auto joins = [&](Sheet& sheet) {
      const std::optional<Sheet::Tap> tap = tap_from(kernel, sheet.access, load.access);
      return tap && sheet.taps.emplace(value, *tap).second;
    };
    if (std::ranges::none_of(sheets, joins)) sheets.push_back({load.access, {{value, {}}}});
  }
  std::erase_if(sheets, [](const Sheet& sheet) { return sheet.taps.size() < fewest_taps; });
  for (Sheet& sheet : sheets) measure(sheet, kernel);
  return sheets;
}

/// Moves the corner back to the start of a vector, if all that the loads read is in whole ones.
void use_vectors(Sheet& sheet, const Kernel& kernel, int64_t head) {
  const int size = size_of(kernel.dtype_of(sheet.access));
  const IntList& strides = kernel.offset_of(sheet.access).axes;
  const int misalignment = kernel.buffers[sheet.access.buffer].misalignment;
  const auto fits = [&](int64_t width) {
    const auto is_whole = [&](int64_t elements) { return elements % width == 0; };
    return (misalignment + sheet.offsets.low * size) % (width * size) == 0 &&
           is_whole(sheet.offsets.high + 1 - sheet.offsets.low) &&
           std::all_of(strides.begin(), strides.end() - 1, is_whole);
  };
  int width = vector_bytes / size;
  while (width > 1 && !fits(width)) width /= 2;
  if (width * size < 4) return;
  sheet.width = width;
  const auto skew = static_cast<int>(floor_mod(sheet.corner - head - sheet.offsets.low, width));
  sheet.corner -= skew;
  sheet.reach.column += skew;
  for (auto& [value, tap] : sheet.taps) tap.column += skew;
  const auto fills_sectors = [&](int64_t elements) { return elements * size % sector_bytes == 0; };
  if (width * size == vector_bytes && sheet.reach.column > 0 &&
      std::all_of(strides.begin(), strides.end() - 1, fills_sectors))
    sheet.lead = fills_sectors(misalignment / size + sheet.corner - head) ? 0 : width;
}

void find_needs(Sheet& sheet, const Sheets& all) {
  sheet.needs.clear();
  for (int point = 0; point < all.points(); ++point) {
    for (const auto& [value, tap] : sheet.taps) {
      const std::pair place(tap.row + point / all.patch.width,
                            tap.column + point % all.patch.width);
      Sheet::Need& need =
          sheet.needs.emplace(place, Sheet::Need{tap.plane, tap.plane, point}).first->second;
      need.first_plane = std::min(need.first_plane, tap.plane);
      need.last_plane = std::max(need.last_plane, tap.plane);
    }
  }
}

/// Gives its bytes of shared memory.
int lay_out(Sheet& sheet, const Sheets& all, const Kernel& kernel) {
  // More planes are being filled while some threads still read the others.
  sheet.slots = 1;
  for (const auto& [place, need] : sheet.needs) {
    if (all.warm_up > 0)
      sheet.slots = std::max(sheet.slots,
                             sheet.reach.plane - need.last_plane + 1 + std::max(all.in_flight, 1));
  }
  sheet.pitch = static_cast<int>(
      round_up(all.columns() + sheet.reach.column, std::max(all.patch.width, sheet.width)));
  sheet.size = sheet.pitch * (all.rows() + sheet.reach.row);
  const int64_t elements = sheet.lead.value_or(0) + sheet.slots * sheet.size;
  return static_cast<int>(
      round_up(elements * size_of(kernel.dtype_of(sheet.access)), sector_bytes));
}

void lay_out(Sheets& all, const Kernel& kernel) {
  all.shared_bytes = 0;
  for (Sheet& sheet : all.sheets) {
    sheet.first_byte = all.shared_bytes;
    all.shared_bytes += lay_out(sheet, all, kernel);
  }
}

/// How many elements before a row's first the tiles start, so that they store whole sectors or at
/// least whole vectors. Nothing if the rows differ in that.
std::optional<int64_t> head_of(const Kernel& kernel, int64_t elements) {
  const Access& store = kernel.stores[0].access;
  const AffineExpr& offset = kernel.offset_of(store);
  if (std::any_of(offset.axes.begin(), offset.axes.end() - 1,
                  [&](int64_t stride) { return stride % elements != 0; }))
    return std::nullopt;
  const int size = size_of(kernel.dtype_of(store));
  return floor_mod(kernel.buffers[store.buffer].misalignment / size + offset.constant, elements);
}

/// What a point loads that is in no sheet, and differs from its neighbours'. Nothing if some of
/// that, or a store, is not dense along the rows.
std::optional<int> other_bytes(const Kernel& kernel, const Sheets& all) {
  const Analysis analysis(kernel);
  const auto is_dense = [&](const Access& access) {
    return std::abs(kernel.offset_of(access).axes.back()) <= 1;
  };
  if (!std::ranges::all_of(analysis.accesses(), is_dense)) return std::nullopt;
  int bytes = 0;
  for (const int value : all_values(kernel)) {
    const Instruction& load = kernel.instructions[value];
    if (load.type == Instruction::Type::Load && !all.has_tap(value) &&
        analysis.value_axes(value) >> (kernel.rank() - 2) != 0)
      bytes += size_of(load.dtype);
  }
  return bytes;
}

/// What a thread carries from one plane to the next.
int kept_bytes(const Kernel& kernel, const Sheets& all) {
  int bytes = 0;
  for (const Sheet& sheet : all.sheets) {
    for (const auto& [place, need] : sheet.needs)
      bytes += (need.last_plane - need.first_plane) *
               std::max(size_of(kernel.dtype_of(sheet.access)), 4);
  }
  return bytes;
}

/// For a point's arithmetic, of which a `Term` and its addition are one.
int instructions_of(const Kernel& kernel) {
  return cost_of(kernel).arithmetic - static_cast<int>(std::ranges::count(
                                          kernel.instructions, ScalarOp::Term, &Instruction::op));
}

Lanes choose_patch(const Kernel& kernel, const Sheets& all, int64_t taps, const Limits& limits) {
  const size_t last = kernel.rank() - 1;
  const int size = size_of(kernel.dtype_of(kernel.stores[0].access));
  const int widest = natural_width(kernel, Analysis(kernel), last);
  int width = std::min(widest, 4);
  constexpr int many_instructions = 64;
  // Where instructions set the pace, neighbours share their loads even if they are stored singly.
  const int narrowest = all.warm_up == 0 && instructions_of(kernel) > many_instructions ? 2 : 1;
  while (width > narrowest && !head_of(kernel, width)) width /= 2;
  const int64_t head =
      head_of(kernel, sector_bytes / size).value_or(head_of(kernel, width).value_or(0));
  // A larger patch has fewer instructions a point, but two blocks that share a sector then write
  // it further apart in time. One that marches holds several planes in its registers.
  const bool is_large = widest >= 4 && taps * width >= 72;
  const int points = all.warm_up > 0 ? 2 * std::min(widest, 4) : is_large ? 32 : 16;
  return {.axis = static_cast<int>(last),
          .width = width,
          .count = points / width,
          .ragged = head % width != 0 || kernel.extents[last] % width != 0,
          .head = {head, {}, {}},
          .shuffles = limits.has_warp_shuffles};
}

/// Of the tiles that fit in shared memory, the one that wastes least, unless all waste much.
std::optional<Sheets> with_best_tile(Sheets all, const Kernel& kernel, const Limits& limits,
                                     int room) {
  const size_t last = kernel.rank() - 1;
  Shape extents = kernel.extents;
  extents[last] += all.patch.head.constant;
  std::optional<Sheets> best;
  double least_work = 1.8 * static_cast<double>(product(kernel.extents));
  for (all.threads = std::min(all.warm_up > 0 || all.rounds > 1 ? 128 : 256, limits.most_threads);
       all.threads >= 64 && !best; all.threads /= 2) {
    const int points = all.threads * all.points() * all.rounds;
    for (int columns = all.threads; columns >= 32; columns /= 2) {
      all.box = filled(kernel.rank(), 1);
      all.box[last] = columns;
      all.box[last - 1] = points / columns;
      all.counts = box_counts(extents, all.box, kernel.rank());
      lay_out(all, kernel);
      // Idle threads count in full, and a sheet's edges in part. The ends of a row cost as much as
      // 16 points do.
      const double work = static_cast<double>(product(all.counts)) *
                          (0.75 * points + 0.25 * all.sheets[0].size + 16.0 * all.rows());
      if (all.shared_bytes > room || work >= least_work || (all.warm_up == 0 && all.rows() < 32))
        continue;
      least_work = work;
      best = all;
    }
  }
  return best;
}

bool can_copy_async(const Sheets& all, const Kernel& kernel, const Limits& limits) {
  return limits.has_async_copies && std::ranges::all_of(all.sheets, [&](const Sheet& sheet) {
           const DType dtype = kernel.dtype_of(sheet.access);
           return sheet.width > 1 || (size_of(dtype) >= 4 && !is_complex(dtype));
         });
}

/// Tiles for taps in one plane. A block that has several rounds fills them by asynchronous copies.
std::optional<Sheets> with_flat_tiles(const Sheets& all, const Kernel& kernel,
                                      const Limits& limits) {
  std::optional<Sheets> best = with_best_tile(all, kernel, limits, limits.shared_bytes);
  if (best && best->rounds > 1 && can_copy_async(all, kernel, limits)) best->in_flight = 1;
  return best;
}

/// Where registers leave room for few blocks on a unit, each needs more planes on their way. With
/// more blocks, that was slower. They ask for more shared memory only as far as they must.
std::optional<Sheets> with_planes_in_flight(Sheets all, const Kernel& kernel,
                                            const Limits& limits) {
  constexpr int reserved_bytes = 512;
  if (kept_bytes(kernel, all) < most_held_bytes / 2 || !can_copy_async(all, kernel, limits))
    return std::nullopt;
  all.in_flight = 2;
  for (const int room : {limits.shared_bytes, limits.most_shared_bytes / 2 - reserved_bytes,
                         limits.most_shared_bytes}) {
    std::optional<Sheets> best = with_best_tile(all, kernel, limits, room);
    if (best && best->threads >= 128) return best;
  }
  return std::nullopt;
}

std::optional<Sheets> with_marching_tiles(const Sheets& all, const Kernel& kernel,
                                          const Limits& limits) {
  std::optional<Sheets> best = with_planes_in_flight(all, kernel, limits);
  if (!best) best = with_best_tile(all, kernel, limits, limits.shared_bytes);
  if (!best) return std::nullopt;

  const size_t along = kernel.rank() - 3;
  const int64_t planes = kernel.extents[along];
  // Asynchronous copies fill shared memory, which then says how many blocks fit on a unit. There
  // are three whole waves of those.
  const int64_t wave =
      int64_t{limits.compute_units} *
      (best->in_flight > 0 ? std::clamp(limits.most_shared_bytes / best->shared_bytes, 1, 4) : 4);
  const int64_t tiles = product(best->counts) / planes;
  const int64_t chunks =
      best->in_flight > 0 ? std::max<int64_t>(3 * wave / tiles, 1) : ceil_div(4 * wave, tiles);
  const int64_t depth = std::max(ceil_div(planes, chunks), int64_t{4} * best->warm_up);
  best->depth = round_up(depth + best->warm_up, Sheets::unroll) - best->warm_up;
  best->counts[along] = ceil_div(planes, best->depth);
  best->prefetches = best->in_flight == 0 && limits.has_warp_shuffles &&
                     size_of(kernel.dtype_of(best->sheets[0].access)) <= 4;
  // A few blocks still beat patches whose loads would not fit in registers.
  const bool holds_much = kept_bytes(kernel, all) > most_held_bytes / 2;
  return product(best->counts) < (holds_much ? wave / 4 : wave) ? std::nullopt : best;
}

}  // namespace

std::optional<Sheets> Sheets::of(const Kernel& kernel, const Limits& limits) {
  constexpr int64_t fewest_loads_a_unit = 1 << 17;
  constexpr int most_instructions = 2048;  // That a unit keeps in its cache.
  if (kernel.offset_of(kernel.stores[0].access).axes.back() != 1) return std::nullopt;
  Sheets all = {find_sheets(kernel), {}};
  int64_t taps = 0;
  for (const Sheet& sheet : all.sheets) {
    taps += std::ssize(sheet.taps);
    all.warm_up = std::max(all.warm_up, sheet.reach.plane);
  }
  if (taps * product(kernel.extents) < fewest_loads_a_unit * limits.compute_units)
    return std::nullopt;
  all.patch = choose_patch(kernel, all, taps, limits);
  const std::optional<int> others = other_bytes(kernel, all);
  if (!others) return std::nullopt;
  while (all.points() > 8 && all.points() * *others > most_held_bytes / 2) all.patch.count /= 2;
  if (all.warm_up == 0 && *others == 0 &&
      all.points() * instructions_of(kernel) > most_instructions) {
    all.rounds = 4;
    all.patch.count /= 2;
  }
  for (Sheet& sheet : all.sheets) use_vectors(sheet, kernel, all.patch.head.constant);
  const auto held_bytes = [&] {
    for (Sheet& sheet : all.sheets) find_needs(sheet, all);
    return kept_bytes(kernel, all) + all.points() * *others;
  };
  if (held_bytes() > most_held_bytes) {
    // A square of four points needs the fewest neighbours, and may take nearly all the registers.
    all.patch.width = all.patch.count = 2;
    all.patch.ragged = all.patch.head.constant % 2 != 0 || kernel.extents.back() % 2 != 0;
    if (all.warm_up == 0 || held_bytes() > most_held_bytes * 5 / 4) return std::nullopt;
  }
  return (all.warm_up > 0 ? with_marching_tiles : with_flat_tiles)(all, kernel, limits);
}

}  // namespace strida::detail::codegen
