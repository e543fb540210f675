#include "ops/reduce/reduced_axes.hpp"

#include <utility>

#include "core/text.hpp"

namespace strida::detail {

ReducedAxes::ReducedAxes(const char* operation, const Expr& x, const AxisSet& axes)
    : ReducedAxes(operation, x.shape(), normalize_axes(operation, axes, x.shape().size())) {
  check_numeric(operation, x.dtype());
}

ReducedAxes::ReducedAxes(const char* operation, const Shape& shape, AxisMask mask)
    : operation_(operation), mask_(mask), kept_shape_(shape) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (contains(mask, axis)) count_ *= std::exchange(kept_shape_[axis], 1);
  }
}

Expr ReducedAxes::fold(Reducer reducer, const Expr& x) const {
  if (is_complex(x.dtype()) && reducer == Reducer::Sum)
    return join_complex(fold(reducer, real(x)), fold(reducer, imag(x)));
  if (count_ > 1) return Expr(make_reduce(x.node(), reducer, mask_));
  if (count_ == 1) return is_positional(reducer) ? filled_with(x, 0, DType::Int64) : typed(x);
  if (reducer != Reducer::Sum && reducer != Reducer::Product) {
    fail<ShapeError>(operation_, "it has no value over an empty axis of shape ", x.shape());
  }
  return filled_with(x, reducer == Reducer::Sum ? 0 : 1, x.dtype());
}

Expr ReducedAxes::filled_with(const Expr& like, Scalar value, DType dtype) const {
  return uniform(like, kept_shape_, cast(operation_, value, dtype));
}

Expr ReducedAxes::finish(const Expr& result, KeepDims keep) const {
  if (keep || mask_ == 0) return result;
  AffineMap drop(kept_shape_);
  for (size_t axis = 0; axis < kept_shape_.size(); ++axis) {
    if (!contains(mask_, axis)) drop.add_axis(kept_shape_[axis], axis);
  }
  return Expr(make_affine(result.node(), drop));
}

Expr widened(const char* operation, const Expr& x) {
  const DType dtype = x.dtype();
  return promote_by_default(operation, x,
                            is_inexact(dtype) ? dtype : integer_type(8, !is_unsigned(dtype)));
}

Expr as_inexact(const char* operation, const Expr& x) {
  return promote_by_default(operation, x, inexact_type(x.dtype()));
}

void require_real(const char* operation, const Expr& x) {
  if (is_complex(x.dtype())) fail<DTypeError>(operation, "it is not defined for ", x.dtype());
}

}  // namespace strida::detail
