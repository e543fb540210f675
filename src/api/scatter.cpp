// Writing by index.
#include <strida/creation.hpp>

#include "api/assign.hpp"
#include "api/indexing.hpp"
#include "core/text.hpp"
#include "plan/evaluate.hpp"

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

/// Of checked operands that broadcast to the target's shape, but for the task's axis.
void scatter_now(Task task, const Tensor& target, const Expr& indices, const Expr& values) {
  const char* operation = name_of(task.indexer);
  const DType dtype = target.dtype();
  const Shape shape = spliced(target.shape(), task.axis, {indices.shape()[task.axis]});
  const bool adds = task.type == Task::Type::ScatterAdd;
  Expr converted =
      adds && is_half(dtype) ? promote(operation, values, dtype) : cast(operation, values, dtype);
  if (product(shape) == 0) return;
  if (target.size() == 0)
    fail<IndexError>(operation, "axis ", +task.axis, " is empty, so no index is in range");

  if (adds && is_complex(dtype)) {
    const Tensor terms = eval(converted, {.device = target.device()});
    scatter_now(task, target.real(), indices, terms.real());
    return scatter_now(task, target.imag(), indices, terms.imag());
  }
  if (adds && size_of(dtype) < 4) {  // Devices add no narrower, and 16-bit floats round once.
    const Tensor wide = eval(target, {.dtype = is_half(dtype) ? DType::Float32 : DType::Int32});
    scatter_now(task, wide, indices, converted);
    return assign_as(operation, target, astype(wide, dtype));
  }
  if (stored_type(converted.node()) != dtype) converted = primitive(Op::Cast, dtype, converted);
  const NodeRef node =
      make_routine(operation, task, dtype, target.shape(),
                   {&broadcast_to(indices, shape).node(), &broadcast_to(converted, shape).node()});
  const Output output = {&target.view(), node.get()};
  evaluate(target.view().backend(), {&output, 1});
}

void scatter_along(Task task, const Tensor& target, const Expr& indices, const Expr& values,
                   int64_t axis) {
  const char* operation = name_of(task.indexer);
  task.axis = static_cast<std::uint8_t>(normalize_axis(operation, axis, target.shape().size()));
  bool fits = indices.rank() == target.rank();
  for (int i = 0; fits && i < target.rank(); ++i)
    fits = i == task.axis || indices.shape()[i] == target.shape()[i] || indices.shape()[i] == 1;
  if (!fits) {
    fail<ShapeError>(operation, "indices of shape ", indices.shape(),
                     " do not match the target's shape ", target.shape(),
                     " on the axes other than ", +task.axis);
  }
  const Shape shape = spliced(target.shape(), task.axis, {indices.shape()[task.axis]});
  scatter_now(task, target, as_indices(operation, indices),
              checked_values(operation, target, indices, values, shape));
}

void put_along(Task task, const Tensor& target, const Expr& indices, const Expr& values) {
  const Shape shape = spliced(target.shape(), task.axis, indices.shape());
  Expr slices = checked_values("put", target, indices, values, shape);
  if (slices.size() != 1) {
    slices =
        reshape(broadcast_to(slices, shape), spliced(target.shape(), task.axis, {indices.size()}));
  } else if (slices.rank() > 0) {
    slices = reshape(slices, {});
  }
  const Shape column = spliced(filled(target.shape().size(), 1), task.axis, {indices.size()});
  scatter_now(task, target, reshape(as_indices("put", indices), column), slices);
}

}  // namespace

void put_distinct(const Tensor& target, const Expr& indices, const Expr& values) {
  put_along({.type = Task::Type::Scatter, .has_distinct_indices = true}, target, indices, values);
}

}  // namespace detail

using namespace detail;

void functions::put(Target target, const Expr& indices, const Expr& values,
                    std::optional<int64_t> axis) {
  const Tensor& tensor = target.tensor;
  Task task = {.type = Task::Type::Scatter, .indexer = Indexer::Put};
  if (axis) {
    task.axis = static_cast<std::uint8_t>(normalize_axis("put", *axis, tensor.shape().size()));
    return put_along(task, tensor, indices, values);
  }
  if (reshaped(tensor.layout(), {tensor.size()}))
    return put_along(task, tensor.reshape({tensor.size()}), indices, values);
  // No stride leads through these elements in row-major order.
  checked_values("put", tensor, indices, values, indices.shape());
  const Tensor dense = eval(tensor);
  put_along(task, dense.reshape({-1}), indices, values);
  assign_as("put", tensor, dense);
}

void functions::scatter(Target target, const Expr& indices, const Expr& values, int64_t axis) {
  scatter_along({.type = Task::Type::Scatter, .indexer = Indexer::Scatter}, target.tensor, indices,
                values, axis);
}

void functions::scatter_add(Target target, const Expr& indices, const Expr& values, int64_t axis) {
  scatter_along({.type = Task::Type::ScatterAdd, .indexer = Indexer::ScatterAdd}, target.tensor,
                indices, values, axis);
}

}  // namespace strida
