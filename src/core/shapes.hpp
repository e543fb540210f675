// Checking shapes and axes.
#pragma once

#include <cstdint>

#include <strida/shape.hpp>

#include "core/arithmetic.hpp"

namespace strida::detail {

/// A set of axes, with bit `i` for axis `i`.
using AxisMask = std::uint64_t;

constexpr bool contains(AxisMask mask, size_t axis) { return ((mask >> axis) & 1U) != 0; }
constexpr AxisMask axis_bit(size_t axis) { return AxisMask{1} << axis; }

/// The most elements in a tensor, and the largest offset: any byte count then fits in 63 bits.
inline constexpr int64_t max_elements = int64_t{1} << 58;

/// The number of elements. Throws `ShapeError` for a negative length, too many axes or too many
/// elements.
int64_t checked_size(const char* operation, const Shape& shape);

/// The number of elements of a shape that has been checked.
inline int64_t product(const Shape& shape) {
  int64_t size = 1;
  for (const int64_t length : shape) size *= length;
  return size;
}

/// `base + count * step` for an axis's new length. Throws `ShapeError` where it is too large.
int64_t checked_length(const char* operation, int64_t base, int64_t count, int64_t step = 1);

/// Throws `ShapeError` unless the shape has that rank.
void check_rank(const char* operation, const Shape& shape, int rank);

inline IntList filled(size_t count, int64_t value) {
  IntList list;
  list.resize(count, value);
  return list;
}

Shape broadcast(const char* operation, const Shape& a, const Shape& b);

/// An axis in [0, rank). Throws `ShapeError`.
size_t normalize_axis(const char* operation, int64_t axis, size_t rank);
/// Throws `ShapeError` for an axis that is out of range or repeated.
AxisMask normalize_axes(const char* operation, const AxisSet& axes, size_t rank);
/// The permutations that reverse the axes, and that swap two. Throws `ShapeError`.
Axes reversed_axes(size_t rank);
Axes swapped_axes(const char* operation, size_t rank, int64_t first, int64_t second);
/// A position in [0, length). Throws `IndexError`.
int64_t normalize_index(const char* operation, int64_t index, size_t axis, int64_t length);

/// Fills in a length of -1, and checks that the two shapes have the same size.
Shape resolve_reshape(const Shape& from, Shape to);

}  // namespace strida::detail
