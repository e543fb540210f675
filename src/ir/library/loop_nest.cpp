#include "ir/library/loop_nest.hpp"

#include "ir/coalesce.hpp"

namespace strida::detail {

void LoopNest::merge() {
  LoopNest merged{{}, std::vector<Strides>(strides.size())};
  for (const MergedAxis axis : coalesce(
           extents.size(), [&](size_t i) { return extents[i]; }, strides.size(),
           [&](size_t operand, size_t i) { return strides[operand][i]; })) {
    merged.extents.push_back(axis.extent);
    for (size_t i = 0; i < strides.size(); ++i)
      merged.strides[i].push_back(strides[i][axis.innermost]);
  }
  *this = std::move(merged);
}

int64_t LoopNest::offset(size_t operand, int64_t position) const {
  int64_t total = 0;
  for (size_t axis = extents.size(); position != 0 && axis-- > 0; position /= extents[axis])
    total += position % extents[axis] * strides[operand][axis];
  return total;
}

}  // namespace strida::detail
