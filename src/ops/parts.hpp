// Small pieces from which the functions are composed.
#pragma once

#include <array>
#include <optional>

#include <strida/manipulation.hpp>

#include "ops/convert.hpp"

namespace strida::detail {

inline Expr mapped(const Expr& x, const AffineMap& map) {
  return Expr(make_affine(typed(x).node(), map));
}

/// As `Tensor::slice`.
inline Expr slice(const Expr& x, int64_t axis, const Index& index) {
  return mapped(x, slice_map(x.shape(), axis, index));
}

inline Expr flatten(const Expr& x) { return reshape(x, {x.size()}); }

/// 0, 1, 2, ... on whatever device they meet.
inline Expr positions(int64_t count, DType dtype = DType::Int64) {
  return Expr(make_iota(count, dtype, nullptr));
}

/// The narrower of int32 and int64 that holds a number.
inline DType index_type(int64_t most) { return most <= INT32_MAX ? DType::Int32 : DType::Int64; }

/// A value of this shape for an operand that is empty, and so must not be read.
inline Expr zeros_beside(const Expr& x, const Shape& shape, std::optional<DType> dtype = {}) {
  return uniform(x, shape, cast("zeros", 0, dtype.value_or(x.dtype())));
}

/// The same for two operands, which must share a device.
inline Expr zeros_beside(const char* operation, const Expr& a, const Expr& b, const Shape& shape,
                         DType dtype) {
  Backend* backend = common_backend(operation, a.node().backend, b.node().backend);
  checked_size(operation, shape);
  return zeros_beside(a.node().backend == backend ? a : b, shape, dtype);
}

/// A shape with one axis, or `count` from there on, replaced by any number.
inline Shape spliced(const Shape& shape, size_t axis, const Shape& lengths, size_t count = 1) {
  Shape result = std::span(shape.data(), axis);
  for (const int64_t length : lengths) result.push_back(length);
  for (size_t i = axis + count; i < shape.size(); ++i) result.push_back(shape[i]);
  return result;
}

/// Cut, or padded with zeros, at the end of each axis.
inline Expr fitted(Expr x, const Shape& shape) {
  std::vector<std::pair<int64_t, int64_t>> widths(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (x.shape()[axis] > shape[axis])
      x = slice(x, static_cast<int64_t>(axis), range(0, shape[axis]));
    widths[axis].second = shape[axis] - x.shape()[axis];
  }
  return x.shape() == shape ? x : pad(x, widths);
}

/// Both operands in their promoted dtype.
inline std::array<Expr, 2> promoted(const char* operation, const Expr& a, const Expr& b) {
  NodeRef operands[] = {Expr(a).take_node(), Expr(b).take_node()};
  const DType dtype = common_dtype(operation, operands);
  common_backend(operation, a.node().backend, b.node().backend);
  promote_together(operation, operands, dtype);
  return {Expr(std::move(operands[0])), Expr(std::move(operands[1]))};
}

inline Expr input_of(const Node& node, size_t i) { return Expr(NodeRef::share(node.inputs[i])); }

}  // namespace strida::detail
