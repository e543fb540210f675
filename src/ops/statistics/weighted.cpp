// Weighted means, and covariances.
#include <algorithm>
#include <cmath>

#include <strida/statistics.hpp>

#include "core/text.hpp"
#include "ops/linalg/matrices.hpp"
#include "ops/reduce/reduced_axes.hpp"

namespace strida {

using namespace detail;

namespace {

/// Weights that have the shape of some axes, in their order, laid along those.
Expr along_axes(const Expr& weights, const Shape& shape, const AxisSet& axes) {
  if (axes.is_all() || weights.rank() == std::ssize(shape)) return weights;
  AffineMap map(weights.shape());
  map.shape = filled(shape.size(), 1);
  if (axes.axes().size() != weights.shape().size()) return weights;
  for (size_t i = 0; i < axes.axes().size(); ++i) {
    const size_t axis = normalize_axis("average", axes.axes()[i], shape.size());
    map.shape[axis] = weights.shape()[i];
    map.links.push_back({axis, i, 1});
  }
  return mapped(weights, map);
}

/// The weights of the observations, or 1.
Expr observed(const char* what, const Limit& weights, const Expr& x) {
  if (!weights.value) return 1;
  require_real("cov", *weights.value);
  if (weights.value->shape() != Shape{x.shape().back()}) {
    fail<ShapeError>("cov", what, " of shape ", weights.value->shape(), " do not match the ",
                     x.shape().back(), " observations");
  }
  return astype(*weights.value, real_type(x.dtype()));
}

}  // namespace

Expr functions::average(const Expr& x, const Expr& weights, const AxisSet& axes, KeepDims keep) {
  const ReducedAxes checked("average", x, axes);
  const Expr laid = along_axes(weights, x.shape(), axes);
  if (broadcast("average", x.shape(), laid.shape()) != x.shape()) {
    fail<ShapeError>("average", "weights of shape ", weights.shape(), " do not match shape ",
                     x.shape());
  }
  const auto [values, shares] = promoted("average", x, laid);
  const Expr each = as_inexact("average", shares);
  return sum(values * each, axes, keep) / sum(broadcast_to(each, x.shape()), axes, keep);
}

Expr functions::cov(const Expr& x, const CovOptions& options) {
  if (x.rank() < 2) return cov(reshape(x, {1, x.size()}), options)(0, 0);
  return in_each_precision(as_matrices("cov", x), [&](const Expr& rows) {
    const Expr weights = observed("weights", options.weights, rows);
    const Expr each =
        broadcast_to(astype(observed("frequencies", options.frequencies, rows) * weights,
                            real_type(rows.dtype())),
                     {rows.shape().back()});
    const Expr whole = sum(each);
    const Expr divisor = whole - options.correction * sum(each * weights) / whole;
    const Expr apart = rows - sum(rows * each, -1, keepdims) / whole;
    const bool is_weighted = options.weights.value || options.frequencies.value;
    return matmul(is_weighted ? apart * each : apart, adjoint(apart)) /
           where(divisor > 0, divisor, NAN);
  });
}

Expr functions::corrcoef(const Expr& x) {
  if (x.rank() < 2) return corrcoef(reshape(x, {1, x.size()}))(0, 0);
  const Expr covariances = cov(as_matrices("corrcoef", x));
  const Expr spreads = sqrt(real(linalg::diagonal(covariances)));
  const Expr scaled = covariances / spreads(ellipsis, newaxis) / as_row(spreads);
  // Rounding may carry one just past 1.
  const Expr re = clip(real(scaled), -1, 1);
  return is_complex(x.dtype()) ? join_complex(re, clip(imag(scaled), -1, 1)) : re;
}

}  // namespace strida
