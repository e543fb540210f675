#include "core/layouts.hpp"

#include <algorithm>
#include <ostream>
#include <utility>

#include "core/shapes.hpp"
#include "core/text.hpp"

namespace strida {

using namespace detail;

Layout::Layout(Shape shape, Order order)
    : shape_(std::move(shape)), size_(checked_size("Layout", shape_)) {
  const size_t rank = shape_.size();
  strides_.resize(rank);
  int64_t stride = 1;
  for (size_t i = 0; i < rank; ++i) {
    const size_t axis = order == Order::RowMajor ? rank - 1 - i : i;
    strides_[axis] = stride;
    stride *= std::max<int64_t>(shape_[axis], 1);
  }
}

Layout::Layout(Shape shape, Strides strides, int64_t offset)
    : shape_(std::move(shape)),
      strides_(std::move(strides)),
      offset_(offset),
      size_(checked_size("Layout", shape_)) {
  if (strides_.size() != shape_.size()) {
    fail<ShapeError>("Layout", "shape ", shape_, " and strides ", strides_, " differ in rank");
  }
  const auto magnitude = [](int64_t value) { return value < 0 ? -Int128{value} : Int128{value}; };
  Int128 farthest = magnitude(offset_);
  const int64_t* stride = strides_.data();
  for (const int64_t length : shape_)
    farthest += magnitude(*stride++) * std::max<int64_t>(length - 1, 1);
  if (farthest > Int128{max_elements} * 3 / 2) {
    fail<ShapeError>("Layout", "shape ", shape_, ", strides ", strides_, " and offset ", offset_,
                     " reach too far to address");
  }
}

int64_t Layout::extent() const {
  if (size_ == 0) return 0;
  const Interval offsets = reach(*this);
  return offsets.high - offsets.low + 1;
}

int64_t Layout::offset_of(const IntList& indices) const {
  if (indices.size() != shape_.size()) {
    fail<IndexError>("offset_of", "indices ", indices, " do not match shape ", shape_);
  }
  int64_t result = offset_;
  for (size_t i = 0; i < indices.size(); ++i) {
    result += normalize_index("offset_of", indices[i], i, shape_[i]) * strides_[i];
  }
  return result;
}

IntList Layout::indices_of(int64_t linear) const {
  if (linear < 0 || linear >= size_) {
    fail<IndexError>("indices_of", "position ", linear, " is out of range for shape ", shape_);
  }
  IntList indices = shape_;
  for (size_t i = shape_.size(); i-- > 0; linear /= shape_[i]) indices[i] = linear % shape_[i];
  return indices;
}

bool Layout::is_contiguous(Order order) const {
  if (size_ == 0) return true;
  const size_t rank = shape_.size();
  int64_t stride = 1;
  for (size_t i = 0; i < rank; ++i) {
    const size_t axis = order == Order::RowMajor ? rank - 1 - i : i;
    if (shape_[axis] != 1 && strides_[axis] != stride) return false;
    stride *= shape_[axis];
  }
  return true;
}

std::ostream& operator<<(std::ostream& out, const Layout& layout) {
  return out << text("Layout(", layout.shape(), ", ", layout.strides(), ", ", layout.offset(), ")");
}

namespace detail {

Interval reach(const Layout& layout) {
  Interval offsets;
  const int64_t* stride = layout.strides().data();
  for (const int64_t length : layout.shape()) {
    const int64_t span = (length - 1) * *stride++;
    (span < 0 ? offsets.low : offsets.high) += span;
  }
  return offsets;
}

std::optional<Layout> reshaped(const Layout& layout, const Shape& shape) {
  if (layout.is_contiguous()) return Layout(shape, Layout(shape).strides(), layout.offset());
  // From the last axis back, deal the new axes out of runs of evenly spaced elements.
  Strides strides = filled(shape.size(), 1);
  size_t old_axis = layout.shape().size();
  int64_t run = 1;
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    while (run % shape[axis] != 0) {
      const int64_t length = layout.shape()[--old_axis];
      if (length == 1) continue;
      if (run == 1) {
        stride = layout.strides()[old_axis];
      } else if (layout.strides()[old_axis] != stride * run) {
        return std::nullopt;
      }
      run *= length;
    }
    strides[axis] = stride;
    stride *= shape[axis];
    run /= shape[axis];
  }
  return Layout(shape, strides, layout.offset());
}

Order order_of(const Layout& layout) {
  const bool by_column = layout.is_contiguous(Order::ColMajor) && !layout.is_contiguous();
  return by_column ? Order::ColMajor : Order::RowMajor;
}

}  // namespace detail
}  // namespace strida
