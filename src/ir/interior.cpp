#include "ir/interior.hpp"

#include <algorithm>

#include "ir/analysis.hpp"
#include "ir/rebuilder.hpp"

namespace strida::detail {
namespace {

/// The values of its sum, about one of them, over which an index expression has no step or bend.
Interval piece_around(const IndexExpr& expr, int64_t sum) {
  constexpr int64_t far = INT64_MAX / 4;
  if (expr.type == IndexExpr::Type::Quotient) {
    const int64_t start = std::max<int64_t>(sum, 0) / expr.bound * expr.bound;
    return {start, start + expr.bound - 1};
  }
  if (expr.type == IndexExpr::Type::Ramp) return sum < 0 ? Interval{-far, 0} : Interval{0, far};
  return sum < 0            ? Interval{-far, -1}
         : sum < expr.bound ? Interval{0, expr.bound - 1}
                            : Interval{expr.bound, far};
}

/// Narrows a region to the piece that its middle is in. False unless the sum, which is in the
/// region's own coordinates, moves along one axis.
bool narrow(Region& region, const IndexExpr& expr) {
  const IntList& steps = expr.sum.axes;
  const auto moves = [](int64_t step) { return step != 0; };
  if (std::ranges::count_if(steps, moves) != 1) return false;
  const size_t axis = std::ranges::find_if(steps, moves) - steps.begin();
  const int64_t step = steps[axis];
  const int64_t length = region.extents[axis];
  const int64_t middle = expr.sum.constant + length / 2 * step;
  const Interval piece = piece_around(expr, middle);
  if (middle < piece.low) return false;
  const int64_t below = (middle - piece.low) / std::abs(step);
  const int64_t above = (piece.high - middle) / std::abs(step);
  const int64_t first = std::max<int64_t>(length / 2 - (step > 0 ? below : above), 0);
  region.first[axis] += first;
  region.extents[axis] = std::min(length / 2 + (step > 0 ? above : below) + 1, length) - first;
  return region.extents[axis] < length;
}

}  // namespace

Kernel restricted(const Kernel& kernel, const Region& region) {
  Rebuilder builder(kernel, region.extents);
  Rebuilder::Copy copy = builder.start_copy([&](AffineExpr& sum) {
    for (size_t axis = 0; axis < kernel.rank(); ++axis)
      sum.constant = wrapping_add_product(sum.constant, region.first[axis], sum.axes[axis]);
  });
  for (const Instruction& step : kernel.instructions) builder.add(copy, step);
  builder.add_stores(copy);
  return builder.finish();
}

std::optional<Region> interior_of(const Kernel& kernel) {
  if (kernel.has_reduced_axes() || !lookups_of(kernel).empty()) return std::nullopt;
  Region region = {filled(kernel.rank(), 0), kernel.extents};
  while (product(region.extents) >= product(kernel.extents) / 8 * 7) {
    const Kernel part = restricted(kernel, region);
    // The first has no terms, since those are never linear.
    const auto irregular = std::ranges::find_if(part.index_exprs, [](const IndexExpr& expr) {
      return expr.type != IndexExpr::Type::Linear;
    });
    if (irregular == part.index_exprs.end()) return region;
    if (!narrow(region, *irregular)) break;
  }
  return std::nullopt;
}

std::vector<Region> border_around(const Region& interior, const Shape& extents) {
  std::vector<Region> border;
  Region rest = {filled(extents.size(), 0), extents};
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    const int64_t end = interior.first[axis] + interior.extents[axis];
    for (const Interval side : {Interval{0, interior.first[axis]}, Interval{end, extents[axis]}}) {
      rest.first[axis] = side.low;
      rest.extents[axis] = side.high - side.low;
      if (side.low < side.high) border.push_back(rest);
    }
    rest.first[axis] = interior.first[axis];
    rest.extents[axis] = interior.extents[axis];
  }
  return border;
}

}  // namespace strida::detail
