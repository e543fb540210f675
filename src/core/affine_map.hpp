// The index maps that strides can express. Tensor views and the functions on Expr both come from
// here, so they check and mean the same.
#pragma once

#include <span>

#include <strida/index.hpp>
#include <strida/layout.hpp>

#include "core/shapes.hpp"

namespace strida::detail {

/// Takes an index into the result to an index into the source.
struct AffineMap {
  /// One step along an axis of the result is `step` steps along an axis of the source.
  struct Link {
    size_t result_axis;
    size_t source_axis;
    int64_t step;
  };

  explicit AffineMap(const Shape& source) : starts(filled(source.size(), 0)) {}

  /// Appends an axis to the result, along which the source does not move.
  void add_axis(int64_t length) { shape.push_back(length); }
  /// Appends an axis to the result that walks an axis of the source.
  void add_axis(int64_t length, size_t source_axis, int64_t step = 1) {
    links.push_back({shape.size(), source_axis, step});
    shape.push_back(length);
  }

  Shape shape;
  IntList starts;  ///< The source index of the result's first element.
  SmallVector<Link, 6> links;
};

/// The layout of the mapped elements.
Layout apply(const AffineMap& map, const Layout& source);

// Each of these throws `ShapeError` or `IndexError` where the arguments do not fit the source.
AffineMap index_map(const Shape& source, std::span<const Index> indices);
AffineMap slice_map(const Shape& source, int64_t axis, const Index& index);
AffineMap permute_map(const char* operation, const Shape& source, const Axes& axes);
AffineMap flip_map(const Shape& source, const AxisSet& axes);
AffineMap broadcast_map(const char* operation, const Shape& source, const Shape& shape);
AffineMap squeeze_map(const Shape& source, const AxisSet& axes);
AffineMap expand_map(const char* operation, const Shape& source, const AxisSet& axes);
AffineMap diagonal_map(const char* operation, const Shape& source, int64_t offset, int64_t axis1,
                       int64_t axis2);
AffineMap windows_map(const Shape& source, const Shape& sizes, const IntList& steps);

}  // namespace strida::detail
