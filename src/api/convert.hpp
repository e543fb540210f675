// Giving operands a dtype.
#pragma once

#include <string>

#include <strida/elementwise.hpp>
#include <strida/expr.hpp>

#include "graph/node.hpp"

namespace strida::detail {

/// The value in a dtype of its own kind or a higher one. It does not round to 16 bits. Throws
/// `DTypeError` for an integer number that the dtype cannot hold.
NodeRef promote(const char* operation, NodeRef value, DType dtype);
inline Expr promote(const char* operation, Expr value, DType dtype) {
  return Expr(promote(operation, std::move(value).take_node(), dtype));
}

/// The value in any dtype, rounded to it.
Expr cast(const char* operation, Expr value, DType dtype);

/// The value as memory of its dtype would hold it, which differs only for a computed 16-bit float.
inline Expr rounded(Expr value) {
  const DType dtype = value.dtype();
  return stored_type(value.node()) == dtype ? value : cast("round", std::move(value), dtype);
}

/// The value, with a bare number given its default dtype.
inline Expr typed(const Expr& value) {
  return value.node().is_number() ? promote("convert", value, value.dtype()) : value;
}

/// The dtype of an operation on these, where a number takes the type of the tensors beside it.
/// With `inexact`, bools and integers become floating.
DType common_dtype(const char* operation, std::span<const NodeRef> operands, bool inexact = false);

/// An integer number's value.
inline Int128 exact(const Scalar& integer) {
  return is_signed(integer.dtype()) ? Int128{static_cast<int64_t>(integer.bits())}
                                    : Int128{integer.bits()};
}

/// Where an integer number lies against an integer dtype's range: below (-1), in (0) or above (1).
int compare_to_range(const Scalar& number, DType dtype);

/// A fixed number of one of Strida's own formulas, in a dtype that is not complex.
Expr literal(DType dtype, double value);

/// One value all over a shape, on the device of `like`.
Expr uniform(const Expr& like, const Shape& shape, const Expr& value);

/// An op as back ends know it, on operands that have their dtype already.
template <class... Operands>
Expr primitive(Op op, DType dtype, Operands... operands) {
  NodeRef nodes[] = {std::move(operands).take_node()...};
  return Expr(make_apply(info(op).name, op, dtype, nodes));
}

/// A complex value from its parts.
inline Expr join_complex(Expr re, Expr im) {
  const DType dtype = complex_type(re.dtype());
  return primitive(Op::Complex, dtype, std::move(re), std::move(im));
}

/// A number as C++ would print it, for messages.
std::string to_string(const Scalar& number);

}  // namespace strida::detail
