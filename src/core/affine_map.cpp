#include "core/affine_map.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace strida::detail {
namespace {

void add_range(AffineMap& map, size_t axis, int64_t length, const Index& range) {
  if (range.step() == 0) fail<IndexError>("index", "the step of a range cannot be 0");
  const int64_t step = std::clamp(range.step(), -max_elements, max_elements);
  const int64_t first = step > 0 ? 0 : -1;
  const int64_t last = first + length;
  const auto clip = [&](std::optional<int64_t> bound, int64_t open) {
    return bound ? std::clamp(*bound < 0 ? *bound + length : *bound, first, last) : open;
  };
  const int64_t start = clip(range.start(), step > 0 ? first : last);
  const int64_t stop = clip(range.stop(), step > 0 ? last : first);
  const int64_t distance = std::max<int64_t>(step > 0 ? stop - start : start - stop, 0);
  const int64_t count = ceil_div(distance, std::abs(step));
  map.starts[axis] = count > 0 ? start : 0;
  map.add_axis(count, axis, count > 1 ? step : 1);
}

void add_index(AffineMap& map, size_t axis, int64_t length, const Index& index) {
  if (index.kind() == Index::Kind::Integer) {
    map.starts[axis] = normalize_index("index", index.start().value_or(0), axis, length);
  } else {
    add_range(map, axis, length, index);
  }
}

}  // namespace

Layout apply(const AffineMap& map, const Layout& source) {
  Strides strides = filled(map.shape.size(), 0);
  for (const auto& link : map.links) {
    strides[link.result_axis] += link.step * source.strides()[link.source_axis];
  }
  int64_t offset = source.offset();
  const int64_t* stride = source.strides().data();
  for (const int64_t start : map.starts) offset += start * *stride++;
  return {map.shape, std::move(strides), offset};
}

AffineMap index_map(const Shape& source, std::span<const Index> indices) {
  size_t consumed = 0;
  size_t ellipses = 0;
  for (const Index& index : indices) {
    ellipses += index.kind() == Index::Kind::Ellipsis ? 1 : 0;
    consumed += index.kind() == Index::Kind::Integer || index.kind() == Index::Kind::Range ? 1 : 0;
  }
  if (ellipses > 1) fail<IndexError>("index", "there can be only one ellipsis");
  if (consumed > source.size()) {
    fail<IndexError>("index", consumed, " indices are too many for shape ", source);
  }
  AffineMap map(source);
  size_t axis = 0;
  for (const Index& index : indices) {
    if (index.kind() == Index::Kind::NewAxis) {
      map.add_axis(1);
    } else if (index.kind() == Index::Kind::Ellipsis) {
      for (size_t i = consumed; i < source.size(); ++i, ++axis) map.add_axis(source[axis], axis);
    } else {
      add_index(map, axis, source[axis], index);
      ++axis;
    }
  }
  for (; axis < source.size(); ++axis) map.add_axis(source[axis], axis);
  checked_size("index", map.shape);
  return map;
}

AffineMap slice_map(const Shape& source, int64_t axis, const Index& index) {
  SmallVector<Index, 6> indices;
  for (size_t i = normalize_axis("slice", axis, source.size()); i > 0; --i) {
    indices.push_back(all_of_axis);
  }
  indices.push_back(index);
  return index_map(source, {indices.data(), indices.size()});
}

AffineMap permute_map(const char* operation, const Shape& source, const Axes& axes) {
  if (axes.size() != source.size()) {
    fail<ShapeError>(operation, "axes ", axes, " are not a permutation for shape ", source);
  }
  normalize_axes(operation, axes, source.size());
  AffineMap map(source);
  for (const int64_t given : axes) {
    const size_t axis = normalize_axis(operation, given, source.size());
    map.add_axis(source[axis], axis);
  }
  return map;
}

AffineMap flip_map(const Shape& source, const AxisSet& axes) {
  const AxisMask flipped = normalize_axes("flip", axes, source.size());
  AffineMap map(source);
  for (size_t axis = 0; axis < source.size(); ++axis) {
    add_range(map, axis, source[axis], range(none, none, contains(flipped, axis) ? -1 : 1));
  }
  return map;
}

AffineMap broadcast_map(const char* operation, const Shape& source, const Shape& shape) {
  checked_size(operation, shape);
  const auto refuse = [&] {
    fail<ShapeError>(operation, "shape ", source, " does not broadcast to ", shape);
  };
  if (shape.size() < source.size()) refuse();
  AffineMap map(source);
  const size_t lead = shape.size() - source.size();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (axis >= lead && source[axis - lead] == shape[axis]) {
      map.add_axis(shape[axis], axis - lead);
    } else {
      if (axis >= lead && source[axis - lead] != 1) refuse();
      map.add_axis(shape[axis]);
    }
  }
  return map;
}

AffineMap squeeze_map(const Shape& source, const AxisSet& axes) {
  const AxisMask named = normalize_axes("squeeze", axes, source.size());
  AffineMap map(source);
  for (size_t axis = 0; axis < source.size(); ++axis) {
    if (contains(named, axis) && source[axis] == 1) continue;
    if (contains(named, axis) && !axes.is_all()) {
      fail<ShapeError>("squeeze", "axis ", axis, " of shape ", source, " does not have length 1");
    }
    map.add_axis(source[axis], axis);
  }
  return map;
}

AffineMap expand_map(const char* operation, const Shape& source, const AxisSet& axes) {
  const size_t rank = source.size() + axes.axes().size();
  const AxisMask added = normalize_axes(operation, axes.axes(), rank);
  AffineMap map(source);
  for (size_t axis = 0, next = 0; axis < rank; ++axis) {
    if (contains(added, axis)) {
      map.add_axis(1);
    } else {
      map.add_axis(source[next], next);
      ++next;
    }
  }
  return map;
}

AffineMap diagonal_map(const char* operation, const Shape& source, int64_t offset, int64_t axis1,
                       int64_t axis2) {
  const size_t rows = normalize_axis(operation, axis1, source.size());
  const size_t columns = normalize_axis(operation, axis2, source.size());
  if (rows == columns) fail<ShapeError>(operation, "both axes are axis ", rows);
  AffineMap map(source);
  for (size_t axis = 0; axis < source.size(); ++axis) {
    if (axis != rows && axis != columns) map.add_axis(source[axis], axis);
  }
  offset = std::clamp(offset, -source[rows], source[columns]);
  const int64_t row = std::max<int64_t>(-offset, 0);
  const int64_t column = std::max<int64_t>(offset, 0);
  const int64_t length = std::min(source[rows] - row, source[columns] - column);
  if (length > 0) {
    map.starts[rows] = row;
    map.starts[columns] = column;
  }
  map.links.push_back({map.shape.size(), rows, 1});
  map.add_axis(length, columns);
  return map;
}

AffineMap windows_map(const Shape& source, const Shape& sizes, const IntList& steps) {
  if (sizes.size() > source.size()) {
    fail<ShapeError>("windows", "sizes ", sizes, " have more axes than shape ", source);
  }
  if (!steps.empty() && steps.size() != sizes.size()) {
    fail<ShapeError>("windows", "sizes ", sizes, " and steps ", steps, " differ in length");
  }
  AffineMap map(source);
  const size_t lead = source.size() - sizes.size();
  for (size_t axis = 0; axis < lead; ++axis) map.add_axis(source[axis], axis);
  for (size_t i = 0; i < sizes.size(); ++i) {
    const int64_t step = steps.empty() ? 1 : steps[i];
    if (step < 1) fail<ShapeError>("windows", "steps ", steps, " must be at least 1");
    if (sizes[i] < 0 || sizes[i] > source[lead + i]) {
      fail<ShapeError>("windows", "a window of ", sizes, " does not fit in shape ", source);
    }
    const int64_t count = (source[lead + i] - sizes[i]) / step + 1;
    map.add_axis(count, lead + i, count > 1 ? step : 1);
  }
  for (size_t i = 0; i < sizes.size(); ++i) map.add_axis(sizes[i], lead + i);
  checked_size("windows", map.shape);
  return map;
}

}  // namespace strida::detail
