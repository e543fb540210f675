// The reductions that leave NaN out.
#include <cmath>

#include <strida/statistics.hpp>

#include "ops/reduce/reduced_axes.hpp"

namespace strida {

using namespace detail;

namespace {

/// The value with another in the place of NaN, once its axes are checked.
Expr nan_as(double value, const char* operation, const Expr& x, const AxisSet& axes) {
  const ReducedAxes checked(operation, x, axes);
  return is_inexact(x.dtype()) ? where(isnan(x), value, x) : x;
}

/// `fold` of the numbers, or `otherwise` where there are none.
Expr extreme_number(const char* operation, Expr (*fold)(const Expr&, const AxisSet&, KeepDims),
                    double neutral, const Scalar& otherwise, const Expr& x, const AxisSet& axes,
                    KeepDims keep) {
  require_real(operation, x);
  const Expr found = fold(nan_as(neutral, operation, x, axes), axes, keep);
  return is_floating(x.dtype()) ? where(all(isnan(x), axes, keep), otherwise, found) : found;
}

/// How many are not NaN, in a dtype that divides a sum of `x` without widening it.
Expr count_numbers(const Expr& x, const AxisSet& axes, KeepDims keep) {
  return astype(count_nonzero(!isnan(x), axes, keep), real_type(compute_type(x.dtype())));
}

Expr variance_of_numbers(const char* operation, const Expr& x, const AxisSet& axes, KeepDims keep,
                         double correction) {
  const ReducedAxes checked(operation, x, axes);
  if (!is_inexact(x.dtype())) return var(x, axes, keep, correction);
  return in_each_precision(x, [&](const Expr& own) {
    const Expr apart = where(isnan(own), 0, own - nanmean(own, axes, keepdims));
    const Expr divisor = count_numbers(own, axes, keep) - correction;
    return promote(operation,
                   sum(real(apart * conj(apart)), axes, keep) / where(divisor > 0, divisor, NAN),
                   real_type(own.dtype()));
  });
}

}  // namespace

namespace functions {

Expr nansum(const Expr& x, const AxisSet& axes, KeepDims keep) {
  return sum(nan_as(0, "nansum", x, axes), axes, keep);
}

Expr nanprod(const Expr& x, const AxisSet& axes, KeepDims keep) {
  return prod(nan_as(1, "nanprod", x, axes), axes, keep);
}

Expr nancumsum(const Expr& x, const AxisSet& axis) {
  return cumulative_sum(nan_as(0, "nancumsum", x, axis), axis);
}

Expr nancumprod(const Expr& x, const AxisSet& axis) {
  return cumulative_prod(nan_as(1, "nancumprod", x, axis), axis);
}

Expr nanmax(const Expr& x, const AxisSet& axes, KeepDims keep) {
  return extreme_number("nanmax", max, -INFINITY, NAN, x, axes, keep);
}

Expr nanmin(const Expr& x, const AxisSet& axes, KeepDims keep) {
  return extreme_number("nanmin", min, INFINITY, NAN, x, axes, keep);
}

Expr nanargmax(const Expr& x, const AxisSet& axes, KeepDims keep) {
  return extreme_number("nanargmax", argmax, -INFINITY, -1, x, axes, keep);
}

Expr nanargmin(const Expr& x, const AxisSet& axes, KeepDims keep) {
  return extreme_number("nanargmin", argmin, INFINITY, -1, x, axes, keep);
}

Expr nanmean(const Expr& x, const AxisSet& axes, KeepDims keep) {
  const ReducedAxes checked("nanmean", x, axes);
  if (!is_inexact(x.dtype())) return mean(x, axes, keep);
  return in_each_precision(x, [&](const Expr& own) {
    return promote("nanmean", nansum(own, axes, keep) / count_numbers(own, axes, keep),
                   own.dtype());
  });
}

Expr nanvar(const Expr& x, const AxisSet& axes, KeepDims keep, double correction) {
  return variance_of_numbers("nanvar", x, axes, keep, correction);
}

Expr nanstd(const Expr& x, const AxisSet& axes, KeepDims keep, double correction) {
  return sqrt(variance_of_numbers("nanstd", x, axes, keep, correction));
}

}  // namespace functions
}  // namespace strida
