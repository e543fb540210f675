#include "backends/codegen/schedule/sheets.hpp"

#include <algorithm>
#include <array>

#include "backends/codegen/schedule/schedules.hpp"
#include "ir/cost.hpp"
#include "ir/rebuilder.hpp"

namespace strida::detail::codegen {
namespace {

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
int bytes_kept(const Kernel& kernel, const Sheets& all) {
  int bytes = 0;
  for (const Sheet& sheet : all.sheets) {
    for (const auto& [place, need] : sheet.needs)
      bytes += (need.last_plane - need.first_plane) *
               std::max(size_of(kernel.dtype_of(sheet.access)), 4);
  }
  return bytes;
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

}  // namespace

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
  // Read at different points, the last element of a vector is read twice, with bank conflicts.
  for (auto& [place, need] : sheet.needs) {
    const int start = place.second - place.second % all.patch.width;
    for (auto other = sheet.needs.lower_bound({place.first, start});
         other != sheet.needs.lower_bound({place.first, start + all.patch.width}); ++other)
      need.first_point = std::min(need.first_point, other->second.first_point);
  }
}

int instructions_of(const Kernel& kernel) {
  return cost_of(kernel).arithmetic - static_cast<int>(std::ranges::count(
                                          kernel.instructions, ScalarOp::Term, &Instruction::op));
}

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
  const auto find_all_needs = [&] {
    for (Sheet& sheet : all.sheets) find_needs(sheet, all);
    return bytes_kept(kernel, all);
  };
  all.kept_bytes = find_all_needs();
  if (all.kept_bytes + all.points() * *others > most_held_bytes) {
    // A square of four points needs the fewest neighbours, and may take nearly all the registers.
    all.patch.width = all.patch.count = 2;
    all.patch.ragged = all.patch.head.constant % 2 != 0 || kernel.extents.back() % 2 != 0;
    if (all.warm_up == 0 || find_all_needs() + all.points() * *others > most_held_bytes * 5 / 4)
      return std::nullopt;
  }
  return with_tiles(all, kernel, limits);
}

}  // namespace strida::detail::codegen
