#include <strida/expr.hpp>

#include "core/text.hpp"
#include "ops/convert.hpp"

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
Device Expr::device() const {
  return node().backend != nullptr ? Device(*node().backend) : Device();
}

Expr Expr::operator()(std::span<const Index> indices) const {
  return Expr(make_affine(typed(*this).node(), index_map(shape(), indices)));
}

}  // namespace strida
