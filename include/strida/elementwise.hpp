// Element-wise functions and operators. Operands broadcast and promote; each function throws
// `ShapeError`, `DTypeError` or `DeviceError` at the call where they cannot.
#pragma once

#include <optional>

#include <strida/expr.hpp>
#include <strida/index.hpp>
#include <strida/tensor.hpp>

namespace strida {
namespace detail {

/// An operand that may be left out, such as a bound of `clip`: a value, or `none`.
struct Limit {
  Limit(None /*open*/) {}
  template <class T>
  requires std::is_convertible_v<const T&, Expr> Limit(const T& bound) : value(bound) {}
  std::optional<Expr> value;
};

}  // namespace detail

namespace functions {

/// Arithmetic. Integers wrap. On bools, `add` is or and `multiply` is and.
Expr add(Expr x, Expr y);
Expr subtract(Expr x, Expr y);
Expr multiply(Expr x, Expr y);
Expr negative(Expr x);
Expr positive(Expr x);
Expr square(Expr x);

/// True division: integers become floating first.
Expr divide(Expr x, Expr y);
Expr reciprocal(Expr x);

/// Division that rounds down, and what it leaves, with the divisor's sign. Integer division by
/// zero gives 0.
Expr floor_divide(Expr x, Expr y);
Expr remainder(Expr x, Expr y);

/// `x` to the power `y`. A negative integer power truncates toward zero.
Expr pow(Expr x, Expr y);

/// The magnitude, which is real for complex `x`; and `x` over its magnitude, or 0.
Expr abs(Expr x);
Expr sign(Expr x);

/// The larger or the smaller operand; NaN if either is.
Expr maximum(Expr x, Expr y);
Expr minimum(Expr x, Expr y);

/// Rounding to an integer value, in the operand's dtype. `round` takes ties to even.
Expr ceil(Expr x);
Expr floor(Expr x);
Expr round(Expr x);
Expr trunc(Expr x);

/// Roots: `rsqrt` is `1 / sqrt(x)`, and `hypot` is `sqrt(x*x + y*y)` without overflow.
Expr sqrt(Expr x);
Expr rsqrt(Expr x);
Expr hypot(Expr x, Expr y);

/// Exponentials and logarithms. `logaddexp` is `log(exp(x) + exp(y))` without overflow.
Expr exp(Expr x);
Expr expm1(Expr x);
Expr log(Expr x);
Expr log1p(Expr x);
Expr log2(Expr x);
Expr log10(Expr x);
Expr logaddexp(Expr x, Expr y);

/// Trigonometry, in radians. `atan2(x, y)` is the angle whose tangent is `x / y`.
Expr sin(Expr x);
Expr cos(Expr x);
Expr tan(Expr x);
Expr asin(Expr x);
Expr acos(Expr x);
Expr atan(Expr x);
Expr atan2(Expr x, Expr y);

/// Hyperbolic functions.
Expr sinh(Expr x);
Expr cosh(Expr x);
Expr tanh(Expr x);
Expr asinh(Expr x);
Expr acosh(Expr x);
Expr atanh(Expr x);

/// The error function, `1 - erf(x)`, `log(abs(gamma(x)))` and `1 / (1 + exp(-x))`.
Expr erf(Expr x);
Expr erfc(Expr x);
Expr lgamma(Expr x);
Expr sigmoid(Expr x);

/// `x` with the sign of `y`; and the next value of the dtype after `x` toward `y`.
Expr copysign(Expr x, Expr y);
Expr nextafter(Expr x, Expr y);

/// The parts and the conjugate of a complex value. A real value has an imaginary part of 0.
Expr real(Expr x);
Expr imag(Expr x);
Expr conj(Expr x);

/// Comparisons, giving bool. Integers compare by their true values, whatever their dtypes.
Expr equal(Expr x, Expr y);
Expr not_equal(Expr x, Expr y);
Expr less(Expr x, Expr y);
Expr less_equal(Expr x, Expr y);
Expr greater(Expr x, Expr y);
Expr greater_equal(Expr x, Expr y);

/// Classification, giving bool.
Expr isfinite(Expr x);
Expr isinf(Expr x);
Expr isnan(Expr x);
Expr signbit(Expr x);

/// Logic on truth values, where anything but 0 is true.
Expr logical_and(Expr x, Expr y);
Expr logical_or(Expr x, Expr y);
Expr logical_xor(Expr x, Expr y);
Expr logical_not(Expr x);

/// Bit operations on integers and bools.
Expr bitwise_and(Expr x, Expr y);
Expr bitwise_or(Expr x, Expr y);
Expr bitwise_xor(Expr x, Expr y);
Expr bitwise_invert(Expr x);

/// Shifts. A count that is negative or past the width shifts every bit out.
Expr bitwise_left_shift(Expr x, Expr y);
Expr bitwise_right_shift(Expr x, Expr y);

/// `x` where the condition holds, else `y`.
Expr where(Expr condition, Expr x, Expr y);

/// `x` limited to a range, in its own dtype unless a bound is of a higher kind. NaN stays NaN.
Expr clip(Expr x, const detail::Limit& low = none, const detail::Limit& high = none);

/// Converts to any dtype. Floats become integers by truncating and saturating, NaN giving 0.
/// Complex to real throws `DTypeError`: say `real(x)` or `abs(x)`.
Expr astype(Expr x, DType dtype);

/// The same bytes as another dtype, as NumPy's `view`: where the sizes differ, so does the length
/// of the last axis. Of a tensor it is a view if strides can express that, which `asarray` then
/// gives.
Expr bitcast(const Expr& x, DType dtype);

}  // namespace functions

namespace operators {

// There is no `&&` or `||`, which could not short-circuit: use `&` and `|`.
Expr operator+(Expr x, Expr y);
Expr operator-(Expr x, Expr y);
Expr operator*(Expr x, Expr y);
Expr operator/(Expr x, Expr y);
Expr operator%(Expr x, Expr y);
Expr operator&(Expr x, Expr y);
Expr operator|(Expr x, Expr y);
Expr operator^(Expr x, Expr y);
Expr operator<<(Expr x, Expr y);
Expr operator>>(Expr x, Expr y);
Expr operator==(Expr x, Expr y);
Expr operator!=(Expr x, Expr y);
Expr operator<(Expr x, Expr y);
Expr operator<=(Expr x, Expr y);
Expr operator>(Expr x, Expr y);
Expr operator>=(Expr x, Expr y);
Expr operator+(Expr x);
Expr operator-(Expr x);
Expr operator~(Expr x);
Expr operator!(Expr x);
// Without these the built-in one would compete, through `operator bool`.
Expr operator!(const Tensor& x);
Expr operator!(const Selection& x);

}  // namespace operators
}  // namespace strida
