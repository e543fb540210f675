#include <strida/reduction.hpp>

#include <algorithm>
#include <cmath>
#include <complex>

#include "core/text.hpp"
#include "ops/parts.hpp"

namespace strida {

using namespace detail;

namespace {

/// The axes of one reduction. Its folds keep them with length 1 until `finish`.
class Reduction {
 public:
  Reduction(const char* operation, const Expr& x, const AxisSet& axes)
      : operation_(operation), mask_(normalize_axes(operation, axes, x.shape().size())) {
    check_numeric(operation, x.dtype());
    for (size_t axis = 0; axis < x.shape().size(); ++axis) {
      const bool reduced = contains(mask_, axis);
      if (reduced) count_ *= x.shape()[axis];
      kept_shape_.push_back(reduced ? 1 : x.shape()[axis]);
    }
  }

  int64_t count() const { return count_; }

  Expr fold(Reducer reducer, const Expr& x) const {
    if (is_complex(x.dtype()) && reducer == Reducer::Sum) {
      return join_complex(this->fold(reducer, real(x)), this->fold(reducer, imag(x)));
    }
    if (is_positional(reducer) && runs_across_memory(x))
      return locate_in_two_sweeps(reducer, rounded(x));
    if (count_ > 1)
      return Expr(make_reduce((is_positional(reducer) ? rounded(x) : x).node(), reducer, mask_));
    if (count_ == 1) return is_positional(reducer) ? filled_with(x, 0, DType::Int64) : typed(x);
    if (reducer != Reducer::Sum && reducer != Reducer::Product) {
      fail<ShapeError>(operation_, "it has no value over an empty axis of shape ", x.shape());
    }
    return filled_with(x, reducer == Reducer::Sum ? 0 : 1, x.dtype());
  }

  Expr filled_with(const Expr& like, Scalar value, DType dtype) const {
    return uniform(like, kept_shape_, cast(operation_, value, dtype));
  }

  Expr finish(const Expr& result, KeepDims keep) const {
    if (keep || mask_ == 0) return result;
    AffineMap drop(kept_shape_);
    for (size_t axis = 0; axis < kept_shape_.size(); ++axis) {
      if (!contains(mask_, axis)) drop.add_axis(kept_shape_[axis], axis);
    }
    return Expr(make_affine(result.node(), drop));
  }

 private:
  /// Whether long rows, taken in row-major order, would stride through memory that they all cover.
  bool runs_across_memory(const Expr& x) const {
    if (count_ <= 4096) return false;
    const size_t dense = dense_axis(x.node());
    for (size_t axis = dense + 1; contains(mask_, dense) && axis < kept_shape_.size(); ++axis) {
      if (contains(mask_, axis) && x.shape()[axis] > 1) return true;
    }
    return false;
  }

  /// The extreme value, then the least position that has it: both may go in memory's own order.
  Expr locate_in_two_sweeps(Reducer positional, const Expr& x) const {
    Shape row = x.shape();
    for (size_t axis = 0; axis < row.size(); ++axis)
      row[axis] = contains(mask_, axis) ? row[axis] : 1;
    const Expr position(make_reshape(*make_iota(count_, DType::Int64, nullptr), row));
    const Expr best = fold(positional == Reducer::ArgMax ? Reducer::Max : Reducer::Min, x);
    return fold(Reducer::Min, where((x == best) | isnan(x), position, count_));
  }

  const char* operation_;
  AxisMask mask_;
  int64_t count_ = 1;
  Shape kept_shape_;
};

/// The value in the dtype that sums and products accumulate in.
Expr widened(const char* operation, const Expr& x) {
  const DType dtype = x.dtype();
  return promote_by_default(operation, x,
                            is_inexact(dtype) ? dtype : integer_type(8, !is_unsigned(dtype)));
}

Expr as_inexact(const char* operation, const Expr& x) {
  return promote_by_default(operation, x, inexact_type(x.dtype()));
}

const Expr& require_real(const char* operation, const Expr& x) {
  if (is_complex(x.dtype())) fail<DTypeError>(operation, "it is not defined for ", x.dtype());
  return x;  // NOLINT(bugprone-return-const-ref-from-parameter): no caller keeps it.
}

Expr reduce(const char* operation, Reducer reducer, const Expr& x, const AxisSet& axes,
            KeepDims keep) {
  const Reduction reduction(operation, x, axes);
  return reduction.finish(reduction.fold(reducer, x), keep);
}

Expr extreme(Reducer reducer, const Expr& x, const AxisSet& axes, KeepDims keep) {
  return reduce(name_of(reducer), reducer, require_real(name_of(reducer), x), axes, keep);
}

Expr kept_mean(const char* operation, const Reduction& reduction, const Expr& x) {
  if (is_complex(x.dtype())) {
    return join_complex(kept_mean(operation, reduction, real(x)),
                        kept_mean(operation, reduction, imag(x)));
  }
  // Narrow integers add up exactly; 64-bit ones could wrap.
  const Expr terms = size_of(x.dtype()) < 8 ? widened(operation, x) : as_inexact(operation, x);
  const Expr total = reduction.fold(Reducer::Sum, terms);
  return promote_by_default(operation, total, inexact_type(x.dtype())) / reduction.count();
}

Expr variance(const char* operation, const Expr& x, const AxisSet& axes, KeepDims keep,
              double correction) {
  const Reduction reduction(operation, x, axes);
  const Expr deviation = as_inexact(operation, x) - kept_mean(operation, reduction, x);
  const Expr squares =
      is_complex(x.dtype()) ? square(real(deviation)) + square(imag(deviation)) : square(deviation);
  const double divisor = static_cast<double>(reduction.count()) - correction;
  return reduction.finish(reduction.fold(Reducer::Sum, squares) / (divisor > 0 ? divisor : NAN),
                          keep);
}

Expr quantify(const char* operation, bool every, const Expr& x, const AxisSet& axes,
              KeepDims keep) {
  const Reduction reduction(operation, x, axes);
  const Expr truth = cast(operation, x, DType::Bool);
  return reduction.finish(reduction.count() == 0
                              ? reduction.filled_with(x, every, DType::Bool)
                              : reduction.fold(every ? Reducer::Min : Reducer::Max, truth),
                          keep);
}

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

Expr argmax(const Expr& x, const AxisSet& axes, KeepDims keep) {
  return extreme(Reducer::ArgMax, x, axes, keep);
}

Expr argmin(const Expr& x, const AxisSet& axes, KeepDims keep) {
  return extreme(Reducer::ArgMin, x, axes, keep);
}

Expr mean(const Expr& x, const AxisSet& axes, KeepDims keep) {
  const Reduction reduction("mean", x, axes);
  return reduction.finish(kept_mean("mean", reduction, x), keep);
}

Expr var(const Expr& x, const AxisSet& axes, KeepDims keep, double correction) {
  return variance("var", x, axes, keep, correction);
}

Expr std(const Expr& x, const AxisSet& axes, KeepDims keep, double correction) {
  return sqrt(variance("std", x, axes, keep, correction));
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

Expr logsumexp(const Expr& x, const AxisSet& axes, KeepDims keep) {
  const Reduction reduction("logsumexp", x, axes);
  const Expr values = as_inexact("logsumexp", require_real("logsumexp", x));
  if (reduction.count() == 0) {
    return reduction.finish(reduction.filled_with(x, -INFINITY, values.dtype()), keep);
  }
  const Expr peak = reduction.fold(Reducer::Max, values);
  const Expr is_usable = isfinite(promote("logsumexp", peak, compute_type(peak.dtype())));
  const Expr shift = where(is_usable, peak, 0);
  return reduction.finish(log(reduction.fold(Reducer::Sum, exp(values - shift))) + shift, keep);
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

Expr var(const Expr& x, KeepDims keep, double correction) {
  return var(x, AxisSet::all(), keep, correction);
}

Expr std(const Expr& x, KeepDims keep, double correction) {
  return std(x, AxisSet::all(), keep, correction);
}

Expr softmax(const Expr& x, const AxisSet& axes) {
  const Reduction reduction("softmax", x, axes);
  Expr values = as_inexact("softmax", require_real("softmax", x));
  if (x.size() == 0) return values;
  const Expr weights = exp(values - reduction.fold(Reducer::Max, values));
  // Dividing a weight that has underflowed takes a slow path on most hardware; multiplying does
  // not.
  return weights * reciprocal(reduction.fold(Reducer::Sum, weights));
}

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

Expr isclose(const Expr& x, const Expr& y, double rtol, double atol, bool equal_nan) {
  broadcast("isclose", x.shape(), y.shape());
  const NodeRef operands[] = {Expr(x).take_node(), Expr(y).take_node()};
  const DType dtype = common_dtype("isclose", operands, true);
  // The operands are compared as any are, but the tolerance is not rounded.
  const auto compared = [&](const Expr& own) {
    return promote("isclose", own.node().is_number() ? cast("isclose", own, dtype) : rounded(own),
                   compute_type(dtype));
  };
  const Expr a = compared(x);
  const Expr b = compared(y);
  const Expr close = ((abs(a - b) <= atol + rtol * abs(b)) & isfinite(b)) | (a == b);
  return equal_nan ? close | (isnan(a) & isnan(b)) : close;
}

bool allclose(const Expr& x, const Expr& y, double rtol, double atol, bool equal_nan) {
  return all(isclose(x, y, rtol, atol, equal_nan)).item<bool>();
}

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
