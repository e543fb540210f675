#pragma once

#include <cstdint>

#include <strida/dtype.hpp>

namespace strida {

namespace detail {

/// Which of a trace's numbers a `Scalar` stands for. Trace 0 is none.
struct TraceSlot {
  std::uint32_t trace;
  std::uint32_t slot;
};

[[noreturn]] void refuse_bound_value();

}  // namespace detail

/// A C++ number of any type, held exactly. As an argument of a compiled function it is bound at
/// each call, so while that function is traced it has no value, and asking for one throws
/// `TraceError`.
class Scalar {
 public:
  template <detail::Number T>
  constexpr Scalar(T value) {
    if constexpr (detail::ComplexNumber<T>) {
      dtype_ = dtype_of<T>;
      real_ = value.real();
      imag_ = value.imag();
    } else if constexpr (std::is_integral_v<T>) {
      dtype_ = dtype_of<T>;
      real_ = static_cast<double>(value);
      bits_ = static_cast<std::uint64_t>(+value);
    } else {
      dtype_ = dtype_of<std::conditional_t<(sizeof(T) > sizeof(double)), double, T>>;
      real_ = static_cast<double>(value);
    }
  }

  /// The dtype of the C++ type that the number had.
  constexpr DType dtype() const { return dtype_; }
  /// The real part, rounded if it is an integer that a double cannot hold.
  constexpr double real() const { return known().real_; }
  constexpr double imag() const { return known().imag_; }
  /// An integer's or a bool's value modulo 2^64.
  constexpr std::uint64_t bits() const { return known().bits_; }

  // As in Python: integers stay integers except in a division, and floats are doubles.
  friend Scalar operator+(const Scalar& a, const Scalar& b) { return combine('+', a, b); }
  friend Scalar operator-(const Scalar& a, const Scalar& b) { return combine('-', a, b); }
  friend Scalar operator*(const Scalar& a, const Scalar& b) { return combine('*', a, b); }
  friend Scalar operator/(const Scalar& a, const Scalar& b) { return combine('/', a, b); }
  Scalar operator-() const { return combine('*', *this, -1); }

  /// For the library's own use.
  constexpr Scalar(DType dtype, detail::TraceSlot bound)
      : dtype_(dtype), trace_(bound.trace), bits_(bound.slot) {}
  constexpr detail::TraceSlot bound() const { return {trace_, static_cast<std::uint32_t>(bits_)}; }
  /// For the library's own use. `symbol` is an operator's, or `^` for a power.
  static Scalar combine(char symbol, const Scalar& a, const Scalar& b);

 private:
  constexpr const Scalar& known() const {
    if (trace_ != 0) detail::refuse_bound_value();
    return *this;
  }

  DType dtype_ = DType::Bool;
  std::uint32_t trace_ = 0;
  std::uint64_t bits_ = 0;
  double real_ = 0;
  double imag_ = 0;
};

}  // namespace strida
