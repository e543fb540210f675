#include "ops/elementwise/composed.hpp"

#include <cmath>
#include <numbers>

#include "core/text.hpp"

namespace strida::detail {
namespace {

/// NumPy's floating `divmod`, in which the two results always agree with each other.
Expr floor_division(const Expr& x, const Expr& y, bool give_remainder) {
  const DType dtype = x.dtype();
  const Expr zero = literal(dtype, 0);
  const Expr left = primitive(ScalarOp::Fmod, dtype, x, y);
  const Expr overshot = (left != zero) & ((y < zero) != (left < zero));
  if (give_remainder)
    return where(left == zero, copysign(zero, y), where(overshot, left + y, left));
  const Expr nearly = (x - left) / y - astype(overshot, dtype);
  const Expr below = floor(nearly);
  const Expr whole = below + astype(nearly - below > literal(dtype, 0.5), dtype);
  return where(y == zero, x / y, where(nearly == zero, copysign(zero, x / y), whole));
}

Expr as_signed_bits(const Expr& x) {
  return primitive(ScalarOp::Bitcast, integer_type(size_of(x.dtype()), true), x);
}

Expr next_after(Expr x, Expr y) {
  const DType dtype = x.dtype();
  x = rounded(x);  // Even an integer that has become a 16-bit float.
  y = rounded(y);
  const Expr bits = as_signed_bits(x);
  const Expr one = literal(bits.dtype(), 1);
  const Expr zero = literal(dtype, 0);
  const Expr stepped = where((x < y) == (x > zero), bits + one, bits - one);
  const Expr next = where(x == zero, copysign(primitive(ScalarOp::Bitcast, dtype, one), y),
                          primitive(ScalarOp::Bitcast, dtype, stepped));
  return where(isnan(x) | isnan(y), x + y, where(x == y, y, next));
}

Expr compose_floating(ScalarOp op, const Expr& x, const Expr& y) {
  const auto number = [&](double value) { return literal(x.dtype(), value); };
  switch (op) {
    case ScalarOp::FloorDivide: return floor_division(x, y, false);
    case ScalarOp::Remainder: return floor_division(x, y, true);
    case ScalarOp::Reciprocal: return number(1) / x;
    case ScalarOp::Rsqrt: return number(1) / sqrt(x);
    case ScalarOp::Logaddexp:
      return maximum(x, y) + where(x == y, number(std::numbers::ln2), log1p(exp(-abs(x - y))));
    case ScalarOp::Sigmoid: {
      const Expr small = exp(-abs(x));  // Never overflows, and keeps the tail below zero.
      return where(x < number(0), small, number(1)) / (number(1) + small);
    }

    case ScalarOp::IsFinite: return abs(x) < number(INFINITY);
    case ScalarOp::IsInf: return abs(x) == number(INFINITY);
    case ScalarOp::Signbit: {
      const Expr bits = as_signed_bits(x);
      return bits < literal(bits.dtype(), 0);
    }
    default: internal_error("an op has neither source nor a formula");
  }
}

/// In float32, so that the formula's own comparisons round nothing.
Expr compose_half(ScalarOp op, const Expr& x, const Expr& y) {
  const char* name = info(op).name;
  const Expr result =
      compose_floating(op, promote(name, x, DType::Float32), promote(name, y, DType::Float32));
  return result.dtype() == DType::Bool ? result : promote(name, result, x.dtype());
}

Expr compose_integer(ScalarOp op, const Expr& x) {
  switch (op) {
    case ScalarOp::IsFinite: return uniform(x, x.shape(), literal(DType::Bool, 1));
    case ScalarOp::IsInf: return uniform(x, x.shape(), literal(DType::Bool, 0));
    case ScalarOp::Signbit: return x < literal(x.dtype(), 0);
    default: return x;  // The roundings.
  }
}

}  // namespace

Expr compose_real(ScalarOp op, const Expr& x, const Expr& y) {
  const DType dtype = x.dtype();
  switch (op) {
    case ScalarOp::Positive:
    case ScalarOp::Real:
    case ScalarOp::Conj: return x;
    case ScalarOp::Imag: return uniform(x, x.shape(), literal(dtype, 0));
    case ScalarOp::Square: return x * x;
    case ScalarOp::Sign: {
      const Expr zero = literal(dtype, 0);
      return where(x > zero, literal(dtype, 1), where(x < zero, -literal(dtype, 1), abs(x)));
    }
    case ScalarOp::Greater: return primitive(ScalarOp::Less, DType::Bool, y, x);
    case ScalarOp::GreaterEqual: return primitive(ScalarOp::LessEqual, DType::Bool, y, x);
    case ScalarOp::Nextafter: return next_after(x, y);
    case ScalarOp::IsNan: return not_equal(x, x);
    case ScalarOp::LogicalAnd: return x & y;
    case ScalarOp::Add:
    case ScalarOp::LogicalOr: return x | y;
    case ScalarOp::LogicalXor: return x ^ y;
    case ScalarOp::Invert:
    case ScalarOp::LogicalNot: return x ^ literal(dtype, 1);
    default:
      if (is_half(dtype)) return compose_half(op, x, y);
      return is_floating(dtype) ? compose_floating(op, x, y) : compose_integer(op, x);
  }
}

}  // namespace strida::detail
