// A block takes a box of points through shared memory, in one order of axes for each access. The
// sides of the box are compiled in, so that a thread's points cost it few instructions each.
#pragma once

#include <span>
#include <vector>

#include "backends/codegen/emit/lanes.hpp"

namespace strida::detail::codegen {

/// How an access lies in memory.
struct Lay {
  Lay(const Analysis& analysis, const Kernel& kernel, const Access& access);

  std::vector<size_t> axes;  ///< The fastest first.
  int element_bytes;
  bool is_misaligned;   ///< Its first element starts within a sector.
  bool splits_sectors;  ///< That, or some of its lines do.
};

/// How many points two orders of axes take alike before they part.
int64_t common_piece(const Shape& extents, const std::vector<size_t>& a,
                     const std::vector<size_t>& b);

/// Grows a box until it would have too many points, with long pieces in each access. The first
/// has longer ones if it splits sectors.
Shape grow_box(Shape box, const Shape& extents, std::span<const Lay> lays, int64_t most_points);

/// How many boxes there are along each of the first few axes.
Shape box_counts(const Shape& extents, const Shape& box, size_t axes);

/// Declares `first<axis>`, the corner of the block's box, for each axis that has a count.
void locate_box(Writer& out, const Shape& counts, const Shape& box);

/// Neighbouring threads take neighbouring points in an order. They declare a point's `spot` in
/// shared memory, for each of the sets of `steps`, as `spot<number>`; and whether it is `in_box`.
LaneCode points_of_box(ScalarCode& code, const Shape& box, const std::vector<size_t>& order,
                       int threads, const std::vector<IntList>& steps);

}  // namespace strida::detail::codegen
