// Reading by index.
#include "core/text.hpp"
#include "ops/index/indexing.hpp"

namespace strida {
namespace detail {
namespace {

/// Of operands that have one rank, and whose other axes broadcast.
Expr gather(Indexer indexer, const Expr& x, const Expr& indices, size_t axis) {
  const char* operation = name_of(indexer);
  check_numeric(operation, x.dtype());
  const Shape shape = broadcast(operation, spliced(x.shape(), axis, {1}), indices.shape());
  if (product(shape) == 0) return zeros_beside(operation, x, indices, shape, x.dtype());
  if (x.shape()[axis] == 0)
    fail<IndexError>(operation, "axis ", axis, " is empty, so no index is in range");
  return Expr(make_gather(x.node(), indices.node(), shape, axis, indexer));
}

}  // namespace

Expr as_indices(const char* operation, const Expr& indices) {
  if (!is_integer(indices.dtype())) {
    fail<DTypeError>(
        operation, "indices must be integers, not ", indices.dtype(),
        indices.dtype() == DType::Bool ? ": for a mask, see masked_select and masked_assign" : "");
  }
  return typed(indices);
}

bool mask_fits(const Shape& mask, const Shape& shape, size_t first_axis) {
  if (first_axis + mask.size() > shape.size()) return false;
  for (size_t i = 0; i < mask.size(); ++i) {
    if (mask[i] != 0 && mask[i] != shape[first_axis + i]) return false;
  }
  return true;
}

Expr take_as(Indexer indexer, const Expr& x, const Expr& indices, size_t axis) {
  const Shape shape = spliced(x.shape(), axis, indices.shape());
  checked_size(name_of(indexer), shape);
  // Each gains axes of length 1 where the other has its own. A 0-d index has one for the while.
  const Shape own = indices.rank() == 0 ? Shape{1} : indices.shape();
  Shape source = filled(own.size(), 1);
  source[0] = x.shape()[axis];
  return reshape(gather(indexer, reshape(x, spliced(x.shape(), axis, source)),
                        reshape(as_indices(name_of(indexer), indices),
                                spliced(filled(x.shape().size(), 1), axis, own)),
                        axis),
                 shape);
}

}  // namespace detail

using namespace detail;

Expr functions::take(const Expr& x, const Expr& indices, std::optional<int64_t> axis) {
  if (!axis) return take_as(Indexer::Take, flatten(x), indices, 0);
  return take_as(Indexer::Take, x, indices, normalize_axis("take", *axis, x.shape().size()));
}

Expr functions::take_along_axis(const Expr& x, const Expr& indices, int64_t axis) {
  const size_t along = normalize_axis("take_along_axis", axis, x.shape().size());
  bool fits = indices.rank() == x.rank();
  for (size_t i = 0; fits && i < x.shape().size(); ++i) {
    const int64_t own = indices.shape()[i];
    fits = i == along || own == x.shape()[i] || own == 1 || x.shape()[i] == 1;
  }
  if (!fits) {
    fail<ShapeError>("take_along_axis", "indices of shape ", indices.shape(),
                     " do not match shape ", x.shape(), " on the axes other than ", along);
  }
  return gather(Indexer::TakeAlongAxis, x, as_indices("take_along_axis", indices), along);
}

}  // namespace strida
