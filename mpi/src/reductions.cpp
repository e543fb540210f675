// Each rank reduces its block. The partial results are the blocks of a small tensor, which every
// rank gathers and reduces again on its host: in one order, so that all get the same bits.
#include <algorithm>

#include "state.hpp"

namespace strida::mpi {

using detail::AxisSet;
using detail::Partition;
using std::int64_t;

namespace {

using Reduce = Expr (*)(const Expr&, const AxisSet&, KeepDims);

/// 16-bit floats are computed as float32, and must not round between the two stages.
DType unrounded(DType dtype) {
  return dtype == DType::Float16 || dtype == DType::BFloat16 ? DType::Float32 : dtype;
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
    for (int64_t axis = 0; axis < values.rank(); ++axis) {
      const auto names_it = [&](int64_t named) {
        return named == axis || named == axis - values.rank();
      };
      if (!given.is_all() && std::ranges::none_of(given.axes(), names_it)) continue;
      axes.push_back(axis);
      partials.shape[axis] =
          std::min(shape[axis], partials.grid[axis]);  // The blocks that are not empty.
    }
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
    int64_t count = 1;
    for (const int64_t axis : axes) count *= shape[axis];
    result = result / count;
  }
  return eval(result, {.dtype = outline.dtype(), .device = state.local.device()});
}

}  // namespace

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
