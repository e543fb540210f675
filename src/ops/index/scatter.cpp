#include "ops/index/scatter.hpp"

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

constexpr OpDef scatter_def = {
    .name = "scatter", .infer = like_stored_base, .library = &scatter_op};
constexpr OpDef scatter_add_def = {
    .name = "scatter_add", .infer = like_stored_base, .library = &scatter_add_op};
constexpr OpDef narrow_scatter_add_def = {
    .name = "scatter_add", .infer = like_base, .decompose = add_in_wider_copy};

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
