// Means and variances.
#include <strida/reduction.hpp>

#include <bit>
#include <cmath>

#include "ops/derivatives/tangents.hpp"
#include "ops/reduce/chunks.hpp"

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

double divisor_of(const Node& variance) {
  const double divisor =
      static_cast<double>(ReducedAxes(variance).count()) -
      std::bit_cast<double>(unpack<VarianceOptions>(variance.parameters).correction);
  return divisor > 0 ? divisor : NAN;
}

Values decompose_variance(const Node& node, Inputs inputs) {
  const ReducedAxes axes(node);
  const DType dtype = inputs[0].dtype();
  const Expr deviation = inputs[0] - kept_mean("var", axes, inputs[1], dtype);
  const Expr squares =
      is_complex(dtype) ? square(real(deviation)) + square(imag(deviation)) : square(deviation);
  return {axes.fold(Reducer::Sum, squares) / divisor_of(node)};
}

/// Each chunk's squares are about its own mean, and are then moved to the row's. The sum of its
/// deviations, which rounding keeps from being 0, makes that as exact as two sweeps are.
Values variance_of_long_rows(const Node& node, Inputs inputs, const DeviceInfo& /*device*/) {
  const ReducedAxes axes(node);
  if (!is_floating(inputs[1].dtype())) return {};
  const std::vector<Chunks> all = chunks_of(inputs[0], axes);
  if (all.empty()) return {};
  const auto sum_of = [](const Chunks& chunks) {
    return chunks.fold_each(Reducer::Sum, chunks.elements());
  };
  const Expr mean = join_chunks(all, Reducer::Sum, sum_of) / axes.count();
  const Expr squares = join_chunks(all, Reducer::Sum, [&](const Chunks& chunks) {
    const Expr own_mean = sum_of(chunks) / chunks.length();
    const Expr deviation = chunks.elements() - own_mean;
    const Expr rest = chunks.fold_each(Reducer::Sum, deviation);
    const Expr apart = own_mean - chunks.spread(mean);
    return chunks.fold_each(Reducer::Sum, square(deviation)) +
           (rest + rest + apart * chunks.length()) * apart;
  });
  return {promote("var", maximum(squares, 0) / divisor_of(node), node.dtype)};
}

/// The deviations add up to 0, so the mean's own tangent adds nothing.
Tangents variance_jvp(const Node& node, const Point& at) {
  const ReducedAxes axes(node);
  const Expr& x = at.inputs[0];
  const Expr deviation = x - kept_mean("var", axes, x, x.dtype());
  return {axes.fold(Reducer::Sum, real(scaled(or_zeros(at.tangents[0], x), conj(deviation)))) *
          (2 / divisor_of(node))};
}

constexpr OpDef variance_def = {.name = "var",
                                .infer = infer_variance,
                                .decompose = decompose_variance,
                                .lower = variance_of_long_rows,
                                .jvp = variance_jvp,
                                .batch = batch_along_axes};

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
