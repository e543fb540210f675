#pragma once

#include <cstdint>
#include <iosfwd>

#include <strida/shape.hpp>

namespace strida {

/// Which end of the shape varies fastest in memory: the last axis, or the first.
enum class Order { RowMajor, ColMajor };

/// Where each element lies: `offset + sum(index[i] * strides[i])`, in elements.
class Layout {
 public:
  /// A dense layout. Throws `ShapeError` for a negative length, too many axes or too many elements.
  Layout(Shape shape, Order order = Order::RowMajor);
  /// Any strides. Throws `ShapeError` as above, or where an offset would not fit in 64 bits.
  Layout(Shape shape, Strides strides, std::int64_t offset = 0);

  const Shape& shape() const { return shape_; }
  const Strides& strides() const { return strides_; }
  std::int64_t offset() const { return offset_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  /// The number of elements.
  std::int64_t size() const { return size_; }
  /// The number of elements from the lowest address to the highest, both included; 0 if empty.
  std::int64_t extent() const;

  /// The offset of one element. Negative indices count from the end. Throws `IndexError`.
  std::int64_t offset_of(const IntList& indices) const;
  /// The indices of the element at a position in row-major order. Throws `IndexError`.
  IntList indices_of(std::int64_t linear) const;
  /// Whether the elements are dense in that order. Axes of length 1 may have any stride.
  bool is_contiguous(Order order = Order::RowMajor) const;

  friend bool operator==(const Layout& a, const Layout& b) = default;

 private:
  Shape shape_;
  Strides strides_;
  std::int64_t offset_ = 0;
  std::int64_t size_ = 0;
};

std::ostream& operator<<(std::ostream& out, const Layout& layout);

}  // namespace strida
