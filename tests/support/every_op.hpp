// The public element-wise functions, straight from the op table, so that a new row is tested.
#pragma once

#include <vector>

#include <strida/strida.hpp>

#include "ir/ops.hpp"

struct OpCase {
  const strida::detail::OpInfo& info;
  int arity;
  /// A unary op ignores `y`.
  strida::Expr (*call)(const strida::Expr& x, const strida::Expr& y);

  bool takes(strida::DType dtype) const { return info.takes(dtype); }
};

inline std::vector<OpCase> every_op() {
  using strida::Expr;
  using strida::detail::ScalarOp;
  return {
#define STRIDA_UNARY(op, name, ...)       \
  {strida::detail::info(ScalarOp::op), 1, \
   [](const Expr& x, const Expr&) { return strida::name(x); }},
#define STRIDA_BINARY(op, name, ...)      \
  {strida::detail::info(ScalarOp::op), 2, \
   [](const Expr& x, const Expr& y) { return strida::name(x, y); }},
#define STRIDA_INNER(...)
#include "ir/ops.def"
  };
}
