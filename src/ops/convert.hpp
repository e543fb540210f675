// Giving operands a dtype.
#pragma once

#include <strida/elementwise.hpp>
#include <strida/expr.hpp>

#include "core/scalars.hpp"
#include "graph/node.hpp"
#include "runtime/tracing.hpp"

namespace strida::detail {

/// A dtype as the second number of a `ScalarRule`, and back.
inline Scalar as_parameter(DType dtype) { return static_cast<int>(dtype); }
inline DType dtype_in(const Scalar& parameter) { return static_cast<DType>(parameter.bits()); }

/// The value in a dtype of its own kind or a higher one. It does not round to 16 bits. Throws
/// `DTypeError` for an integer number that the dtype cannot hold.
NodeRef promote(const char* operation, NodeRef value, DType dtype);
inline Expr promote(const char* operation, Expr value, DType dtype) {
  return Expr(promote(operation, std::move(value).take_node(), dtype));
}

/// Throws as `promote` does.
inline void check_holds(const char* operation, DType dtype, const Scalar& number) {
  promote(operation, make_number(number), dtype);
}

/// The value in any dtype, rounded to it.
Expr cast(const char* operation, Expr value, DType dtype);

/// The value as memory of its dtype would hold it, which differs only for a computed 16-bit float.
inline Expr rounded(Expr value) {
  const DType dtype = value.dtype();
  return stored_type(value.node()) == dtype ? value : cast("round", std::move(value), dtype);
}

/// As `promote`, where no operand asked for the dtype. If it has single precision, the result has a
/// twin.
NodeRef promote_by_default(const char* operation, NodeRef value, DType dtype);

inline Expr promote_by_default(const char* operation, Expr value, DType dtype) {
  return Expr(promote_by_default(operation, std::move(value).take_node(), dtype));
}

/// Promotes operands in place, to their common dtype.
void promote_together(const char* operation, std::span<NodeRef> operands, DType dtype);

/// The value, with a bare number given its default dtype.
inline Expr typed(const Expr& value) {
  return value.node().is_number() ? promote_by_default("convert", value, value.dtype()) : value;
}

/// The value in its own dtype, whatever it meets.
inline Expr pinned(const Expr& value) { return Expr(with_twin(value.node(), {})); }

/// The twin of a value that has one.
inline Expr twin_of(const Expr& value) { return Expr(NodeRef::share(value.node().twin)); }

inline Expr with_twin(const Expr& value, Expr twin) {
  return Expr(with_twin(value.node(), std::move(twin).take_node()));
}

/// `formula(x)`, for one that is not the same graph in both precisions.
template <class Formula>
Expr in_each_precision(const Expr& x, const Formula& formula) {
  return x.node().twin == nullptr ? formula(x) : with_twin(formula(pinned(x)), formula(twin_of(x)));
}

/// The dtype of an operation on these, where a number takes the type of the tensors beside it.
/// With `inexact`, bools and integers become floating.
DType common_dtype(const char* operation, std::span<const NodeRef> operands, bool inexact = false);

/// A fixed number of one of Strida's own formulas, in a dtype that is not complex.
Expr literal(DType dtype, double value);

/// One value all over a shape, on the device of `like`.
Expr uniform(const Expr& like, const Shape& shape, const Expr& value);

/// An op as back ends know it, on operands that have their dtype already.
template <class... Operands>
Expr primitive(ScalarOp op, DType dtype, Operands... operands) {
  NodeRef nodes[] = {std::move(operands).take_node()...};
  return Expr(make_apply(info(op).name, op, dtype, nodes));
}

/// A complex value from its parts.
inline Expr join_complex(Expr re, Expr im) {
  const DType dtype = complex_type(re.dtype());
  return primitive(ScalarOp::Complex, dtype, std::move(re), std::move(im));
}

}  // namespace strida::detail
