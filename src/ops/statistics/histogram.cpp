// Finding each element's bin, and counting them.
#include <cmath>

#include <strida/creation.hpp>
#include <strida/indexing.hpp>
#include <strida/sorting.hpp>
#include <strida/statistics.hpp>

#include "core/text.hpp"
#include "ops/index/sum_in_bins.hpp"
#include "ops/reduce/reduced_axes.hpp"

namespace strida {

using namespace detail;

namespace {

bool is_plain_number(const Limit& end) {
  return end.value && end.value->node().is_number() && !is_bound(end.value->node().number);
}

/// The edges of bins of one width. A range of no width gains a half on each side.
Expr even_edges(const char* operation, const Expr& x, const Bins& bins) {
  if (bins.count < 1)
    fail<ShapeError>(operation, "the count of bins, ", bins.count, ", is not positive");
  const DType dtype = x.dtype();
  if (is_plain_number(bins.low) && is_plain_number(bins.high)) {
    const double low = bins.low.value->node().number.real();
    const double high = bins.high.value->node().number.real();
    if (!(std::isfinite(low) && std::isfinite(high) && low <= high))
      fail<Error>(operation, "from ", format_number(low), " to ", format_number(high),
                  " is no range");
    const double margin = low == high ? 0.5 : 0;
    return linspace(low - margin, high + margin, bins.count + 1, {.dtype = dtype});
  }
  const auto end_of = [&](const Limit& given, bool is_upper) {
    if (given.value) check_rank(operation, given.value->shape(), 0);
    return astype(given.value     ? *given.value
                  : x.size() == 0 ? Expr(is_upper ? 1 : 0)
                  : is_upper      ? max(x)
                                  : min(x),
                  dtype);
  };
  const Expr least = end_of(bins.low, false);
  const Expr most = end_of(bins.high, true);
  const Expr margin = astype(least == most, dtype) * 0.5;
  const Expr low = least - margin;
  const Expr high = most + margin;
  const Expr steps = positions(bins.count + 1);
  const Expr edges =
      where(steps == bins.count, high, astype(steps, dtype) * ((high - low) / bins.count) + low);
  return where(isfinite(low) & isfinite(high), edges, NAN);
}

/// One coordinate's bins.
struct Binning {
  Binning(const char* operation, const Expr& values, const Bins& bins, DType index) {
    require_real(operation, values);
    Expr x = flatten(values);
    if (bins.edges.value) {
      edges = *bins.edges.value;
      check_rank(operation, edges.shape(), 1);
      if (edges.size() < 2) fail<ShapeError>(operation, edges.size(), " edges make no bin");
      place = astype(searchsorted(edges(range(1, -1)), x, SearchSide::Right), index);
    } else {
      x = astype(x, compute_type(inexact_type(x.dtype())));
      edges = even_edges(operation, x, bins);
      const Expr scale = bins.count / (edges(-1) - edges(0));
      const Expr guess = clip(astype((x - edges(0)) * scale, index), 0, bins.count - 1);
      // Rounding may have carried it over an edge.
      place = guess - (x < take(edges, guess)) +
              ((x >= take(edges, guess + 1)) & (guess < bins.count - 1));
    }
    edges = Expr(make_affine(edges.node(), broadcast_map(operation, edges.shape(), edges.shape()),
                             x.node().backend));
    is_inside = (x >= edges(0)) & (x <= edges(-1));
  }

  Expr edges;
  Expr place;
  Expr is_inside;
};

Expr as_density(const char* operation, const Expr& counts, const std::vector<Expr>& all_edges) {
  Expr density = counts / sum(counts);
  for (size_t axis = 0; axis < all_edges.size(); ++axis) {
    const Expr widths = diff(as_inexact(operation, all_edges[axis]));
    density = density / reshape(widths, spliced(filled(all_edges.size(), 1), axis, {-1}));
  }
  return density;
}

JointHistogram count_points(const char* operation, const std::vector<Expr>& coordinates,
                            std::span<const Bins> bins, const HistogramOptions& options) {
  if (coordinates.empty() || (bins.size() != 1 && bins.size() != coordinates.size()))
    fail<ShapeError>(operation, bins.size(), " sets of bins do not match ", coordinates.size(),
                     " coordinates");
  const Expr weights = options.weights.value.value_or(1);
  const auto check_shape = [&](const char* what, const Expr& own) {
    check_numeric(operation, own.dtype());
    if (own.shape() == coordinates[0].shape()) return;
    fail<ShapeError>(operation, what, " of shape ", own.shape(), " do not match shape ",
                     coordinates[0].shape());
  };
  if (options.weights.value) check_shape("weights", weights);
  Shape shape;
  for (size_t axis = 0; axis < coordinates.size(); ++axis) {
    const Bins& own = bins[axis % bins.size()];
    check_shape("coordinates", coordinates[axis]);
    shape.push_back(
        std::max<int64_t>(own.edges.value ? own.edges.value->size() - 1 : own.count, 0));
  }
  const int64_t outside = checked_size(operation, shape);

  JointHistogram found;
  Expr place = 0;
  Expr is_inside = true;
  for (size_t axis = 0; axis < coordinates.size(); ++axis) {
    const Binning own(operation, coordinates[axis], bins[axis % bins.size()],
                      index_type(outside + 1));
    place = axis == 0 ? own.place : place * shape[axis] + own.place;
    is_inside = axis == 0 ? own.is_inside : is_inside & own.is_inside;
    found.edges.push_back(own.edges);
  }
  const DType dtype = sum(weights).dtype();
  const Expr terms = promote(operation, options.weights.value ? flatten(weights) : weights, dtype);
  found.counts =
      place.size() == 0
          ? zeros_beside(place, shape, dtype)
          : reshape(sum_in_bins(where(is_inside, place, outside), terms, outside + 1)(range(0, -1)),
                    shape);
  if (options.density) found.counts = as_density(operation, found.counts, found.edges);
  return found;
}

}  // namespace

Bins::Bins(int64_t bins, const Expr& from, const Expr& to) : count(bins), low(from), high(to) {}

namespace functions {

Histogram histogram(const Expr& x, const Bins& bins, const HistogramOptions& options) {
  const JointHistogram found = count_points("histogram", {x}, {&bins, 1}, options);
  return {found.counts, found.edges[0]};
}

JointHistogram histogramdd(const ExprList& coordinates, std::span<const Bins> bins,
                           const HistogramOptions& options) {
  return count_points("histogramdd", coordinates.items, bins, options);
}

JointHistogram histogramdd(const ExprList& coordinates, std::initializer_list<Bins> bins,
                           const HistogramOptions& options) {
  return count_points("histogramdd", coordinates.items, bins, options);
}

Expr digitize(const Expr& x, const Expr& edges, bool right) {
  check_rank("digitize", edges.shape(), 1);
  require_real("digitize", x);
  require_real("digitize", edges);
  const SearchSide side = right ? SearchSide::Left : SearchSide::Right;
  if (edges.size() < 2) return searchsorted(edges, x, side);
  const Expr descends = edges(0) > edges(-1);
  const Expr below = searchsorted(where(descends, flip(edges), edges), x, side);
  return where(descends, edges.size() - below, below);
}

}  // namespace functions
}  // namespace strida
