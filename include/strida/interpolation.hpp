// Functions that are known by their samples: values between those, slopes and areas. Integers
// become floating as in `sqrt`. Each fuses, and throws `ShapeError` for operands that do not fit.
#pragma once

#include <cstdint>

#include <strida/elementwise.hpp>
#include <strida/expr.hpp>
#include <strida/manipulation.hpp>

namespace strida {

enum class Interpolation {
  Nearest,  ///< It keeps the dtype. Halfway between two, it takes the later.
  Linear,
  Cubic,  ///< Catmull and Rom's, from four samples on each axis. It is exact for a parabola.
};

struct SampleOptions {
  Interpolation interpolation = Interpolation::Linear;
  PadMode mode = PadMode::Edge;  ///< How the image goes on past its ends.
  Scalar value = 0;              ///< For `PadMode::Constant`.
};

struct ResizeOptions {
  Interpolation interpolation = Interpolation::Linear;
  /// Keeps the centres of the corner pixels in place, and not the image's outer edges.
  bool align_corners = false;
  /// Where it shrinks, widens the filter so that every pixel counts.
  bool antialias = false;
};

namespace functions {

/// The straight lines through the points (`xp`, `fp`), at `x`. Both are 1-D, and `xp` ascends. Past
/// its ends the value is `left` or `right`, by default the nearest.
Expr interp(const Expr& x, const Expr& xp, const Expr& fp, const detail::Limit& left = none,
            const detail::Limit& right = none);

/// An image's values at points, given a coordinate for each of its last axes: `sample(image, {y,
/// x})`. Pixel `i` is at `i`. The coordinates broadcast, and their shape takes the place of those
/// axes.
Expr sample(const Expr& image, const detail::ExprList& coordinates,
            const SampleOptions& options = {});
/// The image with these lengths on its last axes.
Expr resize(const Expr& image, const Shape& lengths, const ResizeOptions& options = {});

// A spacing is the distance between neighbours if it is 0-d, and else each one's coordinate.

/// The slope along an axis, to second order; at the two ends, to `edge_order`, which is 1 or 2.
Expr gradient(const Expr& y, const Expr& spacing = 1, std::int64_t axis = -1, int edge_order = 1);
/// The integral along an axis, by trapezoids. Coordinates are 1-D, or have the rank of `y`.
Expr trapezoid(const Expr& y, const Expr& spacing = 1, std::int64_t axis = -1);

/// A polynomial at `x`, by Horner's rule, in the promoted dtype. Its coefficients lie along their
/// first axis, from the highest power down.
Expr polyval(const Expr& coefficients, const Expr& x);

}  // namespace functions
}  // namespace strida
