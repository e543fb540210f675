#include <strida/reduction.hpp>

#include <cmath>

#include <strida/dtype_info.hpp>

#include "ops/derivatives/tangents.hpp"
#include "ops/reduce/chunks.hpp"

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

/// For each row, `sum(exp(x - shift))` and that shift, which is finite unless there is a NaN.
struct Exponentials {
  explicit Exponentials(const std::vector<Chunks>& all) {
    const DType dtype = all[0].elements().dtype();
    const auto shift_of = [&](const Chunks& chunks) {
      const Expr peak = chunks.fold_each(Reducer::Max, chunks.elements());
      return minimum(maximum(peak, literal(dtype, finfo(dtype).min)),
                     literal(dtype, finfo(dtype).max));
    };
    shift = join_chunks(all, Reducer::Max, shift_of);
    total = join_chunks(all, Reducer::Sum, [&](const Chunks& chunks) {
      const Expr own = shift_of(chunks);
      return chunks.fold_each(Reducer::Sum, exp(chunks.elements() - own)) *
             exp(own - chunks.spread(shift));
    });
  }

  Expr shift;
  Expr total;
};

Values softmax_of_long_rows(const Node& node, Inputs inputs, const DeviceInfo& /*device*/) {
  const std::vector<Chunks> all = chunks_of(inputs[0], ReducedAxes(node));
  if (all.empty()) return {};
  const auto [shift, total] = Exponentials(all);
  // An infinite total makes all its row NaN, as it does that of a short one.
  const Expr weights = exp(promote("softmax", inputs[0], shift.dtype()) - shift);
  return {promote("softmax", reciprocal(total + (total - total)) * weights, node.dtype)};
}

Tangents softmax_jvp(const Node& node, const Point& at) {
  const Expr& weights = at.results[0];
  const Expr& t = *at.tangents[0];
  // In this form its transpose is one kernel too.
  const Expr weighted = scaled(t, weights);
  return {weighted - scaled(ReducedAxes(node).fold(Reducer::Sum, weighted), weights)};
}

constexpr OpDef softmax_def = {.name = "softmax",
                               .infer = like_first_input,
                               .decompose = decompose_softmax,
                               .lower = softmax_of_long_rows,
                               .jvp = softmax_jvp,
                               .batch = batch_along_axes};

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

Values logsumexp_of_long_rows(const Node& node, Inputs inputs, const DeviceInfo& /*device*/) {
  const std::vector<Chunks> all = chunks_of(inputs[0], ReducedAxes(node));
  if (all.empty()) return {};
  const auto [shift, total] = Exponentials(all);
  return {promote("logsumexp", log(total) + shift, node.dtype)};
}

Tangents logsumexp_jvp(const Node& node, const Point& at) {
  // A result that was rounded to 16 bits would be far too coarse a shift.
  const Expr weights = is_half(node.dtype) ? make_op(softmax_def, at.inputs, node.parameters)
                                           : exp(at.inputs[0] - at.results[0]);
  return {ReducedAxes(node).fold(Reducer::Sum, scaled(*at.tangents[0], weights))};
}

constexpr OpDef logsumexp_def = {.name = "logsumexp",
                                 .infer = infer_logsumexp,
                                 .decompose = decompose_logsumexp,
                                 .lower = logsumexp_of_long_rows,
                                 .jvp = logsumexp_jvp,
                                 .batch = batch_along_axes};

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
