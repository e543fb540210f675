// Complex functions as formulas over real ones, with the branch cuts and special values of C.
// The inverse functions and tanh follow Kahan, "Branch Cuts for Complex Elementary Functions".
#include <cfloat>
#include <cmath>
#include <numbers>

#include "core/text.hpp"
#include "ops/elementwise/composed.hpp"

namespace strida::detail {
namespace {

using std::numbers::ln2;
using std::numbers::pi;

struct Z {
  Expr re;
  Expr im;
};

Z choose(const Expr& condition, const Z& a, const Z& b) {
  return {where(condition, a.re, b.re), where(condition, a.im, b.im)};
}
Z times_real(const Z& z, const Expr& by) { return {z.re * by, z.im * by}; }
Z swapped(const Z& z) { return {z.im, z.re}; }
Z times(const Z& a, const Z& b) { return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }

/// The formulas, for parts of one dtype.
class Formulas {
 public:
  explicit Formulas(DType part) : part_(part) {}

  Expr n(double value) const { return literal(part_, value); }

  /// Smith's method, on operands scaled away from the ends of the range.
  Z divide(Z a, Z b) const {
    const Expr large = larger_part(b);
    const Expr scale = where(maximum(larger_part(a), large) > huge(), n(0.25),
                             where(large < tiny(), n(0x1p60), n(1)));
    a = times_real(a, scale);
    b = times_real(b, scale);
    const Expr upright = abs(b.re) >= abs(b.im);
    a = choose(upright, a, swapped(a));
    b = choose(upright, b, swapped(b));
    const Expr by_zero = b.re == n(0);
    const Expr ratio = b.im / b.re;
    const Expr divisor = b.re + b.im * ratio;
    const Expr im = (a.im - a.re * ratio) / divisor;
    return choose(by_zero, {a.re / n(0), a.im / n(0)},
                  {(a.re + a.im * ratio) / divisor, where(upright, im, -im)});
  }

  Z sqrt(const Z& z) const {
    const Expr large = larger_part(z);
    const Z w =
        times_real(z, where(large > huge(), n(0.25), where(large < tiny(), n(0x1p60), n(1))));
    const Expr root = strida::sqrt((abs(w.re) + hypot(w.re, w.im)) * n(0.5)) *
                      where(large > huge(), n(2), where(large < tiny(), n(0x1p-30), n(1)));
    const Expr other = where(root == n(0), root, abs(z.im) / (root + root));
    const Z result = choose(z.re >= n(0), {root, other}, {other, root});
    return choose(isinf(z.im), {n(INFINITY), z.im}, {result.re, copysign(result.im, z.im)});
  }

  Z exp(const Z& z) const {
    const Z result = {grown(cos(z.im), z.re, 1), grown(sin(z.im), z.re, 1)};
    const Z at_infinity = choose(z.re < n(0), {n(0), n(0)}, {z.re, n(NAN)});
    return keep_real(z, choose(isinf(z.re) & !isfinite(z.im), at_infinity, result));
  }

  Z expm1(const Z& z) const {
    const Z far = exp(z);
    const Expr near = strida::expm1(z.re) * cos(z.im) - n(2) * square(sin(z.im * n(0.5)));
    // Adding 0 turns the -0 of z = -0 into the +0 that the Array API has.
    return {where(abs(z.re) < n(1), near + n(0), far.re - n(1)), far.im};
  }

  Z log(const Z& z) const { return {log_magnitude(z), atan2(z.im, z.re)}; }

  Z log1p(const Z& z) const {
    const Z far = log({z.re + n(1), z.im});
    const Expr near = n(0.5) * strida::log1p(z.re * (n(2) + z.re) + z.im * z.im);
    return {where(larger_part(z) < n(0.5), near, far.re), far.im};
  }

  Z pow(const Z& z, const Z& w) const {
    const Expr vanishes = is_zero(z) & (w.re > n(0));
    return choose(is_zero(w), {n(1), n(0)}, choose(vanishes, {n(0), n(0)}, exp(times(w, log(z)))));
  }

  Z sign(const Z& z) const {
    const Expr large = larger_part(z);
    const Z unit = {z.re / large, z.im / large};
    const Expr length = hypot(unit.re, unit.im);
    return choose(is_zero(z), {n(0), n(0)}, {unit.re / length, unit.im / length});
  }

  Z sinh(const Z& z) const {
    const Expr undefined = isinf(z.re) & !isfinite(z.im);
    const Expr re = where((z.re == n(0)) & !isfinite(z.im), z.re, times_sinh(cos(z.im), z.re));
    return keep_real(z, {where(undefined, z.re, re), times_cosh(sin(z.im), z.re)});
  }

  Z cosh(const Z& z) const {
    const Expr undefined = isinf(z.re) & !isfinite(z.im);
    const Expr im = times_sinh(sin(z.im), z.re);
    const Expr on_an_axis = ((z.re == n(0)) | (z.im == n(0))) & isnan(im);
    return {where(undefined, n(INFINITY), times_cosh(cos(z.im), z.re)),
            where(on_an_axis, copysign(n(0), z.re) * copysign(n(1), z.im), im)};
  }

  Z tanh(const Z& z) const {
    const Expr tangent = tan(z.im);
    const Expr secant2 = n(1) + tangent * tangent;
    const Expr s = strida::sinh(z.re);
    const Expr divisor = n(1) + secant2 * s * s;
    const Z near = {secant2 * strida::sqrt(n(1) + s * s) * s / divisor, tangent / divisor};
    const Expr fading = n(4) * tangent / secant2 * strida::exp(n(-2) * abs(z.re));
    // At infinity the Array API has a zero with the sign of z.im, where C has that of sin(2 z.im).
    const Z far = {copysign(n(1), z.re), where(isinf(z.re), copysign(n(0), z.im), fading)};
    const Expr saturated = (abs(z.re) > n(is_double() ? 22 : 11)) & (isfinite(z.im) | isinf(z.re));
    const Z result = choose(saturated, far, near);
    return keep_real(z, {where(z.re == n(0), z.re, result.re), result.im});
  }

  Z asin(const Z& z) const {
    const Z a = sqrt({n(1) - z.re, -z.im});
    const Z b = sqrt({n(1) + z.re, z.im});
    const Expr far = is_far(z);
    const Expr re = atan2(z.re, where(far, abs(z.im), a.re * b.re - a.im * b.im));
    return {where(z.re == n(0), z.re, re), copysign(height(z, a, b), z.im)};
  }

  Z acos(const Z& z) const {
    const Z a = sqrt({n(1) - z.re, -z.im});
    const Z b = sqrt({n(1) + z.re, z.im});
    const Expr re = where(is_far(z), atan2(abs(z.im), z.re), n(2) * atan2(a.re, b.re));
    return {where(z.re == n(0), n(pi / 2), re), copysign(height(z, a, b), -z.im)};
  }

  Z acosh(const Z& z) const {
    const Z turned = acos(z);
    return {abs(turned.im), copysign(turned.re, z.im)};
  }

  Z atanh(const Z& z) const {
    const Expr x = abs(z.re);
    const Expr y = abs(z.im);
    const Expr gap = n(1) - x;
    Z result = {n(0.25) * strida::log1p(n(4) * x / (gap * gap + y * y)),
                n(0.5) * atan2(y + y, gap * (n(1) + x) - y * y)};
    // Beside the pole, y * y underflows.
    result.re = where((gap == n(0)) & (y < n(epsilon())), n(0.5) * (n(ln2) - strida::log(y)),
                      where(x == n(0), x, result.re));
    const Expr length = hypot(x * n(0.5), y * n(0.5));
    const Z far = {where(isinf(length), n(0), x * n(0.25) / length / length),
                   where(isnan(y), y, n(pi / 2))};
    result = choose(is_far(z) & !isnan(length), far, result);
    return {copysign(result.re, z.re), copysign(result.im, z.im)};
  }

 private:
  bool is_double() const { return part_ == DType::Float64; }
  double epsilon() const { return is_double() ? DBL_EPSILON : FLT_EPSILON; }
  Expr huge() const { return n((is_double() ? DBL_MAX : FLT_MAX) / 4); }
  Expr tiny() const { return n((is_double() ? DBL_MIN : FLT_MIN) / epsilon()); }
  /// Where exp(x) is near overflow.
  Expr steep() const { return n(is_double() ? 700 : 85); }

  static Expr larger_part(const Z& z) { return maximum(abs(z.re), abs(z.im)); }
  Expr is_zero(const Z& z) const { return (z.re == n(0)) & (z.im == n(0)); }
  /// Where 1 is lost beside z * z.
  Expr is_far(const Z& z) const {
    return (abs(z.re) > n(1 / epsilon())) | (abs(z.im) > n(1 / epsilon()));
  }
  /// A function that is real on the real axis stays so, even where its value is not finite.
  Z keep_real(const Z& z, const Z& result) const {
    return {result.re, where((z.im == n(0)) & isnan(result.im), z.im, result.im)};
  }

  /// `factor * weight * exp(x)`, which may be finite where exp(x) is not.
  Expr grown(const Expr& factor, const Expr& x, double weight) const {
    const Expr halved = x > steep();
    const Expr power = strida::exp(where(halved, x * n(0.5), x));
    return factor * (power * n(weight)) * where(halved, power, n(1));
  }
  Expr times_cosh(const Expr& factor, const Expr& x) const {
    return where(abs(x) > steep(), grown(factor, abs(x), 0.5), factor * strida::cosh(x));
  }
  Expr times_sinh(const Expr& factor, const Expr& x) const {
    return where(abs(x) > steep(), grown(factor, abs(x), 0.5) * copysign(n(1), x),
                 factor * strida::sinh(x));
  }

  Expr log_magnitude(const Z& z) const {
    const Expr large = larger_part(z);
    const Expr small = minimum(abs(z.re), abs(z.im));
    const Z w =
        times_real(z, where(large > huge(), n(0.25), where(large < tiny(), n(0x1p60), n(1))));
    const Expr far = strida::log(hypot(w.re, w.im)) +
                     where(large > huge(), n(2 * ln2), where(large < tiny(), n(-60 * ln2), n(0)));
    const Expr near = n(0.5) * strida::log1p((large - n(1)) * (large + n(1)) + small * small);
    return where((large > n(0.7)) & (large < n(1.5)), near, far);
  }

  /// The magnitude of the imaginary part of asin and acos, given sqrt(1 - z) and sqrt(1 + z).
  Expr height(const Z& z, const Z& a, const Z& b) const {
    const Expr far = strida::log(hypot(z.re * n(0.25), z.im * n(0.25))) + n(3 * ln2);
    return where(is_far(z), far, asinh(a.re * b.im - a.im * b.re));
  }

  DType part_;
};

Z split(const Expr& z) {
  const DType part = real_type(z.dtype());
  return {primitive(ScalarOp::Real, part, z), primitive(ScalarOp::Imag, part, z)};
}

Z complex_result(ScalarOp op, const Z& z, const Z& w) {
  const Formulas f(z.re.dtype());
  switch (op) {
    case ScalarOp::Add: return {z.re + w.re, z.im + w.im};
    case ScalarOp::Subtract: return {z.re - w.re, z.im - w.im};
    case ScalarOp::Multiply: return times(z, w);
    case ScalarOp::Divide: return f.divide(z, w);
    case ScalarOp::Pow: return f.pow(z, w);
    case ScalarOp::Negative: return {-z.re, -z.im};
    case ScalarOp::Positive: return z;
    case ScalarOp::Conj: return {z.re, -z.im};
    case ScalarOp::Sign: return f.sign(z);
    case ScalarOp::Square: return times(z, z);
    case ScalarOp::Reciprocal: return f.divide({f.n(1), f.n(0)}, z);
    case ScalarOp::Round: return {round(z.re), round(z.im)};
    case ScalarOp::Sqrt: return f.sqrt(z);
    case ScalarOp::Rsqrt: return f.divide({f.n(1), f.n(0)}, f.sqrt(z));
    case ScalarOp::Exp: return f.exp(z);
    case ScalarOp::Expm1: return f.expm1(z);
    case ScalarOp::Log: return f.log(z);
    case ScalarOp::Log1p: return f.log1p(z);
    case ScalarOp::Log2: return times_real(f.log(z), f.n(std::numbers::log2e));
    case ScalarOp::Log10: return times_real(f.log(z), f.n(std::numbers::log10e));
    case ScalarOp::Sinh: return f.sinh(z);
    case ScalarOp::Cosh: return f.cosh(z);
    case ScalarOp::Tanh: return f.tanh(z);
    case ScalarOp::Asin: return f.asin(z);
    case ScalarOp::Acos: return f.acos(z);
    case ScalarOp::Acosh: return f.acosh(z);
    case ScalarOp::Atanh: return f.atanh(z);
    // An odd function and its hyperbolic twin are mirror images in the line re = im.
    case ScalarOp::Sin: return swapped(f.sinh(swapped(z)));
    case ScalarOp::Tan: return swapped(f.tanh(swapped(z)));
    case ScalarOp::Asinh: return swapped(f.asin(swapped(z)));
    case ScalarOp::Atan: return swapped(f.atanh(swapped(z)));
    case ScalarOp::Cos: return f.cosh({-z.im, z.re});
    default: internal_error("an op that takes complex operands has no formula");
  }
}

}  // namespace

Expr compose_complex(ScalarOp op, const Expr& x, const Expr& y) {
  const Z z = split(x);
  const Z w = split(y);
  switch (op) {
    case ScalarOp::Abs: return hypot(z.re, z.im);
    case ScalarOp::Equal: return (z.re == w.re) & (z.im == w.im);
    case ScalarOp::NotEqual: return (z.re != w.re) | (z.im != w.im);
    case ScalarOp::IsFinite: return isfinite(z.re) & isfinite(z.im);
    case ScalarOp::IsInf: return isinf(z.re) | isinf(z.im);
    case ScalarOp::IsNan: return isnan(z.re) | isnan(z.im);
    default: {
      Z result = complex_result(op, z, w);
      return join_complex(std::move(result.re), std::move(result.im));
    }
  }
}

}  // namespace strida::detail
