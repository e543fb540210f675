// Each rank reduces its block. The partial results are the blocks of a small tensor, which every
// rank gathers and reduces again on its host: in one order, so that all get the same bits.
#include <algorithm>

#include "state.hpp"

namespace strida::mpi {

using detail::axes_among;
using detail::AxisSet;
using detail::Partition;
using std::int64_t;

namespace {

using Reduce = Expr (*)(const Expr&, const AxisSet&, KeepDims);

/// 16-bit floats are computed as float32, and must not round between the two stages.
DType unrounded(DType dtype) {
  return dtype == DType::Float16 || dtype == DType::BFloat16 ? DType::Float32 : dtype;
}

int64_t count_along(const Shape& shape, const Axes& axes) {
  int64_t count = 1;
  for (const int64_t axis : axes) count *= shape[axis];
  return count;
}

/// `whole` is the function that is wanted, and `stage` that of both stages.
Tensor reduce(const char* operation, Reduce whole, Reduce stage, const Terms& terms,
              const AxisSet& given, KeepDims keep) {
  const detail::State& state = terms.layout.state();
  const Shape& shape = state.partition->shape;
  Partition partials = *state.partition;
  Axes axes;
  Expr outline;  // It has the result's shape and dtype, and is never computed.
  Tensor own;
  Tensor gathered;
  state.communicator.agree(operation, [&] {
    const Expr& values = terms.values;
    if (values.shape() != state.local.shape()) {
      detail::fail<ShapeError>(operation, "values of shape ", values.shape(),
                               " do not match the block's shape ", state.local.shape());
    }
    outline = whole(broadcast_to(astype(0, values.dtype()), shape), given, keep);
    axes = axes_among(given, values.rank());
    for (const int64_t axis : axes)  // The blocks that are not empty.
      partials.shape[axis] = std::min(shape[axis], partials.grid[axis]);
    const Options options = {.dtype = unrounded(outline.dtype()), .device = values.device()};
    const Expr terms_in_dtype = whole == stage ? values : astype(values, *options.dtype);
    own = values.size() == 0 ? empty(partials.block(state.communicator.rank()).shape, options)
                             : eval(stage(terms_in_dtype, axes, keepdims), options);
    gathered = empty(partials.shape, options);
    return detail::text(values.dtype(), " over axes ", axes, " to shape ", outline.shape());
  });
  gather_to_all(operation, state.communicator, partials, own, gathered);
  Expr result = stage(gathered, axes, keep);
  if (whole != stage) {
    result = result / count_along(shape, axes);
  }
  return eval(result, {.dtype = outline.dtype(), .device = state.local.device()});
}

/// The part that this rank's block meets, of a reduction that has kept its axes.
Tensor beside_block(const Sharded& x, const Tensor& reduced, const Axes& axes) {
  std::vector<Index> indices = x.block().indices();
  for (const int64_t axis : axes) indices[axis] = all_of_axis;
  return reduced(indices);
}

Tensor position_of(const char* operation, Reduce extreme, const Terms& x, const AxisSet& given,
                   KeepDims keep) {
  const Expr values = astype(x.values, x.values.dtype());
  const Tensor best = reduce(operation, extreme, extreme, {x.layout, values}, given, keepdims);
  const Axes axes = axes_among(given, values.rank());
  const Block block = x.layout.block();
  Expr position = astype(0, DType::Int64);
  for (const int64_t axis : axes) {
    Shape column;
    column.resize(block.shape.size(), 1);
    column[axis] = block.shape[axis];
    const Tensor own = arange(block.shape[axis], {.device = x.layout.device()});
    position = position * x.layout.shape()[axis] + own.reshape(column) + block.start[axis];
  }
  // If there is a NaN, that is the extreme.
  const Expr is_best = (values == beside_block(x.layout, best, axes)) | isnan(values);
  return reduce(operation, functions::min, functions::min,
                {x.layout, where(is_best, position, INT64_MAX)}, given, keep);
}

Tensor spread(const char* operation, bool takes_root, const Terms& x, const AxisSet& given,
              KeepDims keep, double correction) {
  const Expr nothing = astype(0, x.values.dtype());
  const Expr values = astype(x.values, unrounded(functions::mean(nothing).dtype()));
  const Tensor middle =
      reduce(operation, functions::mean, functions::sum, {x.layout, values}, given, keepdims);
  const Axes axes = axes_among(given, values.rank());
  const Expr deviation = values - beside_block(x.layout, middle, axes);
  const Tensor total = reduce(operation, functions::sum, functions::sum,
                              {x.layout, real(deviation * conj(deviation))}, given, keep);
  const Expr variance =
      total / std::max(static_cast<double>(count_along(x.layout.shape(), axes)) - correction, 0.0);
  return astype(takes_root ? sqrt(variance) : variance, functions::var(nothing).dtype());
}

}  // namespace

Axes detail::axes_among(const AxisSet& given, int64_t rank) {
  Axes axes;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const auto names_it = [&](int64_t named) { return named == axis || named == axis - rank; };
    if (given.is_all() || std::ranges::any_of(given.axes(), names_it)) axes.push_back(axis);
  }
  return axes;
}

Tensor argmax(const Terms& x, const AxisSet& axes, KeepDims keep) {
  return position_of("argmax", functions::max, x, axes, keep);
}
Tensor argmin(const Terms& x, const AxisSet& axes, KeepDims keep) {
  return position_of("argmin", functions::min, x, axes, keep);
}
Tensor var(const Terms& x, const AxisSet& axes, KeepDims keep, double correction) {
  return spread("var", false, x, axes, keep, correction);
}
Tensor std(const Terms& x, const AxisSet& axes, KeepDims keep, double correction) {
  return spread("std", true, x, axes, keep, correction);
}
Tensor sum(const Terms& x, const AxisSet& axes, KeepDims keep) {
  return reduce("sum", functions::sum, functions::sum, x, axes, keep);
}
Tensor prod(const Terms& x, const AxisSet& axes, KeepDims keep) {
  return reduce("prod", functions::prod, functions::prod, x, axes, keep);
}
Tensor mean(const Terms& x, const AxisSet& axes, KeepDims keep) {
  return reduce("mean", functions::mean, functions::sum, x, axes, keep);
}
Tensor max(const Terms& x, const AxisSet& axes, KeepDims keep) {
  return reduce("max", functions::max, functions::max, x, axes, keep);
}
Tensor min(const Terms& x, const AxisSet& axes, KeepDims keep) {
  return reduce("min", functions::min, functions::min, x, axes, keep);
}
Tensor all(const Terms& x, const AxisSet& axes, KeepDims keep) {
  return reduce("all", functions::all, functions::all, x, axes, keep);
}
Tensor any(const Terms& x, const AxisSet& axes, KeepDims keep) {
  return reduce("any", functions::any, functions::any, x, axes, keep);
}

}  // namespace strida::mpi
