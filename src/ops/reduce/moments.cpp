// Means and variances.
#include <strida/reduction.hpp>

#include <bit>
#include <cmath>

#include "ops/reduce/reduced_axes.hpp"

namespace strida {

using namespace detail;

namespace {

/// In an inexact dtype, which for integers may have either precision.
Expr kept_mean(const char* operation, const ReducedAxes& axes, const Expr& x, DType dtype) {
  if (is_complex(dtype)) {
    return join_complex(kept_mean(operation, axes, real(x), real_type(dtype)),
                        kept_mean(operation, axes, imag(x), real_type(dtype)));
  }
  // Narrow integers add up exactly; 64-bit ones could wrap.
  const Expr terms =
      size_of(x.dtype()) < 8 ? widened(operation, x) : promote_by_default(operation, x, dtype);
  return promote_by_default(operation, axes.fold(Reducer::Sum, terms), dtype) / axes.count();
}

// The inputs of a variance are the elements in an inexact dtype, and as they were given.
struct VarianceOptions {
  AxisMask axes;
  uint64_t correction;  ///< The bits of a double.
};

ValueTypes infer_variance(Inputs inputs, const Attributes& attributes) {
  return {{real_type(inputs[0].dtype()), reduced_shape(inputs, attributes)}};
}

Values decompose_variance(const Node& node, Inputs inputs) {
  const ReducedAxes axes(node);
  const DType dtype = inputs[0].dtype();
  const Expr deviation = inputs[0] - kept_mean("var", axes, inputs[1], dtype);
  const Expr squares =
      is_complex(dtype) ? square(real(deviation)) + square(imag(deviation)) : square(deviation);
  const double divisor = static_cast<double>(axes.count()) -
                         std::bit_cast<double>(unpack<VarianceOptions>(node.parameters).correction);
  return {axes.fold(Reducer::Sum, squares) / (divisor > 0 ? divisor : NAN)};
}

constexpr OpDef variance_def = {
    .name = "var", .infer = infer_variance, .decompose = decompose_variance};

Expr variance(const char* operation, const Expr& x, const AxisSet& axes, KeepDims keep,
              double correction) {
  const ReducedAxes reduced(operation, x, axes);
  const Attributes options =
      pack(VarianceOptions{reduced.mask(), std::bit_cast<uint64_t>(correction)});
  return reduced.finish(make_op(variance_def, {as_inexact(operation, x), typed(x)}, options), keep);
}

}  // namespace

namespace functions {

Expr mean(const Expr& x, const AxisSet& axes, KeepDims keep) {
  const ReducedAxes reduced("mean", x, axes);
  return reduced.finish(kept_mean("mean", reduced, x, inexact_type(x.dtype())), keep);
}

Expr var(const Expr& x, const AxisSet& axes, KeepDims keep, double correction) {
  return variance("var", x, axes, keep, correction);
}

Expr var(const Expr& x, KeepDims keep, double correction) {
  return var(x, AxisSet::all(), keep, correction);
}

Expr std(const Expr& x, const AxisSet& axes, KeepDims keep, double correction) {
  return sqrt(variance("std", x, axes, keep, correction));
}

Expr std(const Expr& x, KeepDims keep, double correction) {
  return std(x, AxisSet::all(), keep, correction);
}

}  // namespace functions
}  // namespace strida
