// Arithmetic on bare numbers.
#include <strida/scalar.hpp>

#include <cmath>
#include <complex>

#include "core/scalars.hpp"
#include "core/text.hpp"
#include "runtime/tracing.hpp"

namespace strida {

using namespace detail;

namespace {

template <char symbol, class T>
T calculate(T a, T b) {
  if constexpr (symbol == '+') return a + b;
  if constexpr (symbol == '-') return a - b;
  if constexpr (symbol == '*') return a * b;
  if constexpr (symbol == '/') return a / b;
  if constexpr (symbol == '^') return static_cast<T>(std::pow(a, b));
}

Scalar integer_power(uint64_t base, uint64_t exponent) {
  uint64_t power = 1;
  for (; exponent != 0; exponent /= 2, base *= base) power *= exponent % 2 != 0 ? base : 1;
  return static_cast<int64_t>(power);
}

template <char symbol>
Scalar arithmetic_rule(const char* /*operation*/, const Scalar& a, const Scalar& b) {
  const Kind kind = kind_of(std::max(a.dtype(), b.dtype()));
  if (kind == Kind::Complex)
    return calculate<symbol>(std::complex(a.real(), a.imag()), std::complex(b.real(), b.imag()));
  if (kind == Kind::Floating || symbol == '/' || (symbol == '^' && is_negative_integer(b)))
    return calculate<symbol>(a.real(), b.real());
  if (symbol == '^') return integer_power(a.bits(), b.bits());
  return static_cast<int64_t>(calculate<symbol>(a.bits(), b.bits()));
}

}  // namespace

Scalar Scalar::combine(char symbol, const Scalar& a, const Scalar& b) {
  switch (symbol) {
    case '+': return derive(arithmetic_rule<'+'>, "add", a, b);
    case '-': return derive(arithmetic_rule<'-'>, "subtract", a, b);
    case '*': return derive(arithmetic_rule<'*'>, "multiply", a, b);
    case '/': return derive(arithmetic_rule<'/'>, "divide", a, b);
    default: return derive(arithmetic_rule<'^'>, "pow", a, b);
  }
}

}  // namespace strida
