#include <strida/reduction.hpp>

#include <cmath>

#include "ops/reduce/reduced_axes.hpp"

namespace strida {

using namespace detail;

namespace {

Values decompose_softmax(const Node& node, Inputs inputs) {
  const ReducedAxes axes(node);
  const Expr weights = exp(inputs[0] - axes.fold(Reducer::Max, inputs[0]));
  // Dividing a weight that has underflowed takes a slow path on most hardware; multiplying does
  // not.
  return {weights * reciprocal(axes.fold(Reducer::Sum, weights))};
}

constexpr OpDef softmax_def = {
    .name = "softmax", .infer = like_first_input, .decompose = decompose_softmax};

ValueTypes infer_logsumexp(Inputs inputs, const Attributes& attributes) {
  return {{inputs[0].dtype(), reduced_shape(inputs, attributes)}};
}

Values decompose_logsumexp(const Node& node, Inputs inputs) {
  const ReducedAxes axes(node);
  const Expr peak = axes.fold(Reducer::Max, inputs[0]);
  const Expr is_usable = isfinite(promote("logsumexp", peak, compute_type(peak.dtype())));
  const Expr shift = where(is_usable, peak, 0);
  return {log(axes.fold(Reducer::Sum, exp(inputs[0] - shift))) + shift};
}

constexpr OpDef logsumexp_def = {
    .name = "logsumexp", .infer = infer_logsumexp, .decompose = decompose_logsumexp};

}  // namespace

namespace functions {

Expr softmax(const Expr& x, const AxisSet& axes) {
  const ReducedAxes reduced("softmax", x, axes);
  require_real("softmax", x);
  const Expr values = as_inexact("softmax", x);
  return x.size() == 0 ? values : make_op(softmax_def, {values}, {reduced.mask()});
}

Expr logsumexp(const Expr& x, const AxisSet& axes, KeepDims keep) {
  const ReducedAxes reduced("logsumexp", x, axes);
  require_real("logsumexp", x);
  const Expr values = as_inexact("logsumexp", x);
  return reduced.finish(x.size() == 0 ? reduced.filled_with(x, -INFINITY, values.dtype())
                                      : make_op(logsumexp_def, {values}, {reduced.mask()}),
                        keep);
}

}  // namespace functions
}  // namespace strida
