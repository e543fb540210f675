#include <strida/reduction.hpp>

#include "core/text.hpp"
#include "ops/parts.hpp"
#include "ops/reduce/reduced_axes.hpp"

namespace strida {

using namespace detail;

namespace {

Expr reduce(const char* operation, Reducer reducer, const Expr& x, const AxisSet& axes,
            KeepDims keep) {
  const ReducedAxes reduction(operation, x, axes);
  return reduction.finish(reduction.fold(reducer, x), keep);
}

Expr extreme(Reducer reducer, const Expr& x, const AxisSet& axes, KeepDims keep) {
  require_real(name_of(reducer), x);
  return reduce(name_of(reducer), reducer, x, axes, keep);
}

Expr quantify(const char* operation, bool every, const Expr& x, const AxisSet& axes,
              KeepDims keep) {
  const ReducedAxes reduction(operation, x, axes);
  const Expr truth = cast(operation, x, DType::Bool);
  return reduction.finish(reduction.count() == 0
                              ? reduction.filled_with(x, every, DType::Bool)
                              : reduction.fold(every ? Reducer::Min : Reducer::Max, truth),
                          keep);
}

}  // namespace

namespace functions {

Expr sum(const Expr& x, const AxisSet& axes, KeepDims keep) {
  return reduce("sum", Reducer::Sum, widened("sum", x), axes, keep);
}

Expr prod(const Expr& x, const AxisSet& axes, KeepDims keep) {
  return reduce("prod", Reducer::Product, widened("prod", x), axes, keep);
}

Expr sum(const Expr& x, const AxisSet& axes, KeepDims keep, DType dtype) {
  return cast("sum", sum(cast("sum", x, dtype), axes, keep), dtype);
}

Expr prod(const Expr& x, const AxisSet& axes, KeepDims keep, DType dtype) {
  return cast("prod", prod(cast("prod", x, dtype), axes, keep), dtype);
}

Expr max(const Expr& x, const AxisSet& axes, KeepDims keep) {
  return extreme(Reducer::Max, x, axes, keep);
}

Expr min(const Expr& x, const AxisSet& axes, KeepDims keep) {
  return extreme(Reducer::Min, x, axes, keep);
}

Expr all(const Expr& x, const AxisSet& axes, KeepDims keep) {
  return quantify("all", true, x, axes, keep);
}

Expr any(const Expr& x, const AxisSet& axes, KeepDims keep) {
  return quantify("any", false, x, axes, keep);
}

Expr count_nonzero(const Expr& x, const AxisSet& axes, KeepDims keep) {
  return reduce("count_nonzero", Reducer::Sum, astype(astype(x, DType::Bool), DType::Int64), axes,
                keep);
}

#define STRIDA_OVER_ALL_AXES(name) \
  Expr name(const Expr& x, KeepDims keep) { return name(x, AxisSet::all(), keep); }
STRIDA_OVER_ALL_AXES(sum)
STRIDA_OVER_ALL_AXES(prod)
STRIDA_OVER_ALL_AXES(max)
STRIDA_OVER_ALL_AXES(min)
STRIDA_OVER_ALL_AXES(argmax)
STRIDA_OVER_ALL_AXES(argmin)
STRIDA_OVER_ALL_AXES(mean)
STRIDA_OVER_ALL_AXES(all)
STRIDA_OVER_ALL_AXES(any)
STRIDA_OVER_ALL_AXES(count_nonzero)
STRIDA_OVER_ALL_AXES(logsumexp)
#undef STRIDA_OVER_ALL_AXES

Expr vecdot(const Expr& x, const Expr& y, int64_t axis) {
  const Shape shape = broadcast("vecdot", x.shape(), y.shape());
  const size_t from_end = shape.size() - normalize_axis("vecdot", axis, shape.size());
  for (const Shape& own : {x.shape(), y.shape()}) {
    if (from_end > own.size() || own[own.size() - from_end] != shape[shape.size() - from_end]) {
      fail<ShapeError>("vecdot", "shapes ", x.shape(), " and ", y.shape(), " differ on axis ",
                       axis);
    }
  }
  const Expr products = conj(x) * y;
  if (products.dtype() == DType::Bool) return any(products, axis);
  return reduce("vecdot", Reducer::Sum, products, axis, keepdims(false));
}

Expr trace(const Expr& x, int64_t offset) {
  if (x.rank() < 2) fail<ShapeError>("trace", "shape ", x.shape(), " is not a matrix");
  return sum(diagonal(x, offset, -2, -1), -1);
}

}  // namespace functions
}  // namespace strida
