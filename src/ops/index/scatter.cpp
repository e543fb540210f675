#include "ops/index/scatter.hpp"
#include "ops/derivatives/tangents.hpp"

#include <algorithm>
#include <utility>

#include <strida/sorting.hpp>

#include "core/text.hpp"
#include "graph/op_def.hpp"
#include "ops/index/indexing.hpp"

namespace strida::detail {
namespace {

// The inputs of each op are the indices, the values and the base.

ValueTypes like_base(Inputs inputs, const Attributes& /*attributes*/) {
  return {{inputs[2].dtype(), inputs[2].shape()}};
}

ValueTypes like_stored_base(Inputs inputs, const Attributes& /*attributes*/) {
  return {{inputs[2].dtype(), inputs[2].shape(), true}};
}

/// Devices add nothing narrower than 4 bytes, and 16-bit floats must round once, so the sums are
/// made in a wider copy.
Values add_in_wider_copy(const Node& node, Inputs inputs) {
  constexpr int64_t sparse = 64;  // Then sorting the indices costs less than copying the base.
  const auto axes = unpack<ScatteredAxes>(node.parameters);
  const Expr& indices = inputs[0];
  const Expr& values = inputs[1];
  const Expr& base = inputs[2];
  const DType wider = is_half(node.dtype) ? DType::Float32 : DType::Int32;
  const int64_t length = node.shape[axes.first];
  if (indices.size() > length / sparse)
    return {astype(scatter_added(astype(base, wider), indices, values, axes), node.dtype)};

  // Only the slices that are named. Where one is named twice, its first copy serves.
  const Expr named = take_as(axes.indexer, positions(length), indices, 0);
  const Expr sorted = sort(flatten(named));
  const Expr copies = searchsorted(sorted, named);
  const Expr sums =
      scatter_added(astype(take(base, sorted, axes.first), wider), copies, values, axes);
  return {scattered(base, indices, take_along_axis(sums, copies, axes.first), axes)};
}

Tangents scatter_jvp(const Node& node, const Point& at) {
  const auto tangent = [&](size_t i) { return or_zeros(at.tangents[i], at.inputs[i]); };
  const Expr values = node.def->library != nullptr ? rounded(tangent(1)) : tangent(1);
  return {make_op(*node.def, {at.inputs[0], values, tangent(2)}, node.parameters)};
}

/// The elements of a value like the base that the indices name.
Expr at_indices(const Expr& x, const Expr& indices, ScatteredAxes axes) {
  const std::span<const int64_t> named = std::span(x.shape()).subspan(axes.first, axes.count);
  const Expr flat = reshape(x, spliced(x.shape(), axes.first, {product(named)}, axes.count));
  return Expr(make_gather(flat.node(), indices.node(),
                          scattered_shape(x.shape(), axes, indices.shape()), axes.first,
                          axes.indexer));
}

/// A broadcast index is the same all along some axes, and is better read once.
Expr without_repeats(const Expr& indices, size_t kept_axis) {
  const Node& node = indices.node();
  Expr fewer = indices;
  for (int axis = 0; axis < indices.rank(); ++axis) {
    const auto walks = [&](const AffineMap::Link& link) {
      return std::cmp_equal(link.result_axis, axis) && link.step != 0;
    };
    const bool repeats = node.view ? node.view->layout.strides()[axis] == 0
                                   : node.type == Node::Type::Affine &&
                                         std::ranges::none_of(map_of(node).links, walks);
    if (repeats && std::cmp_not_equal(axis, kept_axis)) fewer = slice(fewer, axis, range(0, 1));
  }
  return fewer;
}

Tangents scatter_add_transpose(const Node& node, Inputs inputs, InputSet /*linear*/,
                               const Expr& cotangent) {
  const auto axes = unpack<ScatteredAxes>(node.parameters);
  const Expr taken = at_indices(cotangent, without_repeats(inputs[0], axes.first), axes);
  return {std::nullopt, summed_to(taken, inputs[1].shape()), cotangent};
}

/// Only the last value to go to each place has a cotangent.
Tangents scatter_transpose(const Node& node, Inputs inputs, InputSet /*linear*/,
                           const Expr& cotangent) {
  const auto axes = unpack<ScatteredAxes>(node.parameters);
  const Expr indices = without_repeats(inputs[0], axes.first);
  const int64_t count = indices.shape()[axes.first];
  Expr taken = at_indices(cotangent, indices, axes);
  if (count > 1 && !axes.has_distinct_indices) {
    const Expr order = reshape(positions(count, index_type(count)),
                               spliced(filled(indices.rank(), 1), axes.first, {count}));
    const Shape places =
        spliced(indices.shape(), axes.first, std::span(node.shape).subspan(axes.first, axes.count));
    const Expr last =
        scattered(zeros_beside(cotangent, places, order.dtype()), indices, order, axes);
    taken = where(at_indices(last, indices, axes) == order, taken, 0);
  }
  return {std::nullopt, taken, scattered(cotangent, indices, 0, axes)};
}

Values batch_scatter(const Node& node, Inputs inputs, InputSet /*batched*/) {
  auto axes = unpack<ScatteredAxes>(node.parameters);
  ++axes.first;
  Expr values = inputs[1];
  while (values.rank() < inputs[0].rank()) values = expand_dims(values, 1);
  return {make_op(*node.def, {inputs[0], values, inputs[2]}, pack(axes))};
}

constexpr OpDef scatter_def = {.name = "scatter",
                               .infer = like_stored_base,
                               .library = &scatter_op,
                               .jvp = scatter_jvp,
                               .transpose = scatter_transpose,
                               .batch = batch_scatter};
constexpr OpDef scatter_add_def = {.name = "scatter_add",
                                   .infer = like_stored_base,
                                   .library = &scatter_add_op,
                                   .jvp = scatter_jvp,
                                   .transpose = scatter_add_transpose,
                                   .batch = batch_scatter};
constexpr OpDef narrow_scatter_add_def = {.name = "scatter_add",
                                          .infer = like_base,
                                          .decompose = add_in_wider_copy,
                                          .jvp = scatter_jvp,
                                          .transpose = scatter_add_transpose,
                                          .batch = batch_scatter};

Expr make_scatter(const OpDef& def, const Expr& base, const Expr& indices, const Expr& values,
                  ScatteredAxes axes) {
  const Shape shape = scattered_shape(base.shape(), axes, indices.shape());
  if (product(shape) == 0) return base;
  if (base.size() == 0)
    fail<IndexError>(name_of(axes.indexer), "axis ", +axes.first,
                     " is empty, so no index is in range");
  if (def.library == nullptr) return make_op(def, {indices, values, base}, pack(axes));
  const auto spread = [&](const Expr& x) {
    return x.shape() == shape ? x : broadcast_to(x, shape);
  };
  return make_op(def, {spread(indices), spread(rounded(values)), base}, pack(axes));
}

}  // namespace

Shape scattered_shape(const Shape& base, ScatteredAxes axes, const Shape& indices) {
  return spliced(base, axes.first, {indices[axes.first]}, axes.count);
}

Expr scattered(const Expr& base, const Expr& indices, const Expr& values, ScatteredAxes axes) {
  return make_scatter(scatter_def, base, indices, cast(name_of(axes.indexer), values, base.dtype()),
                      axes);
}

Expr scatter_added(const Expr& base, const Expr& indices, const Expr& values, ScatteredAxes axes) {
  const char* operation = name_of(axes.indexer);
  const DType dtype = base.dtype();
  const Expr terms =
      is_half(dtype) ? promote(operation, values, dtype) : cast(operation, values, dtype);
  return make_scatter(size_of(dtype) < 4 ? narrow_scatter_add_def : scatter_add_def, base, indices,
                      terms, axes);
}

}  // namespace strida::detail
