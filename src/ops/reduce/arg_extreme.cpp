// The positions of the greatest and the least elements.
#include <strida/reduction.hpp>

#include "ops/reduce/reduced_axes.hpp"

namespace strida {

using namespace detail;

namespace {

struct SearchOptions {
  AxisMask axes;
  uint64_t finds_largest;
};

bool finds_largest(const Node& node) {
  return unpack<SearchOptions>(node.parameters).finds_largest != 0;
}

ValueTypes infer_search(Inputs inputs, const Attributes& attributes) {
  return {{DType::Int64, reduced_shape(inputs, attributes)}};
}

Values in_one_sweep(const Node& node, Inputs inputs) {
  return {ReducedAxes(node).fold(finds_largest(node) ? Reducer::ArgMax : Reducer::ArgMin,
                                 rounded(inputs[0]))};
}

/// Whether long rows, taken in row-major order, would stride through memory that they all cover.
bool runs_across_memory(const ReducedAxes& axes, const Expr& x) {
  constexpr int64_t cached_row = 4096;
  if (axes.count() <= cached_row) return false;
  const size_t dense = dense_axis(x.node());
  for (size_t axis = dense + 1; contains(axes.mask(), dense) && axis < x.shape().size(); ++axis) {
    if (contains(axes.mask(), axis) && x.shape()[axis] > 1) return true;
  }
  return false;
}

/// The extreme value, then the least position that has it: both may go in memory's own order.
Values in_two_sweeps(const Node& node, Inputs inputs, const DeviceInfo& /*device*/) {
  const ReducedAxes axes(node);
  if (!runs_across_memory(axes, inputs[0])) return {};
  const Expr x = rounded(inputs[0]);
  Shape row = x.shape();
  for (size_t axis = 0; axis < row.size(); ++axis)
    row[axis] = contains(axes.mask(), axis) ? row[axis] : 1;
  const Expr best = axes.fold(finds_largest(node) ? Reducer::Max : Reducer::Min, x);
  return {axes.fold(Reducer::Min, where((x == best) | isnan(x),
                                        reshape(positions(axes.count()), row), axes.count()))};
}

constexpr OpDef search_def = {.name = "arg_extreme",
                              .infer = infer_search,
                              .decompose = in_one_sweep,
                              .lower = in_two_sweeps,
                              .batch = batch_along_axes};

Expr search(Reducer reducer, const Expr& x, const AxisSet& axes, KeepDims keep) {
  require_real(name_of(reducer), x);
  const ReducedAxes reduced(name_of(reducer), x, axes);
  if (reduced.count() <= 1) return reduced.finish(reduced.fold(reducer, x), keep);
  return reduced.finish(
      make_op(search_def, {x}, pack(SearchOptions{reduced.mask(), reducer == Reducer::ArgMax})),
      keep);
}

}  // namespace

namespace functions {

Expr argmax(const Expr& x, const AxisSet& axes, KeepDims keep) {
  return search(Reducer::ArgMax, x, axes, keep);
}

Expr argmin(const Expr& x, const AxisSet& axes, KeepDims keep) {
  return search(Reducer::ArgMin, x, axes, keep);
}

}  // namespace functions
}  // namespace strida
