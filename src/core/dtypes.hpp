// Facts about dtypes, and how they promote.
#pragma once

#include <strida/dtype.hpp>

namespace strida::detail {

/// Assignment converts within a kind or to a later one.
enum class Kind { Bool, Integer, Floating, Complex, Record };

constexpr Kind kind_of(DType dtype) {
  if (dtype == DType::Bool) return Kind::Bool;
  if (dtype <= DType::UInt64) return Kind::Integer;
  if (dtype <= DType::Float64) return Kind::Floating;
  return dtype <= DType::Complex128 ? Kind::Complex : Kind::Record;
}

constexpr bool is_signed(DType dtype) { return dtype >= DType::Int8 && dtype <= DType::Int64; }
constexpr bool is_unsigned(DType dtype) { return dtype >= DType::UInt8 && dtype <= DType::UInt64; }
constexpr bool is_integer(DType dtype) { return kind_of(dtype) == Kind::Integer; }
constexpr bool is_floating(DType dtype) { return kind_of(dtype) == Kind::Floating; }
constexpr bool is_complex(DType dtype) { return kind_of(dtype) == Kind::Complex; }
/// Floating or complex.
constexpr bool is_inexact(DType dtype) { return is_floating(dtype) || is_complex(dtype); }
constexpr bool is_record(DType dtype) { return kind_of(dtype) == Kind::Record; }
constexpr bool is_half(DType dtype) { return dtype == DType::Float16 || dtype == DType::BFloat16; }

/// `element_size` as a signed number, for offset arithmetic.
constexpr int size_of(DType dtype) { return static_cast<int>(element_size(dtype)); }

/// The largest value of bool or of an integer dtype.
constexpr std::uint64_t largest_value(DType dtype) {
  if (dtype == DType::Bool) return 1;
  return UINT64_MAX >> (64 - 8 * size_of(dtype) + (is_signed(dtype) ? 1 : 0));
}

/// The type in which values of a dtype are computed: 16-bit floats are float32 until stored.
constexpr DType compute_type(DType dtype) { return is_half(dtype) ? DType::Float32 : dtype; }

/// The type of a complex dtype's parts; any other dtype itself.
constexpr DType real_type(DType dtype) {
  if (dtype == DType::Complex64) return DType::Float32;
  return dtype == DType::Complex128 ? DType::Float64 : dtype;
}

/// What the address of an element is a multiple of.
constexpr int alignment_of(DType dtype) {
  if (is_record(dtype)) return 1 << (static_cast<std::uint64_t>(dtype) >> record_size_bits) % 8;
  return size_of(real_type(dtype));
}

/// The least complex dtype that holds a floating one.
constexpr DType complex_type(DType dtype) {
  return real_type(dtype) == DType::Float64 ? DType::Complex128 : DType::Complex64;
}

constexpr bool is_single(DType dtype) { return real_type(dtype) == DType::Float32; }
constexpr bool is_double(DType dtype) { return real_type(dtype) == DType::Float64; }
/// Float64 or complex128, for a floating or a complex dtype.
constexpr DType double_type(DType dtype) {
  return is_complex(dtype) ? DType::Complex128 : DType::Float64;
}

/// What a dtype becomes where it alone must turn floating, as in `sqrt`.
constexpr DType inexact_type(DType dtype) {
  if (is_inexact(dtype)) return dtype;
  return element_size(dtype) <= 2 ? DType::Float32 : DType::Float64;
}

/// The integer dtype of a size in bytes.
constexpr DType integer_type(int bytes, bool with_sign) {
  const auto first = static_cast<int>(with_sign ? DType::Int8 : DType::UInt8);
  return static_cast<DType>(first + std::countr_zero(static_cast<unsigned>(bytes)));
}

/// Throws `DTypeError` for a value that is neither an enumerator nor a record's.
void check_dtype(const char* operation, DType dtype);

[[noreturn]] void refuse_record(const char* operation, DType dtype);
/// Throws `DTypeError` for anything but an enumerator.
inline void check_numeric(const char* operation, DType dtype) {
  if (is_record(dtype)) refuse_record(operation, dtype);
}

}  // namespace strida::detail
