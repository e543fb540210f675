// Running sums and products, and the differences that undo them.
#include <strida/reduction.hpp>

#include <algorithm>
#include <complex>

#include "core/text.hpp"
#include "ops/reduce/reduced_axes.hpp"

namespace strida {

using namespace detail;

namespace {

Expr scan(const char* operation, Reducer reducer, const Expr& x, const AxisSet& axes,
          bool initial) {
  const size_t rank = x.shape().size();
  if (axes.is_all() ? rank != 1 : axes.axes().size() != 1) {
    fail<ShapeError>(operation, "it needs exactly one axis of shape ", x.shape());
  }
  const size_t axis = axes.is_all() ? 0 : normalize_axis(operation, axes.axes()[0], rank);
  const auto running = [&](const Expr& terms) {
    return terms.shape()[axis] > 1 ? Expr(make_scan(terms.node(), reducer, axis)) : terms;
  };
  const Expr terms = widened(operation, x);
  if (!initial) return running(terms);
  std::vector<std::pair<int, int>> widths(rank);
  widths[axis].first = 1;
  if (reducer != Reducer::Sum || !is_inexact(terms.dtype()))
    return running(pad(terms, widths, PadMode::Constant, reducer == Reducer::Sum ? 0 : 1));
  // Only -0 changes nothing that is added to it, but the first result is +0.
  const Scalar neutral = is_complex(terms.dtype()) ? Scalar(std::complex(-0.0, -0.0)) : -0.0;
  const Expr sums = running(pad(terms, widths, PadMode::Constant, neutral));
  const Shape column = spliced(filled(rank, 1), axis, {sums.shape()[axis]});
  return where(reshape(positions(column[axis]), column) == 0, 0, sums);
}

}  // namespace

namespace functions {

Expr cumulative_sum(const Expr& x, const AxisSet& axis, bool include_initial) {
  return scan("cumulative_sum", Reducer::Sum, x, axis, include_initial);
}

Expr cumulative_prod(const Expr& x, const AxisSet& axis, bool include_initial) {
  return scan("cumulative_prod", Reducer::Product, x, axis, include_initial);
}

Expr cumulative_sum(const Expr& x, const AxisSet& axis, bool include_initial, DType dtype) {
  return astype(cumulative_sum(cast("cumulative_sum", x, dtype), axis, include_initial), dtype);
}

Expr cumulative_prod(const Expr& x, const AxisSet& axis, bool include_initial, DType dtype) {
  return astype(cumulative_prod(cast("cumulative_prod", x, dtype), axis, include_initial), dtype);
}

Expr diff(const Expr& x, int64_t axis, int64_t order, const Limit& prepend, const Limit& append) {
  Shape slice = x.shape();
  slice[normalize_axis("diff", axis, slice.size())] = 1;
  std::vector<Expr> parts;
  for (const std::optional<Expr>& part : {prepend.value, std::optional(x), append.value}) {
    if (!part) continue;
    const Expr own = promoted("diff", x, *part)[1];
    parts.push_back(own.rank() == 0 ? broadcast_to(own, slice) : own);
  }
  return order == 0 ? x : diff(concat(parts, axis), axis, order);
}

Expr diff(const Expr& x, int64_t axis, int64_t order) {
  const size_t along = normalize_axis("diff", axis, x.shape().size());
  if (order < 0) fail<ShapeError>("diff", "the order ", order, " is negative");
  Expr result = x;
  for (int64_t i = std::min(order, x.shape()[along]); i > 0; --i) {
    const Expr later = slice(result, axis, range(1, none));
    const Expr earlier = slice(result, axis, range(0, -1));
    result = x.dtype() == DType::Bool ? later != earlier : later - earlier;
  }
  return result;
}

}  // namespace functions
}  // namespace strida
