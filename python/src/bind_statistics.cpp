// Quantiles, histograms and the reductions that leave NaN out.
#include "bindings.hpp"

namespace strida::python {
namespace {

using MaybeValue = std::optional<Value>;
using Range = std::optional<std::pair<Value, Value>>;

void add_statistic(nb::module_& module, const char* name,
                   Expr (*reduce)(const Expr&, const detail::AxisSet&, KeepDims), const char* doc) {
  module.def(
      name,
      [reduce](const Value& x, const MaybeAxes& axes, bool keep) {
        return result(reduce(x, axis_set(axes), keepdims(keep)));
      },
      "x"_a, "axis"_a = nb::none(), nb::kw_only(), "keepdims"_a = false, doc);
}

void add_quantile(nb::module_& module, const char* name, decltype(quantile)* function,
                  const char* doc) {
  module.def(
      name,
      [=](const Value& x, const Value& q, const MaybeAxes& axes, bool keep,
          const std::string& word) {
        const auto method = choose<QuantileMethod>(
            name, word,
            {"linear", "midpoint", "averaged_inverted_cdf", "interpolated_inverted_cdf", "hazen",
             "weibull", "median_unbiased", "normal_unbiased", "lower", "higher", "nearest",
             "inverted_cdf", "closest_observation"});
        const Array values = x.array();
        return result(
            function(values.expr(), q.beside(values), axis_set(axes), keepdims(keep), method));
      },
      "x"_a, "q"_a, "axis"_a = nb::none(), nb::kw_only(), "keepdims"_a = false,
      "method"_a = "linear", doc);
}

void bind_without_nan(nb::module_& module) {
  add_statistic(module, "nansum", nansum, "`sum`, leaving NaN out.");
  add_statistic(module, "nanprod", nanprod, "`prod`, leaving NaN out.");
  add_statistic(module, "nanmax", nanmax, "`max`, leaving NaN out unless all are.");
  add_statistic(module, "nanmin", nanmin, "`min`, leaving NaN out unless all are.");
  add_statistic(module, "nanargmax", nanargmax, "`argmax`, leaving NaN out; -1 if all are.");
  add_statistic(module, "nanargmin", nanargmin, "`argmin`, leaving NaN out; -1 if all are.");
  add_statistic(module, "nanmean", nanmean, "`mean`, leaving NaN out.");
  add_statistic(module, "nanmedian", nanmedian, "`median`, leaving NaN out.");
  add_quantile(module, "nanquantile", nanquantile, "`quantile`, leaving NaN out.");
  for (const auto& each : {std::pair("nanvar", &nanvar), std::pair("nanstd", &nanstd)}) {
    module.def(
        each.first,
        [reduce = each.second](const Value& x, const MaybeAxes& axes, double correction,
                               bool keep) {
          return result(reduce(x, axis_set(axes), keepdims(keep), correction));
        },
        "x"_a, "axis"_a = nb::none(), nb::kw_only(), "correction"_a = 0.0, "keepdims"_a = false,
        detail::text("`", each.first + 3, "`, leaving NaN out.").c_str());
  }
  for (const auto& each :
       {std::pair("nancumsum", &nancumsum), std::pair("nancumprod", &nancumprod)}) {
    module.def(
        each.first,
        [scan = each.second](const Value& x, const MaybeAxes& axis) {
          return result(scan(x, axis_set(axis)));
        },
        "x"_a, "axis"_a = nb::none(), "A running sum or product that leaves NaN out.");
  }
}

Bins bins_of(const Array& x, const Value& bins, const Range& range) {
  if (!bins.is_number()) {
    if (range) detail::fail<Error>("histogram", "bins that are given by their edges take no range");
    return bins.beside(x);
  }
  const int64_t count = to_integer(bins.object);
  return range ? Bins(count, range->first.beside(x), range->second.beside(x)) : Bins(count);
}

/// The counts, and then each coordinate's edges.
ArrayTuple count_points(const std::vector<Value>& coordinates, const std::vector<Value>& bins,
                        const std::vector<Range>& ranges, const MaybeValue& weights, bool density) {
  if (coordinates.empty() || bins.size() != coordinates.size() || ranges.size() != bins.size()) {
    detail::fail<ShapeError>("histogramdd", coordinates.size(), " coordinates do not match ",
                             bins.size(), " sets of bins and ", ranges.size(), " ranges");
  }
  const Array first = coordinates[0].array();
  std::vector<Expr> points;
  std::vector<Bins> axes;
  for (size_t i = 0; i < bins.size(); ++i) {
    points.push_back(i == 0 ? first.expr() : coordinates[i].beside(first));
    axes.push_back(bins_of(first, bins[i], ranges[i]));
  }
  const HistogramOptions options = {limit_beside(weights, first), density};
  if (points.size() == 1) {
    const Histogram found = histogram(points[0], axes[0], options);
    return results({found.counts, found.edges});
  }
  JointHistogram found = histogramdd(points, axes, options);
  found.edges.insert(found.edges.begin(), found.counts);
  return results(found.edges);
}

}  // namespace

void bind_statistics(nb::module_& module) {
  bind_without_nan(module);
  add_statistic(module, "median", median, "The middle element, or the mean of the two.");
  add_quantile(
      module, "quantile", quantile,
      "The values below which a fraction `q` of the elements lie, by one of NumPy's methods.");
  module.def(
      "average",
      [](const Value& given_x, const Value& weights, const MaybeAxes& axes, bool keep) {
        const Array x = given_x.array();
        return result(average(x.expr(), weights.beside(x), axis_set(axes), keepdims(keep)));
      },
      "x"_a, "weights"_a, "axis"_a = nb::none(), nb::kw_only(), "keepdims"_a = false,
      "The weighted mean. The weights broadcast, or have the shape of the axes.");
  module.def(
      "cov",
      [](const Value& given_x, double correction, const MaybeValue& frequencies,
         const MaybeValue& weights) {
        const Array x = given_x.array();
        return result(
            cov(x.expr(), {correction, limit_beside(frequencies, x), limit_beside(weights, x)}));
      },
      "x"_a, nb::kw_only(), "correction"_a = 1.0, "frequencies"_a = nb::none(),
      "weights"_a = nb::none(), "The covariances of the rows, whose columns are observations.");
  module.def(
      "corrcoef", [](const Value& x) { return result(corrcoef(x)); }, "x"_a,
      "`cov`, scaled to a diagonal of ones.");
  module.def(
      "digitize",
      [](const Value& given_x, const Value& edges, bool right) {
        const Array x = given_x.array();
        return result(digitize(x.expr(), edges.beside(x), right));
      },
      "x"_a, "edges"_a, "right"_a = false,
      "For each element, how many of the edges come before it. They ascend or descend.");
  module.def("_histogram", &count_points, "coordinates"_a, "bins"_a, "ranges"_a, "weights"_a.none(),
             "density"_a);
}

}  // namespace strida::python
