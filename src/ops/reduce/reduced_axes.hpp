// What the reductions share.
#pragma once

#include <strida/reduction.hpp>

#include "graph/op_def.hpp"
#include "ops/parts.hpp"

namespace strida::detail {

/// The axes of one reduction. Its results keep them with length 1 until `finish`.
class ReducedAxes {
 public:
  /// Throws `ShapeError` for axes that the value lacks, and `DTypeError` for records.
  ReducedAxes(const char* operation, const Expr& x, const AxisSet& axes);
  ReducedAxes(const char* operation, const Shape& shape, AxisMask mask);
  /// Those of an op whose first attribute is their mask.
  explicit ReducedAxes(const Node& op)
      : ReducedAxes(op.def->name, op.input(0).shape, op.parameters[0]) {}

  AxisMask mask() const { return mask_; }
  /// How many elements make one result.
  int64_t count() const { return count_; }
  const Shape& kept_shape() const { return kept_shape_; }

  /// Throws `ShapeError` where there are no elements, and the reducer has no value for that.
  Expr fold(Reducer reducer, const Expr& x) const;
  Expr filled_with(const Expr& like, Scalar value, DType dtype) const;
  Expr finish(const Expr& result, KeepDims keep) const;

 private:
  const char* operation_;
  AxisMask mask_;
  int64_t count_ = 1;
  Shape kept_shape_;
};

/// The shape that an op's first input is reduced to, along the axes of its first attribute.
inline Shape reduced_shape(Inputs inputs, const Attributes& attributes) {
  return ReducedAxes("", inputs[0].shape(), attributes[0]).kept_shape();
}

/// The value in the dtype that sums and products accumulate in.
Expr widened(const char* operation, const Expr& x);
Expr as_inexact(const char* operation, const Expr& x);
/// Throws `DTypeError` for a complex value.
void require_real(const char* operation, const Expr& x);

}  // namespace strida::detail
