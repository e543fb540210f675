// The copy engine reads all of a box that lies within its map. So a map must leave out the corners
// of a star's first and last planes, which may be outside the tensor's memory.
#include <functional>

#include "backends/codegen/schedule/sheets.hpp"

namespace strida::detail::codegen {
namespace {

/// What some taps read in so many planes. Nothing if that has memory beyond what the loads span.
std::optional<Sheet::Window> window_of(const Sheet& sheet, const Kernel& kernel, int head,
                                       int first_plane, int64_t planes,
                                       const std::function<bool(const Sheet::Tap&)>& counts) {
  Sheet::Tap first = sheet.reach;
  Sheet::Tap last = {};
  for (const auto& [value, tap] : sheet.taps) {
    if (!counts(tap)) continue;
    first = {first_plane, std::min(first.row, tap.row), std::min(first.column, tap.column)};
    last = {0, std::max(last.row, tap.row), std::max(last.column, tap.column)};
  }
  first.column = (first.column + head) / sheet.width * sheet.width;

  TileMap map = {.element_bytes = size_of(kernel.dtype_of(sheet.access)),
                 .lengths = kernel.extents,
                 .strides = kernel.offset_of(sheet.access).axes};
  std::ranges::reverse(map.lengths);
  std::ranges::reverse(map.strides);
  map.lengths[0] = round_up(map.lengths[0] + head + last.column, sheet.width) - first.column;
  map.lengths[1] += last.row - first.row;
  map.offset = sheet.corner - head + first.row * map.strides[1] + first.column;
  if (kernel.rank() > 2) {
    map.lengths[2] = planes;
    map.offset += first_plane * map.strides[2];
  }
  int64_t end = map.offset;
  for (size_t axis = 0; axis < kernel.rank(); ++axis) {
    if (map.strides[axis] <= 0 || map.lengths[axis] <= 0 || map.lengths[axis] >= 1 << 30)
      return std::nullopt;
    end += (map.lengths[axis] - 1) * map.strides[axis];
  }
  if (map.offset < sheet.offsets.low || end > sheet.offsets.high) return std::nullopt;
  return Sheet::Window{first, map};
}

/// Empty if the copy engine cannot fill it. The tiles start `head` elements before their rows.
std::vector<Sheet::Window> windows_of(const Sheet& sheet, const Kernel& kernel, int head) {
  if (kernel.rank() > TileMap::most_axes || sheet.width == 1 ||
      sheet.width * size_of(kernel.dtype_of(sheet.access)) != vector_bytes)
    return {};
  const int64_t planes = kernel.rank() > 2 ? kernel.extents[-3] + sheet.reach.plane : 1;
  const auto any = [](const Sheet::Tap& /*tap*/) { return true; };
  if (const auto whole = window_of(sheet, kernel, head, 0, planes, any)) return {*whole};
  const auto inner = window_of(sheet, kernel, head, 1, planes - 2, any);
  const auto ends = window_of(sheet, kernel, head, 0, planes, [&](const Sheet::Tap& tap) {
    return tap.plane == 0 || tap.plane == sheet.reach.plane;
  });
  if (!inner || !ends || sheet.reach.plane == 0) return {};
  return {*inner, *ends};
}

}  // namespace

std::optional<Sheets> with_copy_engine(Sheets all, const Kernel& kernel, const Limits& limits) {
  if (!limits.has_copy_engine) return std::nullopt;
  for (Sheet& sheet : all.sheets) {
    // Its maps start at whole vectors. The rest of a vector is in a sector that is read anyway.
    const int size = size_of(kernel.dtype_of(sheet.access));
    const int width = vector_bytes / size;
    const int64_t first = kernel.buffers[sheet.access.buffer].misalignment / size;
    sheet.offsets.low -= floor_mod(first + sheet.offsets.low, width);
    sheet.offsets.high += floor_mod(-first - sheet.offsets.high - 1, width);
    use_vectors(sheet, kernel, all.patch.head.constant);
    find_needs(sheet, all);
    sheet.windows = windows_of(sheet, kernel, static_cast<int>(all.patch.head.constant));
    sheet.lead.reset();
    if (sheet.windows.empty()) return std::nullopt;
  }
  return all;
}

}  // namespace strida::detail::codegen
