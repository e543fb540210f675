#include "ir/library/scattering.hpp"

#include <algorithm>
#include <numeric>

namespace strida::detail {
namespace {

void merge_to_some_axes(LoopNest& nest) {
  nest.merge();
  if (nest.extents.empty()) nest = {{1}, std::vector<Strides>(nest.strides.size(), {0})};
}

}  // namespace

Scattering::Scattering(const LibraryCall& call)
    : axes(unpack<ScatteredAxes>(call.attributes)),
      adds(call.op == &scatter_add_op),
      dtype(adds ? real_type(call.result().dtype) : call.result().dtype),
      nest{{}, std::vector<Strides>(Place + 1)},
      named{{}, std::vector<Strides>(1)} {
  const int parts = size_of(call.result().dtype) / size_of(dtype);
  const Layout& result = call.result().layout;
  const Layout& indices = call.operands[0].layout;
  const Strides& values = call.operands[1].layout.strides();
  const size_t scattered = axes.first;

  Strides target;  // Over the operands' axes.
  for (size_t axis = 0; axis < result.shape().size(); ++axis) {
    const int64_t stride = wrapping_product(result.strides()[axis], parts);
    if (axis <= scattered || axis >= scattered + axes.count) target.push_back(stride);
    if (axis < scattered || axis >= scattered + axes.count) continue;
    named.extents.push_back(result.shape()[axis]);
    named.strides[0].push_back(stride);
  }
  merge_to_some_axes(named);
  target[scattered] = named.strides[0].back();
  places = length = product(named.extents);
  may_differ =
      !axes.has_distinct_indices && indices.shape()[scattered] > 1 && values[scattered] != 0;

  std::vector<size_t> order(target.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t axis) { return std::abs(target[axis]); });
  Strides place = filled(target.size(), 0);
  for (const size_t axis : order) {
    if (axis == scattered || indices.strides()[axis] == 0) continue;
    place[axis] = places;
    places *= indices.shape()[axis];
  }

  const auto add_axis = [&](int64_t extent, std::array<int64_t, Place + 1> strides) {
    nest.extents.push_back(extent);
    for (size_t i = 0; i < strides.size(); ++i) nest.strides[i].push_back(strides[i]);
  };
  std::ranges::reverse(order);
  for (const size_t axis : order) {
    add_axis(indices.shape()[axis],
             {indices.strides()[axis], wrapping_product(values[axis], parts),
              axis == scattered ? 0 : target[axis], axis == scattered ? 1 : 0, place[axis]});
  }
  add_axis(parts, {0, 1, 1, 0, 0});
  merge_to_some_axes(nest);
}

}  // namespace strida::detail
