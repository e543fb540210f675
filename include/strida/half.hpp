#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

#include <strida/detail/host_device.hpp>

namespace strida {
namespace detail {

/// `std::bit_cast`, which nvcc does not let device code call.
template <class To, class From>
STRIDA_HOST_DEVICE constexpr To bits_as(From value) {
  return __builtin_bit_cast(To, value);
}

/// Narrows toward zero and sets the last bit if anything was lost, so that a second rounding, to
/// 16 bits, gives what a single one would have.
STRIDA_HOST_DEVICE constexpr float narrow_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  if (value != value || nearest == value) return nearest;
  const bool grew = value < 0 ? nearest < value : nearest > value;
  return bits_as<float>((bits_as<std::uint32_t>(nearest) - (grew ? 1U : 0U)) | 1U);
}

struct Binary16 {
  STRIDA_HOST_DEVICE static constexpr std::uint16_t encode(float value) {
    const auto bits = bits_as<std::uint32_t>(value);
    const std::uint32_t magnitude = bits & 0x7fffffffU;
    std::uint32_t result = 0;
    if (magnitude > 0x7f800000U) {
      result = 0x7e00U;
    } else if (magnitude >= 0x47800000U) {
      result = 0x7c00U;
    } else if (magnitude >= 0x38800000U) {
      result = (magnitude - 0x38000000U + 0xfffU + ((magnitude >> 13) & 1U)) >> 13;
    } else {
      // Adding one half leaves the subnormal's rounded bits at the bottom of the significand.
      result = bits_as<std::uint32_t>(bits_as<float>(magnitude) + 0.5F) - 0x3f000000U;
    }
    return static_cast<std::uint16_t>(result | ((bits >> 16) & 0x8000U));
  }
  STRIDA_HOST_DEVICE static constexpr float decode(std::uint16_t bits) {
    const std::uint32_t magnitude = bits & 0x7fffU;
    std::uint32_t result = (magnitude << 13) + 0x38000000U;
    if (magnitude >= 0x7c00U) result += 0x38000000U;
    if (magnitude < 0x400U) {
      result = bits_as<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
    }
    return bits_as<float>(result | ((bits & 0x8000U) << 16));
  }
};

struct Brain16 {
  STRIDA_HOST_DEVICE static constexpr std::uint16_t encode(float value) {
    const auto bits = bits_as<std::uint32_t>(value);
    const std::uint32_t rounded = bits + 0x7fffU + ((bits >> 16) & 1U);
    return static_cast<std::uint16_t>((value != value ? bits | 0x400000U : rounded) >> 16);
  }
  STRIDA_HOST_DEVICE static constexpr float decode(std::uint16_t bits) {
    return bits_as<float>(static_cast<std::uint32_t>(bits) << 16);
  }
};

/// A 16-bit float for storage. It converts to `float` for arithmetic, and from any number by
/// rounding to nearest, ties to even.
template <class Format>
class Float16 {
 public:
  Float16() = default;
  template <class T>
  requires std::is_arithmetic_v<T> STRIDA_HOST_DEVICE constexpr Float16(T value)
      : bits_(Format::encode(narrowed(value))) {}

  STRIDA_HOST_DEVICE constexpr operator float() const { return Format::decode(bits_); }
  STRIDA_HOST_DEVICE constexpr std::uint16_t bits() const { return bits_; }
  STRIDA_HOST_DEVICE static constexpr Float16 from_bits(std::uint16_t bits) {
    return bits_as<Float16>(bits);
  }

 private:
  /// It leaves float64 alone where it can, since some devices lack it.
  template <class T>
  STRIDA_HOST_DEVICE static constexpr float narrowed(T value) {
    if constexpr (std::is_same_v<T, float> || sizeof(T) <= 2) {
      return static_cast<float>(value);
    } else {
      return narrow_to_odd(static_cast<double>(value));
    }
  }

  std::uint16_t bits_;
};

/// What the `std::numeric_limits` of two formats share, given the bits of a significand.
template <class T, int Digits>
struct Float16Limits : std::numeric_limits<float> {
  static constexpr int digits = Digits;
  static constexpr int digits10 = (Digits - 1) * 30103 / 100000;
  static constexpr int max_digits10 = Digits * 30103 / 100000 + 2;
  static constexpr int max_exponent = 1 << (15 - Digits);
  static constexpr int min_exponent = 3 - max_exponent;
  static constexpr int max_exponent10 = max_exponent * 30103 / 100000;
  static constexpr int min_exponent10 = (min_exponent - 1) * 30103 / 100000;
  static constexpr bool is_iec559 = Digits == 11;

  STRIDA_HOST_DEVICE static constexpr T min() noexcept { return of(1, 0); }
  STRIDA_HOST_DEVICE static constexpr T max() noexcept { return of(special, -1); }
  STRIDA_HOST_DEVICE static constexpr T lowest() noexcept { return -float{max()}; }
  STRIDA_HOST_DEVICE static constexpr T epsilon() noexcept { return of(max_exponent - Digits, 0); }
  STRIDA_HOST_DEVICE static constexpr T round_error() noexcept { return 0.5F; }
  STRIDA_HOST_DEVICE static constexpr T infinity() noexcept { return of(special, 0); }
  STRIDA_HOST_DEVICE static constexpr T quiet_NaN() noexcept {
    return of(special, 1 << (Digits - 2));
  }
  STRIDA_HOST_DEVICE static constexpr T signaling_NaN() noexcept { return of(special, 1); }
  STRIDA_HOST_DEVICE static constexpr T denorm_min() noexcept { return of(0, 1); }

 private:
  /// The exponent field of the infinities and NaNs.
  static constexpr int special = 2 * max_exponent - 1;

  STRIDA_HOST_DEVICE static constexpr T of(int exponent_field, int added_bits) {
    return T::from_bits(static_cast<std::uint16_t>((exponent_field << (Digits - 1)) + added_bits));
  }
};

}  // namespace detail

/// IEEE 754 binary16: the element type of `DType::Float16`.
using half = detail::Float16<detail::Binary16>;
/// The upper half of a float32: the element type of `DType::BFloat16`.
using bfloat16 = detail::Float16<detail::Brain16>;

}  // namespace strida

template <>
struct std::numeric_limits<strida::half> : strida::detail::Float16Limits<strida::half, 11> {};
template <>
struct std::numeric_limits<strida::bfloat16> : strida::detail::Float16Limits<strida::bfloat16, 8> {
};
