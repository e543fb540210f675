// Ops that are formulas over other ops, so that no back end has to know them.
#pragma once

#include <optional>
#include <span>

#include "ops/convert.hpp"

namespace strida::detail {

/// The op on real operands of one dtype, unless back ends have it themselves.
Expr compose_real(ScalarOp op, const Expr& x, const Expr& y);

/// Whether `compose_real` is what computes an op on a dtype.
constexpr bool is_composed(ScalarOp op, DType dtype) {
  if (op == ScalarOp::Real || op == ScalarOp::Imag) return true;
  if (dtype == DType::Bool && (op == ScalarOp::Add || op == ScalarOp::Invert)) return true;
  return info(op).source(dtype).empty();
}

/// The op on complex operands of one dtype.
Expr compose_complex(ScalarOp op, const Expr& x, const Expr& y);

}  // namespace strida::detail
