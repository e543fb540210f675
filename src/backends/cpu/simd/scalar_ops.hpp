// What each exact op does to one element. The compiler vectorises the loops around these.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "ir/ops.hpp"

// Operands either are the result or lie apart from it, so a loop needs no test for overlap.
#if defined(__clang__)
#define STRIDA_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define STRIDA_INDEPENDENT _Pragma("GCC ivdep")
#endif

namespace strida::detail::cpu {

template <class T>
struct ComplexOf {
  T re;
  T im;

  friend ComplexOf operator+(ComplexOf a, ComplexOf b) { return {a.re + b.re, a.im + b.im}; }
  friend ComplexOf operator*(ComplexOf a, ComplexOf b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
};

/// An element of 16 bytes that is only moved.
using Wide = ComplexOf<std::uint64_t>;

/// Calls `visit` with a value of a real compute type's C++ type. Bool is a byte.
template <class Visit>
auto visit_real(DType dtype, const Visit& visit) {
  switch (dtype) {
    case DType::Int8: return visit(std::int8_t{});
    case DType::Int16: return visit(std::int16_t{});
    case DType::Int32: return visit(std::int32_t{});
    case DType::Int64: return visit(std::int64_t{});
    case DType::UInt16: return visit(std::uint16_t{});
    case DType::UInt32: return visit(std::uint32_t{});
    case DType::UInt64: return visit(std::uint64_t{});
    case DType::Float32: return visit(float{});
    case DType::Float64: return visit(double{});
    default: return visit(std::uint8_t{});
  }
}

/// Calls `visit` with a value of a type that has this many bytes.
template <class Visit>
auto visit_size(int bytes, const Visit& visit) {
  switch (bytes) {
    case 1: return visit(std::uint8_t{});
    case 2: return visit(std::uint16_t{});
    case 4: return visit(std::uint32_t{});
    case 8: return visit(std::uint64_t{});
    default: return visit(Wide{});
  }
}

/// The type in which an integer's arithmetic wraps, with no promotion to a signed `int`.
template <class T>
using Wrapping =
    std::conditional_t<!std::is_integral_v<T>, T,
                       std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>>;

template <class T>
inline T integer_power(T base, T exponent) {
  if (std::is_signed_v<T> && exponent < T{0}) {
    if (base == static_cast<T>(-1)) return (exponent & 1) != 0 ? base : T{1};
    return base == 1 ? 1 : 0;
  }
  Wrapping<T> result = 1;
  for (auto square = static_cast<Wrapping<T>>(base); exponent != 0;
       exponent /= 2, square *= square) {
    if ((exponent & 1) != 0) result *= square;
  }
  return static_cast<T>(result);
}

template <ScalarOp op, class T>
inline T integer_division(T a, T b) {
  if constexpr (sizeof(T) < 4 || std::is_same_v<T, std::int32_t>) {
    // Vectors divide doubles, in which these quotients fall on the right side of every integer.
    // Adding that large number leaves the low bits of an integer at the bottom of the double.
    const double quotient = std::floor(static_cast<double>(a) / (b == 0 ? 1.0 : b));
    const auto whole = static_cast<Wrapping<T>>(std::bit_cast<uint64_t>(quotient + 0x1.8p52));
    if constexpr (op == ScalarOp::FloorDivide) return b == 0 ? T{0} : static_cast<T>(whole);
    return b == 0
               ? T{0}
               : static_cast<T>(static_cast<Wrapping<T>>(a) - whole * static_cast<Wrapping<T>>(b));
  }
  if (b == 0) return 0;
  if (std::is_signed_v<T> && b == static_cast<T>(-1)) {  // The least value over -1 would trap.
    return op == ScalarOp::Remainder ? 0 : static_cast<T>(0 - static_cast<Wrapping<T>>(a));
  }
  const auto left = static_cast<T>(a % b);
  const bool overshot = left != 0 && (left < T{0}) != (b < T{0});
  if constexpr (op == ScalarOp::Remainder) return overshot ? static_cast<T>(left + b) : left;
  return static_cast<T>(a / b - (overshot ? 1 : 0));
}

template <ScalarOp op, class T>
inline T shift(T a, T b) {
  constexpr Wrapping<T> width = 8 * sizeof(T);
  const auto count = static_cast<Wrapping<T>>(b);
  if constexpr (op == ScalarOp::ShiftLeft) {
    return count < width ? static_cast<T>(static_cast<Wrapping<T>>(a) << count) : T{0};
  } else if constexpr (std::is_signed_v<T>) {
    return static_cast<T>(a >> (count < width ? count : width - 1));
  } else {
    return count < width ? static_cast<T>(a >> count) : T{0};
  }
}

constexpr bool is_comparison(ScalarOp op) { return info(op).rule == Rule::Compare; }

template <ScalarOp op, class T>
using ResultOf = std::conditional_t<is_comparison(op), std::uint8_t, T>;

/// A unary op ignores `b`.
template <ScalarOp op, class T>
[[gnu::always_inline]] inline ResultOf<op, T> compute(T a, T b) {
  using W = Wrapping<T>;
  // clang-format off
  if constexpr (op == ScalarOp::Add) return static_cast<T>(static_cast<W>(a) + static_cast<W>(b));
  else if constexpr (op == ScalarOp::Subtract) return static_cast<T>(static_cast<W>(a) - static_cast<W>(b));
  else if constexpr (op == ScalarOp::Multiply) return static_cast<T>(static_cast<W>(a) * static_cast<W>(b));
  else if constexpr (op == ScalarOp::Divide) return a / b;
  else if constexpr (op == ScalarOp::FloorDivide || op == ScalarOp::Remainder) return integer_division<op>(a, b);
  else if constexpr (op == ScalarOp::Pow) return integer_power(a, b);
  else if constexpr (op == ScalarOp::Maximum) return ((a > b) | (a != a)) ? a : b;
  else if constexpr (op == ScalarOp::Minimum) return ((a < b) | (a != a)) ? a : b;
  else if constexpr (op == ScalarOp::Negative) return static_cast<T>(-static_cast<W>(a));
  else if constexpr (op == ScalarOp::Abs && std::is_floating_point_v<T>) return std::abs(a);
  else if constexpr (op == ScalarOp::Abs) return a < T{0} ? compute<ScalarOp::Negative>(a, b) : a;
  else if constexpr (op == ScalarOp::Copysign) return std::copysign(a, b);
  else if constexpr (op == ScalarOp::Equal) return a == b;
  else if constexpr (op == ScalarOp::NotEqual) return a != b;
  else if constexpr (op == ScalarOp::Less) return a < b;
  else if constexpr (op == ScalarOp::LessEqual) return a <= b;
  else if constexpr (op == ScalarOp::And) return a & b;
  else if constexpr (op == ScalarOp::Or) return a | b;
  else if constexpr (op == ScalarOp::Xor) return a ^ b;
  else if constexpr (op == ScalarOp::Invert) return static_cast<T>(~a);
  else return shift<op>(a, b);
  // clang-format on
}

/// Floats become integers by truncating and saturating, NaN giving 0.
template <class To, class From>
[[gnu::always_inline]] inline To convert(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    constexpr auto least = static_cast<From>(Limits::min());
    constexpr auto most = static_cast<From>(Limits::max());  // Rounds up, if it must round.
    const From floored = value > least ? value : (value == value ? least : From{0});
    if constexpr (sizeof(To) < 4) {
      return static_cast<To>(static_cast<std::int32_t>(floored < most ? floored : most));
    } else {
      const auto inside = static_cast<To>(floored < most ? floored : From{0});
      return floored < most ? inside : Limits::max();
    }
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace strida::detail::cpu
