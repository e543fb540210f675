#pragma once

#include <cstdint>

#include <strida/dtype.hpp>

namespace strida {

/// A C++ number of any type, held exactly.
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
  constexpr double real() const { return real_; }
  constexpr double imag() const { return imag_; }
  /// An integer's or a bool's value modulo 2^64.
  constexpr std::uint64_t bits() const { return bits_; }

 private:
  DType dtype_ = DType::Bool;
  std::uint64_t bits_ = 0;
  double real_ = 0;
  double imag_ = 0;
};

}  // namespace strida
