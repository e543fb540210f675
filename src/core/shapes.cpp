#include "core/shapes.hpp"

#include <algorithm>
#include <ostream>

#include "core/text.hpp"

namespace strida {

IntList::IntList(std::initializer_list<detail::AnyInteger> values) {
  for (const auto item : values) push_back(item.value);
}

std::string to_string(const IntList& list) {
  std::string out = "(";
  for (std::size_t i = 0; i < list.size(); ++i) out += detail::text(i > 0 ? ", " : "", list[i]);
  return out + (list.size() == 1 ? ",)" : ")");
}

std::ostream& operator<<(std::ostream& out, const IntList& list) { return out << to_string(list); }

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  return detail::broadcast("broadcast_shapes", a, b);
}

namespace detail {

void refuse_position(const IntList& list, int64_t position) {
  fail<IndexError>("index", "position ", position, " is out of range for ", list);
}

int64_t checked_size(const char* operation, const Shape& shape) {
  if (shape.size() > max_rank) {
    fail<ShapeError>(operation, shape.size(), " axes are more than the limit of ", max_rank);
  }
  int64_t size = 1;  // Of the lengths other than 0, whose product must fit too, for the strides.
  bool empty = false;
  for (const int64_t length : shape) {
    if (length < 0) fail<ShapeError>(operation, "shape ", shape, " has a negative length");
    if (length == 0) {
      empty = true;
    } else if (__builtin_mul_overflow(size, length, &size) || size > max_elements) {
      fail<ShapeError>(operation, "shape ", shape, " is too large: the limit is 2^58 elements");
    }
  }
  return empty ? 0 : size;
}

int64_t checked_length(const char* operation, int64_t base, int64_t count, int64_t step) {
  const Int128 length = base + Int128{count} * step;
  if (length > max_elements) {
    fail<ShapeError>(operation, "the result is too large: the limit is 2^58 elements");
  }
  return static_cast<int64_t>(length);
}

void check_rank(const char* operation, const Shape& shape, int rank) {
  if (std::ssize(shape) == rank) return;
  fail<ShapeError>(operation, "shape ", shape, " has rank ", shape.size(), ", not ", rank);
}

Shape broadcast(const char* operation, const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  const size_t lead = result.size() - shorter.size();
  for (size_t i = 0; i < shorter.size(); ++i) {
    int64_t& length = result[lead + i];
    if (length == 1) {
      length = shorter[i];
    } else if (shorter[i] != 1 && shorter[i] != length) {
      fail<ShapeError>(operation, "shapes ", a, " and ", b, " do not broadcast");
    }
  }
  checked_size(operation, result);
  return result;
}

size_t normalize_axis(const char* operation, int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) {
    fail<AxisError>(operation, "axis ", axis, " is out of range for rank ", rank);
  }
  return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

AxisMask normalize_axes(const char* operation, const AxisSet& axes, size_t rank) {
  if (rank > max_rank) {
    fail<ShapeError>(operation, rank, " axes are more than the limit of ", max_rank);
  }
  if (axes.is_all()) return axis_bit(rank) - 1;
  AxisMask mask = 0;
  for (const int64_t given : axes.axes()) {
    const size_t axis = normalize_axis(operation, given, rank);
    if (contains(mask, axis)) {
      fail<ShapeError>(operation, "axis ", axis, " is repeated in ", axes.axes());
    }
    mask |= axis_bit(axis);
  }
  return mask;
}

Axes reversed_axes(size_t rank) {
  Axes axes;
  for (size_t axis = rank; axis-- > 0;) axes.push_back(static_cast<int64_t>(axis));
  return axes;
}

Axes swapped_axes(const char* operation, size_t rank, int64_t first, int64_t second) {
  Axes axes;
  for (size_t axis = 0; axis < rank; ++axis) axes.push_back(static_cast<int64_t>(axis));
  std::swap(axes[normalize_axis(operation, first, rank)],
            axes[normalize_axis(operation, second, rank)]);
  return axes;
}

int64_t normalize_index(const char* operation, int64_t index, size_t axis, int64_t length) {
  if (index < -length || index >= length) {
    fail<IndexError>(operation, "index ", index, " is out of range for axis ", axis, " of length ",
                     length);
  }
  return index < 0 ? index + length : index;
}

Shape resolve_reshape(const Shape& from, Shape to) {
  const Shape given = to;
  const int64_t size = product(from);
  if (std::count(to.begin(), to.end(), -1) > 1) {
    fail<ShapeError>("reshape", "shape ", given, " has more than one length of -1");
  }
  int64_t* unknown = std::find(to.begin(), to.end(), -1);
  if (unknown != to.end()) {
    *unknown = 1;
    const int64_t known = checked_size("reshape", to);
    if (known == 0) fail<ShapeError>("reshape", "the -1 in shape ", given, " could be any length");
    *unknown = size / known;
  }
  if (checked_size("reshape", to) != size) {
    fail<ShapeError>("reshape", "shape ", from, " has ", size, " elements, which do not fit shape ",
                     given);
  }
  return to;
}

}  // namespace detail
}  // namespace strida
