// Norms, and the products of `linalg` that are element-wise.
#include <cmath>

#include <strida/gradients.hpp>

#include "core/text.hpp"
#include "ops/derivatives/tangents.hpp"
#include "ops/linalg/matrices.hpp"
#include "ops/reduce/reduced_axes.hpp"

namespace strida {

using namespace detail;

namespace {

/// Blue's way, in one pass: beside the plain sum of squares are one that cannot overflow and one
/// that cannot underflow, and the plain one says which to believe.
Values decompose_length(const Node& node, Inputs inputs) {
  const ReducedAxes axes(node);
  const Expr& x = inputs[0];
  const bool is_wide = is_double(x.dtype());
  const auto power = [&](int in_single, int in_double) {
    return literal(node.dtype, std::ldexp(1.0, is_wide ? in_double : in_single));
  };
  const auto squares = [&](const auto& scaled) {
    const Expr first = square(scaled(abs(real(x))));
    return axes.fold(Reducer::Sum,
                     is_complex(x.dtype()) ? first + square(scaled(abs(imag(x)))) : first);
  };
  const Expr plain = squares([](const Expr& size) { return size; });
  const Expr huge =
      squares([&](const Expr& size) { return maximum(size, power(20, 200)) * power(-80, -700); });
  const Expr tiny =
      squares([&](const Expr& size) { return minimum(size, power(-30, -300)) * power(90, 700); });
  return {where(isinf(plain), sqrt(huge) * power(80, 700),
                where(plain < power(-60, -600), sqrt(tiny) * power(-90, -700), sqrt(plain)))};
}

ValueTypes infer_length(Inputs inputs, const Attributes& attributes) {
  return {{real_type(inputs[0].dtype()), reduced_shape(inputs, attributes)}};
}

Tangents length_jvp(const Node& node, const Point& at) {
  const Expr& length = at.results[0];
  const Expr direction = where(length == 0, 0, at.inputs[0] / length);
  return {ReducedAxes(node).fold(Reducer::Sum, real(scaled(*at.tangents[0], conj(direction))))};
}

constexpr OpDef length_def = {.name = "vector_norm",
                              .infer = infer_length,
                              .decompose = decompose_length,
                              .jvp = length_jvp,
                              .batch = batch_along_axes};

/// With its axes kept, for some elements that are not 16-bit floats.
Expr norm_of_some(const Expr& x, const ReducedAxes& axes, double order) {
  if (order == 2) return make_op(length_def, {x}, {axes.mask()});
  const Expr sizes = abs(x);
  if (order == 0) return axes.fold(Reducer::Sum, where(x != 0, 1, zeros_beside(sizes, {})));
  if (order == 1) return axes.fold(Reducer::Sum, sizes);
  Expr extreme = axes.fold(order > 0 ? Reducer::Max : Reducer::Min, sizes);
  if (std::isinf(order)) return extreme;
  const Expr unit = stop_gradient(where((extreme > 0) & isfinite(extreme), extreme, 1));
  return pow(axes.fold(Reducer::Sum, pow(sizes / unit, order)), 1 / order) * unit;
}

Expr norm_over(const char* operation, const Expr& x, const AxisSet& set, KeepDims keep,
               double order) {
  const ReducedAxes axes(operation, x, set);
  if (std::isnan(order)) fail<Error>(operation, "the order is NaN");
  const Expr values = as_inexact(operation, x);
  const DType dtype = real_type(values.dtype());
  if (x.size() == 0) return axes.finish(axes.filled_with(x, order < 0 ? INFINITY : 0, dtype), keep);
  const Expr wide = promote(operation, values, compute_type(values.dtype()));
  return axes.finish(promote(operation, norm_of_some(wide, axes, order), dtype), keep);
}

}  // namespace

namespace linalg {

Expr vector_norm(const Expr& x, const AxisSet& axes, KeepDims keep, double order) {
  return norm_over("vector_norm", x, axes, keep, order);
}

Expr matrix_norm(const Expr& a, MatrixNorm kind, KeepDims keep) {
  using enum MatrixNorm;
  constexpr const char* name = "matrix_norm";
  check_matrices(name, a);
  if (kind == Frobenius) return norm_over(name, a, {-2, -1}, keep, 2);
  const Expr sizes =
      kind == Nuclear || kind == Two || kind == MinusTwo
          ? as_row(svdvals(a))
          : norm_over(name, a, kind == One || kind == MinusOne ? -2 : -1, keepdims, 1);
  return norm_over(name, sizes, {-2, -1}, keep,
                   kind == Nuclear   ? 1
                   : kind < MinusOne ? INFINITY
                                     : -INFINITY);
}

Expr cross(const Expr& x, const Expr& y, int64_t axis) {
  const auto rank = static_cast<int64_t>(std::max(x.rank(), y.rank()));
  const int64_t from_end = static_cast<int64_t>(normalize_axis("cross", axis, rank)) - rank;
  for (const Expr* own : {&x, &y}) {
    if (own->rank() >= -from_end && own->shape()[from_end] == 3) continue;
    fail<ShapeError>("cross", "shapes ", x.shape(), " and ", y.shape(),
                     " do not both have length 3 on axis ", axis);
  }
  broadcast("cross", x.shape(), y.shape());
  const auto [a, b] = promoted("cross", x, y);
  return roll(a, -1, from_end) * roll(b, 1, from_end) -
         roll(a, 1, from_end) * roll(b, -1, from_end);
}

Expr outer(const Expr& x, const Expr& y) {
  if (x.rank() != 1 || y.rank() != 1)
    fail<ShapeError>("outer", "shapes ", x.shape(), " and ", y.shape(), " are not both vectors");
  return x(all_of_axis, newaxis) * y;
}

Expr diagonal(const Expr& a, int64_t offset) {
  if (a.rank() < 2) fail<ShapeError>("diagonal", "shape ", a.shape(), " is not a matrix");
  return functions::diagonal(a, offset, -2, -1);
}

}  // namespace linalg

Expr functions::kron(const Expr& a, const Expr& b) {
  const int rank = std::max(a.rank(), b.rank());
  const Shape outer = spliced(a.shape(), 0, filled(rank - a.rank(), 1), 0);
  const Shape inner = spliced(b.shape(), 0, filled(rank - b.rank(), 1), 0);
  Shape left, right, shape;
  for (int axis = 0; axis < rank; ++axis) {
    left = spliced(left, left.size(), {outer[axis], 1}, 0);
    right = spliced(right, right.size(), {1, inner[axis]}, 0);
    shape.push_back(checked_length("kron", 0, outer[axis], inner[axis]));
  }
  const auto [x, y] = promoted("kron", a, b);
  return reshape(reshape(x, left) * reshape(y, right), shape);
}
}  // namespace strida
