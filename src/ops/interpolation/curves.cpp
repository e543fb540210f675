// Functions of one variable, from their samples or their coefficients.
#include <strida/indexing.hpp>
#include <strida/interpolation.hpp>
#include <strida/sorting.hpp>

#include "core/text.hpp"
#include "ops/reduce/reduced_axes.hpp"

namespace strida {

using namespace detail;

namespace {

/// The distances between neighbours along an axis of `y`, which broadcast against its differences.
Expr steps_along(const char* operation, const Expr& y, const Expr& spacing, size_t axis) {
  require_real(operation, spacing);
  if (spacing.rank() == 0) return spacing;
  const int64_t length = y.shape()[axis];
  if (spacing.shape() != Shape{length} &&
      (spacing.rank() != y.rank() || spacing.shape()[axis] != length)) {
    fail<ShapeError>(operation, "coordinates of shape ", spacing.shape(), " do not match axis ",
                     axis, " of shape ", y.shape());
  }
  const Expr laid = spacing.rank() == y.rank()
                        ? spacing
                        : reshape(spacing, spliced(filled(y.rank(), 1), axis, {length}));
  return diff(as_inexact(operation, laid), static_cast<int64_t>(axis));
}

}  // namespace

namespace functions {

Expr interp(const Expr& x, const Expr& xp, const Expr& fp, const Limit& left, const Limit& right) {
  if (xp.rank() != 1 || xp.shape() != fp.shape() || xp.size() == 0) {
    fail<ShapeError>("interp", "shapes ", xp.shape(), " and ", fp.shape(),
                     " are not those of one or more points");
  }
  require_real("interp", x);
  require_real("interp", xp);
  const Expr knots = as_inexact("interp", xp);
  const Expr values = as_inexact("interp", fp);
  const Expr first = searchsorted(knots(range(1, none)), x, SearchSide::Right);
  const Expr next = minimum(first + 1, xp.size() - 1);
  const Expr start = take(knots, first);
  const Expr low = take(values, first);
  const Expr high = take(values, next);
  const Expr on_line = (high - low) / (take(knots, next) - start) * (x - start) + low;
  const Expr inside = where(((x == start) | (low == high)) & !isnan(x), low, on_line);
  return where(x < knots(0), left.value.value_or(values(0)),
               where(x > knots(-1), right.value.value_or(values(-1)), inside));
}

Expr gradient(const Expr& y, const Expr& spacing, int64_t axis, int edge_order) {
  const size_t along = normalize_axis("gradient", axis, y.rank());
  if (edge_order != 1 && edge_order != 2)
    fail<Error>("gradient", "the edge order is ", edge_order, ", not 1 or 2");
  if (y.shape()[along] <= edge_order) {
    fail<ShapeError>("gradient", "axis ", axis, " of shape ", y.shape(),
                     " is too short for the edge order ", edge_order);
  }
  const Expr values = as_inexact("gradient", y);
  const Expr steps = steps_along("gradient", y, spacing, along);
  const auto part = [&](const Expr& x, Bound first, Bound end) {
    return x.rank() == 0 ? x : slice(x, axis, range(first, end));
  };
  const Expr slopes = diff(values, axis) / steps;
  // The slope of the parabola through three points, at the middle one and at an end.
  const Expr before = part(steps, 0, -1);
  const Expr after = part(steps, 1, none);
  const Expr middle =
      spacing.rank() == 0
          ? (part(values, 2, none) - part(values, 0, -2)) / steps * 0.5
          : (part(slopes, 0, -1) * after + part(slopes, 1, none) * before) / (before + after);
  const auto at_end = [&](Bound first, Bound end) {
    const Expr slope = part(slopes, first, end);
    return edge_order == 1 ? slope : slope * 2 - part(middle, first, end);
  };
  return concat({at_end(0, 1), middle, at_end(-1, none)}, axis);
}

Expr trapezoid(const Expr& y, const Expr& spacing, int64_t axis) {
  const size_t along = normalize_axis("trapezoid", axis, y.rank());
  const Expr values = as_inexact("trapezoid", y);
  const Expr sides = slice(values, axis, range(1, none)) + slice(values, axis, range(0, -1));
  return sum(sides * steps_along("trapezoid", y, spacing, along), axis) * 0.5;
}

Expr polyval(const Expr& coefficients, const Expr& x) {
  if (coefficients.rank() == 0) fail<ShapeError>("polyval", "the coefficients have no axis");
  const auto [terms, at] = promoted("polyval", coefficients, x);
  const Shape shape = broadcast("polyval", spliced(terms.shape(), 0, {}), at.shape());
  if (terms.shape()[0] == 0) return zeros_beside("polyval", terms, at, shape, at.dtype());
  Expr value = terms(0);
  for (int64_t i = 1; i < terms.shape()[0]; ++i) value = value * at + terms(i);
  return broadcast_to(value, shape);
}

}  // namespace functions
}  // namespace strida
