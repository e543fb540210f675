// Ops that are formulas over other ops, so that no back end has to know them.
#pragma once

#include <optional>
#include <span>

#include "ops/convert.hpp"

namespace strida::detail {

/// The op on real operands of one dtype, unless back ends have it themselves.
Expr compose_real(Op op, const Expr& x, const Expr& y);

/// Whether `compose_real` is what computes an op on a dtype.
constexpr bool is_composed(Op op, DType dtype) {
  if (op == Op::Real || op == Op::Imag) return true;
  if (dtype == DType::Bool && (op == Op::Add || op == Op::Invert)) return true;
  return info(op).source(dtype).empty();
}

/// The op on complex operands of one dtype.
Expr compose_complex(Op op, const Expr& x, const Expr& y);

}  // namespace strida::detail
