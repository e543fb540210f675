#include "backends/cpu/interpreter/box.hpp"

#include <cstring>

#include "ir/coalesce.hpp"

namespace strida::detail::cpu {
namespace {

Dimensions merged(const Dimensions& box) {
  Dimensions result;
  for (const MergedAxis axis : coalesce(
           box.size(), [&](size_t i) { return box[i].extent; }, 2,
           [&](size_t side, size_t i) { return side == 0 ? box[i].to : box[i].from; })) {
    result.push_back({axis.extent, box[axis.innermost].to, box[axis.innermost].from});
  }
  return result;
}

Dimension take(Dimensions& box, size_t which) {
  const Dimension taken = box[which];
  for (size_t i = which + 1; i < box.size(); ++i) box[i - 1] = box[i];
  box.pop_back();
  return taken;
}

/// Takes out the two axes for the inner loops: those along which each side is dense, if they
/// differ.
Plane take_plane(Dimensions& box) {
  Dimension columns = {1, 1, 1};
  Dimension rows = {1, 0, 0};
  if (!box.empty()) columns = take(box, box.size() - 1);
  if (!box.empty()) {
    size_t partner = box.size() - 1;
    for (size_t i = 0; i < box.size(); ++i) {
      if ((box[i].from == 1 && columns.from > 1) || (box[i].to == 1 && columns.to != 1))
        partner = i;
    }
    // Pieces too short to fill a cache line are read in the source's order.
    const bool in_pieces = columns.from == 1 && columns.to == 1 && columns.extent < 8;
    for (size_t i = 0; in_pieces && i < box.size(); ++i) {
      if (box[i].from == columns.extent) partner = i;
    }
    rows = take(box, partner);
    if (rows.to == 1 && columns.to != 1) std::swap(rows, columns);
  }
  return {rows.extent, columns.extent, rows.to, columns.to, rows.from, columns.from};
}

}  // namespace

void Mover::copy_records(std::byte* to, const std::byte* from, const Plane& plane) const {
  for (int64_t row = 0; row < plane.rows; ++row) {
    for (int64_t i = 0; i < plane.columns; ++i) {
      std::memcpy(to + (row * plane.to_row + i * plane.to_column) * size_,
                  from + (row * plane.from_row + i * plane.from_column) * size_, size_);
    }
  }
}

void Mover::copy(std::byte* to, const std::byte* from, const Dimensions& box,
                 bool streaming) const {
  Dimensions outer = merged(box);
  const Plane plane = take_plane(outer);
  const int64_t row_bytes = plane.columns * size_;
  streaming &=
      plane.to_column == 1 && plane.from_column == 1 && row_bytes >= shortest_streamed_bytes;
  SmallVector<int64_t, 8> counters;
  counters.resize(outer.size());
  for (;;) {
    if (streaming) {
      for (int64_t row = 0; row < plane.rows; ++row) {
        stream_(to + row * plane.to_row * size_, from + row * plane.from_row * size_, row_bytes);
      }
    } else {
      copy(to, from, plane);
    }
    size_t axis = outer.size();
    for (; axis > 0 && ++counters[axis - 1] == outer[axis - 1].extent; --axis) {
      const Dimension& done = outer[axis - 1];
      counters[axis - 1] = 0;
      to -= (done.extent - 1) * done.to * size_;
      from -= (done.extent - 1) * done.from * size_;
    }
    if (axis == 0) return;
    to += outer[axis - 1].to * size_;
    from += outer[axis - 1].from * size_;
  }
}

}  // namespace strida::detail::cpu
