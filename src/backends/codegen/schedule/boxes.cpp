#include "backends/codegen/schedule/boxes.hpp"

#include <algorithm>
#include <cmath>

#include "backends/codegen/schedule/schedules.hpp"

namespace strida::detail::codegen {
namespace {

/// Lengthens a box until it has pieces of about so many elements in an order.
void widen(Shape& box, const Shape& extents, const std::vector<size_t>& order, int64_t piece) {
  for (const size_t axis : order) {
    const int64_t length = extents[axis];
    // An axis a little longer than is wanted is taken whole, so that no box is nearly empty.
    const int64_t side =
        2 * length <= 3 * piece ? length : ceil_div(length, ceil_div(length, piece));
    box[axis] = std::max(box[axis], side);
    if (box[axis] < length || length >= piece) return;
    piece = ceil_div(piece, length);
  }
}

}  // namespace

Lay::Lay(const Analysis& analysis, const Kernel& kernel, const Access& access)
    : axes(axes_between(0, kernel.rank())), element_bytes(size_of(kernel.dtype_of(access))) {
  std::ranges::stable_sort(axes, {}, [&](size_t axis) {
    const double stride = std::abs(analysis.stride(access, axis));
    return stride == 0 ? INFINITY : stride;
  });
  const AffineExpr& offset = kernel.offset_of(access);
  const auto is_ragged = [&](size_t axis) {
    return offset.axes[axis] * element_bytes % sector_bytes != 0;
  };
  is_misaligned = (kernel.buffers[access.buffer].misalignment + offset.constant * element_bytes) %
                      sector_bytes !=
                  0;
  splits_sectors = is_misaligned || std::any_of(axes.begin() + 1, axes.end(), is_ragged);
}

int64_t common_piece(const Shape& extents, const std::vector<size_t>& a,
                     const std::vector<size_t>& b) {
  int64_t piece = 1;
  for (size_t i = 0; i < a.size() && a[i] == b[i]; ++i) piece *= extents[a[i]];
  return piece;
}

Shape grow_box(Shape box, const Shape& extents, std::span<const Lay> lays, int64_t most_points) {
  for (int64_t bytes = 8; bytes <= 16 * most_points; bytes += bytes / 4) {
    for (const Lay& lay : lays) {
      Shape wider = box;
      // Each sector that a piece ends in is moved twice, and for a store also read.
      const int weight = lay.splits_sectors && &lay == lays.data() ? 6 : 1;
      widen(wider, extents, lay.axes, std::max<int64_t>(weight * bytes / lay.element_bytes, 1));
      if (product(wider) <= most_points) box = wider;
    }
  }
  return box;
}

Shape box_counts(const Shape& extents, const Shape& box, size_t axes) {
  Shape counts;
  for (size_t axis = 0; axis < axes; ++axis) counts.push_back(ceil_div(extents[axis], box[axis]));
  return counts;
}

void locate_box(Writer& out, const Shape& counts, const Shape& box) {
  out.line("ix rest = BLOCK, above;");
  for (size_t axis = counts.size(); axis-- > 0;) {
    if (counts[axis] == 1) {
      out.line("const ix first", axis, " = 0;");
      continue;
    }
    const std::string count = out.index(text("boxes", axis), counts[axis]);
    out.line("above = ", out.quotient("rest", count, counts[axis]), ";");
    out.line("const ix first", axis, " = (rest - above * ", count, ") * ", box[axis], ";");
    out.line("rest = above;");
  }
}

LaneCode points_of_box(ScalarCode& code, const Shape& box, const std::vector<size_t>& order,
                       int threads, const std::vector<IntList>& steps) {
  // The threads form a smaller box, and `u` counts the places of that one in the whole.
  Shape spread = box;
  Shape places = box;
  for (int64_t left = threads; const size_t axis : order) {
    places[axis] = ceil_div(box[axis], left);
    spread[axis] = ceil_div(box[axis], places[axis]);
    left = places[axis] == 1 ? left / spread[axis] : 1;
  }
  return {code, {.count = static_cast<int>(product(places))}, [=, &code] {
            Writer& out = code.out;
            out.line("bool in_box = ",
                     product(spread) == threads ? "true" : text("THREAD < ", product(spread)),
                     ", in_range = true;");
            for (size_t i = 0; i < steps.size(); ++i) out.line("u32 spot", i, " = 0;");
            int64_t faster_threads = 1;
            int64_t faster_places = 1;
            for (const size_t axis : order) {
              const std::string within = text("within", axis);
              out.line("const u32 ", within, " = THREAD / ", faster_threads, " % ", spread[axis],
                       " + u / ", faster_places, " % ", places[axis], " * ", spread[axis], ";");
              out.line("const ix a", axis, " = first", axis, " + ", within, ";");
              for (size_t i = 0; i < steps.size(); ++i)
                out.line("spot", i, " += ", within, " * ", steps[i][axis], ";");
              if (box[axis] % spread[axis] != 0)
                out.line("in_box &= ", within, " < ", box[axis], ";");
              if (code.kernel.extents[axis] % box[axis] != 0)
                out.line("in_range &= a", axis, " < ", out.extent(axis, code.kernel.extents), ";");
              faster_threads *= spread[axis];
              faster_places *= places[axis];
            }
            out.line("const bool live = in_box & in_range;");
          }};
}

}  // namespace strida::detail::codegen
