// Quantiles, histograms and other statistics. Axes and `keepdims` are those of the reductions, and
// integers become floating as in `sqrt`. None of these waits, so all work under `compile`.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

#include <strida/elementwise.hpp>
#include <strida/expr.hpp>
#include <strida/manipulation.hpp>
#include <strida/reduction.hpp>

namespace strida {

/// How a quantile between two elements is found. They are NumPy's, under its names.
enum class QuantileMethod {
  Linear,
  Midpoint,
  AveragedInvertedCdf,
  InterpolatedInvertedCdf,
  Hazen,
  Weibull,
  MedianUnbiased,
  NormalUnbiased,
  Lower,  ///< This and the rest give one of the elements, in its own dtype.
  Higher,
  Nearest,
  InvertedCdf,
  ClosestObservation,
};

/// One axis of a histogram. Each bin has its lower edge, and the last its upper one too.
struct Bins {
  /// So many of one width, from the least element to the greatest or else over a range.
  template <detail::Integer T>
  Bins(T bins) : count(detail::AnyInteger(bins).value) {}
  Bins(std::int64_t bins, const Expr& from, const Expr& to);
  /// Those between these ascending edges.
  template <detail::IndexArray T>
  Bins(const T& ascending) : edges(ascending) {}

  std::int64_t count = 0;
  detail::Limit low = none;
  detail::Limit high = none;
  detail::Limit edges = none;
};

struct HistogramOptions {
  detail::Limit weights = none;  ///< Of the elements' shape. Without them, counts are int64.
  bool density = false;          ///< Scales the counts so that their integral is 1.
};

struct Histogram {
  Expr counts;
  Expr edges;
};
struct JointHistogram {
  Expr counts;
  std::vector<Expr> edges;
};

struct CovOptions {
  double correction = 1;             ///< As in `var`.
  detail::Limit frequencies = none;  ///< How often each observation was made.
  detail::Limit weights = none;      ///< How much each one counts.
};

namespace functions {

/// The middle element, or the mean of the two; NaN if there is one, or over an empty axis.
Expr median(const Expr& x, const detail::AxisSet& axes = detail::AxisSet::all(),
            KeepDims keep = keepdims(false));
/// The values below which a fraction `q` of the elements lie. The axes of `q` come first. Outside
/// [0, 1], a number throws `Error`, and an element of a tensor gives NaN or the nearer end.
Expr quantile(const Expr& x, const Expr& q, const detail::AxisSet& axes = detail::AxisSet::all(),
              KeepDims keep = keepdims(false), QuantileMethod method = QuantileMethod::Linear);

/// `sum(x * weights) / sum(weights)`. The weights broadcast, or have the shape of the axes.
Expr average(const Expr& x, const Expr& weights,
             const detail::AxisSet& axes = detail::AxisSet::all(), KeepDims keep = keepdims(false));
/// The covariances of the rows in the last two axes, whose columns are observations; and the same
/// scaled to a diagonal of ones. A 1-D operand is one row, and gives a 0-d result.
Expr cov(const Expr& x, const CovOptions& options = {});
Expr corrcoef(const Expr& x);

/// Counts the elements in each bin: `histogram(x, {50, -1.0, 1.0})`. NaN and what lies outside are
/// left out. Without a range, an element that is not finite makes the edges NaN and the counts 0.
Histogram histogram(const Expr& x, const Bins& bins = 10, const HistogramOptions& options = {});
/// The same for points, given one operand for each coordinate, and bins for each or for all.
JointHistogram histogramdd(const detail::ExprList& coordinates, std::span<const Bins> bins,
                           const HistogramOptions& options = {});
JointHistogram histogramdd(const detail::ExprList& coordinates, std::initializer_list<Bins> bins,
                           const HistogramOptions& options = {});
/// For each element, the int64 count of the edges that come before it, which ascend or descend.
/// With `right`, a bin has its upper edge and not its lower.
Expr digitize(const Expr& x, const Expr& edges, bool right = false);

// These leave NaN out. Where nothing is left, a sum is 0, a product 1, a position -1 and the rest
// NaN.

Expr nansum(const Expr& x, const detail::AxisSet& axes = detail::AxisSet::all(),
            KeepDims keep = keepdims(false));
Expr nanprod(const Expr& x, const detail::AxisSet& axes = detail::AxisSet::all(),
             KeepDims keep = keepdims(false));
Expr nanmax(const Expr& x, const detail::AxisSet& axes = detail::AxisSet::all(),
            KeepDims keep = keepdims(false));
Expr nanmin(const Expr& x, const detail::AxisSet& axes = detail::AxisSet::all(),
            KeepDims keep = keepdims(false));
Expr nanargmax(const Expr& x, const detail::AxisSet& axes = detail::AxisSet::all(),
               KeepDims keep = keepdims(false));
Expr nanargmin(const Expr& x, const detail::AxisSet& axes = detail::AxisSet::all(),
               KeepDims keep = keepdims(false));
Expr nanmean(const Expr& x, const detail::AxisSet& axes = detail::AxisSet::all(),
             KeepDims keep = keepdims(false));
Expr nanmedian(const Expr& x, const detail::AxisSet& axes = detail::AxisSet::all(),
               KeepDims keep = keepdims(false));
Expr nanvar(const Expr& x, const detail::AxisSet& axes = detail::AxisSet::all(),
            KeepDims keep = keepdims(false), double correction = 0);
Expr nanstd(const Expr& x, const detail::AxisSet& axes = detail::AxisSet::all(),
            KeepDims keep = keepdims(false), double correction = 0);
Expr nanquantile(const Expr& x, const Expr& q, const detail::AxisSet& axes = detail::AxisSet::all(),
                 KeepDims keep = keepdims(false), QuantileMethod method = QuantileMethod::Linear);
Expr nancumsum(const Expr& x, const detail::AxisSet& axis = detail::AxisSet::all());
Expr nancumprod(const Expr& x, const detail::AxisSet& axis = detail::AxisSet::all());

}  // namespace functions
}  // namespace strida
