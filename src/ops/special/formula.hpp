// What the special functions are written with. Each is a formula over the element-wise ops, so it
// fuses and runs on any device. It has no branches: every case is computed, and one is chosen.
#pragma once

#include <array>
#include <cmath>
#include <numbers>

#include "graph/op_def.hpp"
#include "ops/convert.hpp"

namespace strida::detail::formula {

using std::numbers::pi;

/// A float32 or float64 value, beside which a number is compiled in and is no argument of a kernel.
class Real {
 public:
  Real(Expr value) : value_(std::move(value)) {}
  Real(double number) : number_(number) {}

  operator Expr() const { return value_.value_or(number_); }
  Expr in(DType dtype) const { return value_ ? *value_ : literal(dtype, number_); }
  double number() const { return number_; }
  /// Bool for a number, so that any value's is greater.
  DType dtype() const { return value_ ? value_->dtype() : DType::Bool; }
  /// One of two things, by its precision.
  template <class T>
  T by_precision(T single, T twice) const {
    return dtype() == DType::Float64 ? twice : single;
  }

 private:
  std::optional<Expr> value_;
  double number_ = 0;
};

// Arithmetic on two numbers gives a number.
#define STRIDA_FORMULA(symbol)                                     \
  inline Real operator symbol(const Real& x, const Real& y) {      \
    const DType dtype = std::max(x.dtype(), y.dtype());            \
    if (dtype == DType::Bool) return x.number() symbol y.number(); \
    return x.in(dtype)symbol y.in(dtype);                          \
  }
STRIDA_FORMULA(+)
STRIDA_FORMULA(-)
STRIDA_FORMULA(*)
STRIDA_FORMULA(/)
#undef STRIDA_FORMULA

#define STRIDA_FORMULA(Result, name, function)            \
  inline Result name(const Real& x, const Real& y) {      \
    const DType dtype = std::max(x.dtype(), y.dtype());   \
    return functions::function(x.in(dtype), y.in(dtype)); \
  }
STRIDA_FORMULA(Real, pow, pow)
STRIDA_FORMULA(Real, min, minimum)
STRIDA_FORMULA(Real, max, maximum)
STRIDA_FORMULA(Real, copysign, copysign)
STRIDA_FORMULA(Expr, operator<, less)
STRIDA_FORMULA(Expr, operator<=, less_equal)
STRIDA_FORMULA(Expr, operator>, greater)
STRIDA_FORMULA(Expr, operator>=, greater_equal)
STRIDA_FORMULA(Expr, operator==, equal)
#undef STRIDA_FORMULA

#define STRIDA_FORMULA(name) \
  inline Real name(const Real& x) { return functions::name(x.in(x.dtype())); }
STRIDA_FORMULA(abs)
STRIDA_FORMULA(cos)
STRIDA_FORMULA(exp)
STRIDA_FORMULA(expm1)
STRIDA_FORMULA(floor)
STRIDA_FORMULA(lgamma)
STRIDA_FORMULA(log)
STRIDA_FORMULA(log1p)
STRIDA_FORMULA(round)
STRIDA_FORMULA(sin)
STRIDA_FORMULA(sqrt)
#undef STRIDA_FORMULA

inline Real operator-(const Real& x) { return negative(x.in(x.dtype())); }

/// One of the two must be no number.
inline Real choose(const Expr& condition, const Real& x, const Real& y) {
  const DType dtype = std::max(x.dtype(), y.dtype());
  return where(condition, x.in(dtype), y.in(dtype));
}

/// A polynomial in the distance from a centre, with the terms that each precision needs.
struct Fit {
  Real operator()(const Real& v) const {
    const std::span<const double> terms = v.by_precision(in_single, in_double);
    const Real u = centre == 0 ? v : v - centre;
    Real sum = terms.empty() ? 0 : terms.back();
    for (size_t i = terms.size(); i-- > 1;) sum = sum * u + terms[i - 1];
    return sum;
  }

  double centre;
  std::span<const double> in_single;
  std::span<const double> in_double;
};

namespace fit {
#include "ops/special/fits.inc"
}  // namespace fit

/// `gamma(1 + x)` for `x >= 0`, in two factors that overflow long after their product.
std::array<Real, 2> factorial(const Real& x);
/// Beyond this they would. The gamma function has long overflowed or underflowed there.
inline double largest_factorial(const Real& x) { return x.by_precision(44, 250); }
/// What Stirling's formula lacks of `log(gamma(x))`, for `x > 0`.
Real stirling_error(const Real& x);
/// `sin(pi x)`, with no error from a large `x`.
Real sin_pi(const Real& x);
/// `exp(factor x x)` for a power of two, without the error of rounding the square.
Real exp_square(const Real& x, double factor);
/// `erfcx(x)` for `x >= 0`.
Real scaled_tail(const Real& x);

/// The op of a formula, on operands that promote together.
Expr apply_formula(const OpDef& def, std::initializer_list<Expr> operands, int64_t order = 0);
ValueTypes infer_formula(Inputs inputs, const Attributes& attributes);
Tangents formula_jvp(const Node& node, const Point& at);

/// The op of a function of one to three `Real`s, or of one and an order.
template <auto function>
constexpr OpDef op_of(const char* name) {
  const auto decompose = [](const Node& node, Inputs inputs) -> Values {
    const auto x = [&](size_t i) {
      return Real(promote(node.def->name, inputs[i], compute_type(node.dtype)));
    };
    const auto result = [&](const Real& value) {
      return Values{promote(node.def->name, value, node.dtype)};
    };
    using F = decltype(function);
    if constexpr (std::is_same_v<F, Real (*)(const Real&, int64_t)>) {
      return result(function(x(0), node.parameters[0]));
    } else if constexpr (std::is_invocable_v<F, Real>) {
      return result(function(x(0)));
    } else if constexpr (std::is_invocable_v<F, Real, Real>) {
      return result(function(x(0), x(1)));
    } else {
      return result(function(x(0), x(1), x(2)));
    }
  };
  return {.name = name,
          .infer = infer_formula,
          .decompose = decompose,
          .jvp = formula_jvp,
          .broadcasts = true};
}

/// The body of a public function: `STRIDA_APPLY("i0", bessel_i, {x}, 0)`.
#define STRIDA_APPLY(name, function, ...)                                                       \
  static constexpr detail::OpDef def = detail::formula::op_of<detail::formula::function>(name); \
  return detail::formula::apply_formula(def, __VA_ARGS__)

}  // namespace strida::detail::formula
