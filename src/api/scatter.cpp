// Writing by index.
#include <strida/creation.hpp>
#include <strida/sorting.hpp>

#include "api/assign.hpp"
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

void scatter_now(CallAttributes attributes, const Tensor& target, const Expr& indices,
                 const Expr& values, const View* part = nullptr);

/// Devices add nothing narrower than 4 bytes, and 16-bit floats must round once, so the sums are
/// made in a wider copy.
void add_narrow(CallAttributes attributes, const Tensor& target, const Expr& indices,
                const Expr& values) {
  constexpr int64_t sparse = 64;  // Then sorting the indices costs less than copying the target.
  const DType dtype = target.dtype();
  const Options wider = {.dtype = is_half(dtype) ? DType::Float32 : DType::Int32};
  const int64_t length = target.shape()[attributes.axis];
  if (indices.size() > length / sparse) {
    const Tensor wide = eval(target, wider);
    scatter_now(attributes, wide, indices, values);
    return assign_as(name_of(attributes.indexer), target, astype(wide, dtype));
  }
  // Only the slices that are named. Where one is named twice, its first copy serves.
  const Options there = {.device = target.device()};
  const Tensor named = eval(take_as(attributes.indexer, positions(length), indices, 0), there);
  const Tensor sorted = sort(flatten(named));
  const Tensor wide = eval(take(target, sorted, attributes.axis), wider);
  const Tensor copies = searchsorted(sorted, named);
  scatter_now(attributes, wide, copies, values);
  attributes.type = CallAttributes::Type::Scatter;
  scatter_now(attributes, target, indices,
              astype(take_along_axis(wide, copies, attributes.axis), dtype));
}

/// Of checked operands that broadcast to the target's shape, but for the task's axis. The indices
/// may be known to stay within a `part` of the target.
void scatter_now(CallAttributes attributes, const Tensor& target, const Expr& indices,
                 const Expr& values, const View* part) {
  const char* operation = name_of(attributes.indexer);
  const DType dtype = target.dtype();
  const Shape shape = spliced(target.shape(), attributes.axis, {indices.shape()[attributes.axis]});
  const bool adds = attributes.type == CallAttributes::Type::ScatterAdd;
  Expr converted =
      adds && is_half(dtype) ? promote(operation, values, dtype) : cast(operation, values, dtype);
  if (product(shape) == 0) return;
  if (target.size() == 0)
    fail<IndexError>(operation, "axis ", +attributes.axis, " is empty, so no index is in range");

  if (adds && is_complex(dtype)) {
    // Either may read the target, which the first half changes.
    const Tensor places = eval(indices, {.device = target.device()});
    const Tensor terms = eval(converted, {.device = target.device()});
    scatter_now(attributes, target.real(), places, terms.real());
    return scatter_now(attributes, target.imag(), places, terms.imag());
  }
  if (adds && size_of(dtype) < 4) return add_narrow(attributes, target, indices, converted);
  if (stored_type(converted.node()) != dtype)
    converted = primitive(ScalarOp::Cast, dtype, converted);
  const NodeRef node =
      make_call(operation, attributes, dtype, target.shape(),
                {&broadcast_to(indices, shape).node(), &broadcast_to(converted, shape).node()});
  const Output output = {&target.view(), node.get(), part};
  evaluate(target.view().backend(), {&output, 1});
}

void scatter_along(CallAttributes attributes, const Tensor& target, const Expr& indices,
                   const Expr& values, int64_t axis) {
  const char* operation = name_of(attributes.indexer);
  attributes.axis =
      static_cast<std::uint8_t>(normalize_axis(operation, axis, target.shape().size()));
  bool fits = indices.rank() == target.rank();
  for (int i = 0; fits && i < target.rank(); ++i)
    fits =
        i == attributes.axis || indices.shape()[i] == target.shape()[i] || indices.shape()[i] == 1;
  if (!fits) {
    fail<ShapeError>(operation, "indices of shape ", indices.shape(),
                     " do not match the target's shape ", target.shape(),
                     " on the axes other than ", +attributes.axis);
  }
  const Shape shape = spliced(target.shape(), attributes.axis, {indices.shape()[attributes.axis]});
  scatter_now(attributes, target, as_indices(operation, indices),
              checked_values(operation, target, indices, values, shape));
}

void put_along(CallAttributes attributes, const Tensor& target, const Expr& indices,
               const Expr& values, const View* part = nullptr) {
  const Shape shape = spliced(target.shape(), attributes.axis, indices.shape());
  Expr slices = checked_values("put", target, indices, values, shape);
  if (slices.size() != 1) {
    slices = reshape(broadcast_to(slices, shape),
                     spliced(target.shape(), attributes.axis, {indices.size()}));
  } else if (slices.rank() > 0) {
    slices = reshape(slices, {});
  }
  const Shape column = spliced(filled(target.shape().size(), 1), attributes.axis, {indices.size()});
  scatter_now(attributes, target, reshape(as_indices("put", indices), column), slices, part);
}

}  // namespace

void put_by_offsets(const Tensor& target, const Expr& values,
                    const std::function<Expr(const Expr&)>& select) {
  check_distinct_elements("put", target.view());
  const Layout& layout = target.layout();
  const int64_t lowest = reach(layout).low;
  Expr offsets = uniform(target, layout.shape(), typed(-lowest));
  for (int axis = 0; axis < layout.rank(); ++axis) {
    Shape column = {layout.shape()[axis]};
    column.resize(layout.rank() - axis, 1);
    offsets = offsets + reshape(positions(column[0]), column) * layout.strides()[axis];
  }
  const Tensor all = target.as_strided(Layout({layout.extent()}, {1}, layout.offset() + lowest));
  put_along({.type = CallAttributes::Type::Scatter, .indexer = Indexer::Put}, all, select(offsets),
            values, &target.view());
}

void put_distinct(const Tensor& target, const Expr& indices, const Expr& values) {
  put_along({.type = CallAttributes::Type::Scatter, .has_distinct_indices = true}, target, indices,
            values);
}

}  // namespace detail

using namespace detail;

void functions::put(Target target, const Expr& indices, const Expr& values,
                    std::optional<int64_t> axis) {
  const Tensor& tensor = target.tensor;
  CallAttributes attributes = {.type = CallAttributes::Type::Scatter, .indexer = Indexer::Put};
  if (axis) {
    attributes.axis =
        static_cast<std::uint8_t>(normalize_axis("put", *axis, tensor.shape().size()));
    return put_along(attributes, tensor, indices, values);
  }
  if (reshaped(tensor.layout(), {tensor.size()}))
    return put_along(attributes, tensor.reshape({tensor.size()}), indices, values);
  put_by_offsets(tensor, values, [&](const Expr& offsets) {
    return take_as(Indexer::Put, flatten(offsets), indices, 0);
  });
}

void functions::scatter(Target target, const Expr& indices, const Expr& values, int64_t axis) {
  scatter_along({.type = CallAttributes::Type::Scatter, .indexer = Indexer::Scatter}, target.tensor,
                indices, values, axis);
}

void functions::scatter_add(Target target, const Expr& indices, const Expr& values, int64_t axis) {
  scatter_along({.type = CallAttributes::Type::ScatterAdd, .indexer = Indexer::ScatterAdd},
                target.tensor, indices, values, axis);
}

}  // namespace strida
