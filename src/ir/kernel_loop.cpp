#include "ir/kernel_loop.hpp"

#include <algorithm>

namespace strida::detail {

ByTile::Box hull(const ByTile::Box& a, const ByTile::Box& b) {
  if (a.is_empty() || b.is_empty()) return a.is_empty() ? b : a;
  ByTile::Box both = a;
  for (size_t axis = 0; axis < a.low.size(); ++axis) {
    both.low[axis] = std::min(a.low[axis], b.low[axis]);
    both.high[axis] = std::max(a.high[axis], b.high[axis]);
  }
  return both;
}

ByTile::Box meet(const ByTile::Box& a, const ByTile::Box& b) {
  if (a.is_empty() || b.is_empty()) return {};
  ByTile::Box both = a;
  for (size_t axis = 0; axis < a.low.size(); ++axis) {
    both.low[axis] = std::max(a.low[axis], b.low[axis]);
    both.high[axis] = std::min(a.high[axis], b.high[axis]);
    if (both.low[axis] >= both.high[axis]) return {};
  }
  return both;
}

Shape ByTile::Box::extents() const {
  Shape sides;
  for (size_t axis = 0; axis < low.size(); ++axis) sides.push_back(high[axis] - low[axis]);
  return sides;
}

ByTile::Box ByTile::Box::moved(const IntList& by) const {
  Box box = *this;
  for (size_t axis = 0; axis < low.size(); ++axis) {
    box.low[axis] += by[axis];
    box.high[axis] += by[axis];
  }
  return box;
}

ByTile::Box ByTile::bounds() const {
  Box all;
  for (const Stage& stage : stages) all = hull(all, stage.box);
  return all;
}

}  // namespace strida::detail
