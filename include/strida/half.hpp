#pragma once

#include <bit>
#include <cstdint>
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

}  // namespace detail

/// IEEE 754 binary16: the element type of `DType::Float16`.
using half = detail::Float16<detail::Binary16>;
/// The upper half of a float32: the element type of `DType::BFloat16`.
using bfloat16 = detail::Float16<detail::Brain16>;

}  // namespace strida
