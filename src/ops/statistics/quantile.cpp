// Medians and quantiles, from sorted rows.
#include <cmath>

#include <strida/indexing.hpp>
#include <strida/sorting.hpp>
#include <strida/statistics.hpp>

#include "core/text.hpp"
#include "ops/reduce/reduced_axes.hpp"

namespace strida {

using namespace detail;

namespace {

enum class Nans { Spread, Skip };

/// The elements of each result in order, along a last axis. NaN comes last.
class SortedRows {
 public:
  SortedRows(const char* operation, const Expr& x, const AxisSet& axes, KeepDims keep, Nans nans)
      : nans_(nans) {
    const ReducedAxes reduced(operation, x, axes);
    require_real(operation, x);
    Axes order, folded;
    for (int axis = 0; axis < x.rank(); ++axis) {
      const bool is_folded = contains(reduced.mask(), axis);
      (is_folded ? folded : order).push_back(axis);
      if (!is_folded || keep) shape_.push_back(reduced.kept_shape()[axis]);
    }
    for (const int64_t axis : folded) order.push_back(axis);
    const Expr rows = reshape(permute_dims(x, order), {product(shape_), reduced.count()});
    sorted_ = reduced.count() > 0
                  ? sort(rows)
                  : uniform(x, {product(shape_), 1}, cast(operation, NAN, inexact_type(x.dtype())));
    count_ = nans == Nans::Skip && is_floating(x.dtype())
                 ? count_nonzero(!isnan(rows), 1, keepdims)
                 : cast(operation, reduced.count(), DType::Int64);
  }

  /// How many elements count in each row.
  const Expr& count() const { return count_; }

  /// The elements at whole positions, one for each quantile. Those past an end take that.
  Expr at(const Expr& places) const {
    const Expr inside = maximum(minimum(astype(places, DType::Int64), count_ - 1), 0);
    return take_along_axis(sorted_, inside.rank() == 2 ? inside : reshape(inside, {1, -1}));
  }

  Expr finish(Expr values, const Shape& quantiles) const {
    if (nans_ == Nans::Spread && is_floating(sorted_.dtype()))
      values = where(isnan(slice(sorted_, 1, range(-1, none))), NAN, values);
    return reshape(values.transpose(), spliced(shape_, 0, quantiles, 0));
  }

 private:
  Nans nans_;
  Shape shape_;
  Expr sorted_;
  Expr count_;
};

Expr median_of(const char* operation, const Expr& x, const AxisSet& axes, KeepDims keep,
               Nans nans) {
  const SortedRows rows(operation, x, axes, keep, nans);
  const Expr low = as_inexact(operation, rows.at((rows.count() - 1) >> 1));
  const Expr high = as_inexact(operation, rows.at(rows.count() >> 1));
  return rows.finish(where(low == high, low, low * 0.5 + high * 0.5), {});
}

/// Where a quantile lies among `n` sorted elements, from 0. See Hyndman and Fan, "Sample quantiles
/// in statistical packages", The American Statistician 50, 1996.
Expr place_of(QuantileMethod method, const Expr& n, const Expr& q) {
  const auto plotting = [&](double alpha, double beta) {
    return n * q + (alpha + q * (1 - alpha - beta)) - 1;
  };
  const auto halfway = [](const Expr& place) { return (floor(place) + ceil(place)) * 0.5; };
  switch (method) {
    case QuantileMethod::Linear: return (n - 1) * q;
    case QuantileMethod::Midpoint: return halfway((n - 1) * q);
    case QuantileMethod::AveragedInvertedCdf: return (ceil(n * q) + floor(n * q) - 1) * 0.5;
    case QuantileMethod::InterpolatedInvertedCdf: return plotting(0, 1);
    case QuantileMethod::Hazen: return plotting(0.5, 0.5);
    case QuantileMethod::Weibull: return plotting(0, 0);
    case QuantileMethod::MedianUnbiased: return plotting(1.0 / 3, 1.0 / 3);
    case QuantileMethod::NormalUnbiased: return plotting(0.375, 0.375);
    case QuantileMethod::Lower: return floor((n - 1) * q);
    case QuantileMethod::Higher: return ceil((n - 1) * q);
    case QuantileMethod::Nearest: return round((n - 1) * q);
    case QuantileMethod::InvertedCdf: return ceil(n * q) - 1;
    default: return round(n * q) - 1;
  }
}

Scalar require_fraction(const char* operation, const Scalar& q, const Scalar& /*unused*/) {
  if (q.real() >= 0 && q.real() <= 1) return q;
  fail<Error>(operation, "q is ", to_string(q), ", which is not from 0 to 1");
}

Expr quantile_of(const char* operation, const Expr& x, const Expr& q, const AxisSet& axes,
                 KeepDims keep, QuantileMethod method, Nans nans) {
  require_real(operation, q);
  if (q.node().is_number()) derive(require_fraction, operation, q.node().number);
  const SortedRows rows(operation, x, axes, keep, nans);
  const Expr fractions = reshape(astype(q, DType::Float64), {1, q.size()});
  const Expr place = place_of(method, astype(rows.count(), DType::Float64), fractions);
  if (method >= QuantileMethod::Lower) return rows.finish(rows.at(place), q.shape());

  const Expr low = as_inexact(operation, rows.at(floor(place)));
  const Expr high = as_inexact(operation, rows.at(ceil(place)));
  const Expr between = in_each_precision(low, [&](const Expr& own) {
    const Expr other = own.dtype() == high.dtype() ? pinned(high) : twin_of(high);
    const Expr part = astype(place - floor(place), compute_type(own.dtype()));
    // From the nearer end, so that the result rises with `q`.
    const Expr value =
        where(part < 0.5, own + (other - own) * part, other - (other - own) * (1 - part));
    return where(own == other, own, promote(operation, value, own.dtype()));
  });
  return rows.finish(where((fractions >= 0) & (fractions <= 1), between, NAN), q.shape());
}

}  // namespace

namespace functions {

Expr median(const Expr& x, const AxisSet& axes, KeepDims keep) {
  return median_of("median", x, axes, keep, Nans::Spread);
}

Expr nanmedian(const Expr& x, const AxisSet& axes, KeepDims keep) {
  return median_of("nanmedian", x, axes, keep, Nans::Skip);
}

Expr quantile(const Expr& x, const Expr& q, const AxisSet& axes, KeepDims keep,
              QuantileMethod method) {
  return quantile_of("quantile", x, q, axes, keep, method, Nans::Spread);
}

Expr nanquantile(const Expr& x, const Expr& q, const AxisSet& axes, KeepDims keep,
                 QuantileMethod method) {
  return quantile_of("nanquantile", x, q, axes, keep, method, Nans::Skip);
}

}  // namespace functions
}  // namespace strida
