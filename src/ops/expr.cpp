#include <strida/expr.hpp>

#include "core/text.hpp"
#include "ops/parts.hpp"

namespace strida {

using namespace detail;

Expr::Expr(const Tensor& tensor) : node_(make_leaf(tensor.view())) {}

Expr::Expr(Scalar number) : node_(make_number(number)) {}

const Node& Expr::node() const {
  if (!node_) fail<Error>("Expr", "it has no value: it is default-constructed or moved from");
  return *node_;
}

NodeRef Expr::take_node() && {
  node();
  return std::move(node_);
}

const Shape& Expr::shape() const { return node().shape; }
int64_t Expr::size() const { return product(shape()); }
DType Expr::dtype() const { return node().dtype; }
Device Expr::device() const { return device_or_default(node().backend); }

Expr Expr::operator()(std::span<const Index> indices) const {
  return mapped(*this, index_map(shape(), indices));
}

Expr Expr::slice(int64_t axis, const Index& index) const {
  return detail::slice(*this, axis, index);
}

Expr Expr::permute(const Axes& axes) const {
  return mapped(*this, permute_map("permute", shape(), axes));
}

Expr Expr::transpose() const { return permute(reversed_axes(rank())); }

Expr Expr::transpose(int64_t axis1, int64_t axis2) const {
  return permute(swapped_axes("transpose", rank(), axis1, axis2));
}

Expr Expr::flip(const AxisSet& axes) const { return functions::flip(*this, axes); }
Expr Expr::reshape(const Shape& shape) const { return functions::reshape(*this, shape); }
Expr Expr::broadcast_to(const Shape& shape) const { return functions::broadcast_to(*this, shape); }
Expr Expr::squeeze(const AxisSet& axes) const { return functions::squeeze(*this, axes); }
Expr Expr::expand_dims(const AxisSet& axes) const { return functions::expand_dims(*this, axes); }

Expr Expr::diagonal(int64_t offset, int64_t axis1, int64_t axis2) const {
  return functions::diagonal(*this, offset, axis1, axis2);
}

Expr Expr::windows(const Shape& sizes, const IntList& steps) const {
  return functions::windows(*this, sizes, steps);
}

Expr Expr::real() const { return functions::real(*this); }
Expr Expr::imag() const { return functions::imag(*this); }
Expr Expr::to(DType dtype) const { return astype(*this, dtype); }

}  // namespace strida
