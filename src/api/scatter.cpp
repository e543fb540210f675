// Writing by index.
#include "ops/index/scatter.hpp"
#include "api/assign.hpp"
#include "api/indexing.hpp"
#include "core/text.hpp"
#include "exec/evaluate.hpp"
#include "ops/index/indexing.hpp"

namespace strida {
namespace detail {
namespace {

/// Checks everything, and gives the values without any leading axes that the shape lacks.
Expr checked_values(const char* operation, const Tensor& target, const Expr& indices,
                    const Expr& values, const Shape& shape) {
  check_numeric(operation, target.dtype());
  check_writable(operation, target.view());
  check_distinct_elements(operation, target.view());
  check_device(operation, target.view(), indices.node());
  check_device(operation, target.view(), values.node());
  checked_size(operation, shape);
  check_value(operation, values.node(), shape, target.dtype());
  const Shape& own = values.shape();
  if (own.size() <= shape.size()) return values;
  return reshape(values, std::span(own.data(), own.size()).last(shape.size()));
}

/// Assigns a scatter into the target's own elements to the target.
void update(decltype(scattered)& scatter, const Tensor& target, const Expr& indices,
            const Expr& values, ScatteredAxes axes) {
  // Other threads may be writing other elements.
  const Expr base(make_unversioned_leaf(target.view()));
  const Expr value = scatter(base, indices, values, axes);
  const Output output = {&target.view(), &value.node()};
  if (output.value != &base.node()) evaluate(target.view().backend(), {&output, 1});
}

void scatter_along(decltype(scattered)& scatter, Indexer indexer, const Tensor& target,
                   const Expr& indices, const Expr& values, int64_t given_axis) {
  const char* operation = name_of(indexer);
  const size_t axis = normalize_axis(operation, given_axis, target.shape().size());
  bool fits = indices.rank() == target.rank();
  for (size_t i = 0; fits && i < target.shape().size(); ++i)
    fits = i == axis || indices.shape()[i] == target.shape()[i] || indices.shape()[i] == 1;
  if (!fits) {
    fail<ShapeError>(operation, "indices of shape ", indices.shape(),
                     " do not match the target's shape ", target.shape(),
                     " on the axes other than ", axis);
  }
  const ScatteredAxes axes = {.first = static_cast<std::uint8_t>(axis), .indexer = indexer};
  const Shape shape = scattered_shape(target.shape(), axes, indices.shape());
  update(scatter, target, as_indices(operation, indices),
         checked_values(operation, target, indices, values, shape), axes);
}

}  // namespace

void put_along(ScatteredAxes axes, const Tensor& target, const Expr& indices, const Expr& values) {
  const Shape shape = spliced(target.shape(), axes.first, indices.shape(), axes.count);
  const Shape flat = spliced(target.shape(), axes.first, {indices.size()}, axes.count);
  Expr slices = checked_values("put", target, indices, values, shape);
  if (slices.size() != 1) {
    if (slices.shape() != shape) slices = broadcast_to(slices, shape);
    if (shape != flat) slices = reshape(slices, flat);
  } else if (slices.rank() > 0) {
    slices = reshape(slices, {});
  }
  const Shape column = spliced(filled(flat.size(), 1), axes.first, {indices.size()});
  update(scattered, target, reshape(as_indices("put", indices), column), slices, axes);
}

}  // namespace detail

using namespace detail;

void functions::put(Target target, const Expr& indices, const Expr& values,
                    std::optional<int64_t> axis) {
  const Tensor tensor = !axis && target.tensor.rank() == 0 ? target.tensor(newaxis) : target.tensor;
  ScatteredAxes axes = {.indexer = Indexer::Put};
  if (axis) {
    axes.first = static_cast<std::uint8_t>(normalize_axis("put", *axis, tensor.shape().size()));
  } else {
    axes.count = static_cast<std::uint8_t>(tensor.rank());
  }
  put_along(axes, tensor, indices, values);
}

void functions::scatter(Target target, const Expr& indices, const Expr& values, int64_t axis) {
  scatter_along(scattered, Indexer::Scatter, target.tensor, indices, values, axis);
}

void functions::scatter_add(Target target, const Expr& indices, const Expr& values, int64_t axis) {
  scatter_along(scatter_added, Indexer::ScatterAdd, target.tensor, indices, values, axis);
}

}  // namespace strida
