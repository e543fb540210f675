#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <type_traits>

#include <strida/detail/record.hpp>
#include <strida/half.hpp>

namespace strida {

/// The type of a tensor's elements: one of these, or the value that `dtype_of` gives for a record.
enum class DType : std::uint64_t {
  Bool,
  Int8,
  Int16,
  Int32,
  Int64,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  Complex64,
  Complex128,
};

namespace detail {

/// `std::complex`, recognised without the cost of including <complex>.
template <class T>
concept ComplexNumber = std::is_floating_point_v<typename T::value_type> &&
                            sizeof(T) == 2 * sizeof(typename T::value_type) &&
                        requires(const T& value) {
  value.real();
  value.imag();
};

template <class T>
concept Integer = std::is_integral_v<T> && !std::is_same_v<T, bool>;

template <class T>
concept Number = std::is_arithmetic_v<T> || std::is_same_v<T, half> ||
    std::is_same_v<T, bfloat16> || ComplexNumber<T>;

/// The compiler's, CUDA's and SYCL's 16-bit floats, known by name so that no header is needed.
template <class T>
concept ForeignHalf = sizeof(T) == 2 &&
                      (spelling_of<T>() == "_Float16" || spelling_of<T>() == "__half" ||
                       (spelling_of<T>().starts_with("sycl::") &&
                        spelling_of<T>().ends_with("::half")));
template <class T>
concept ForeignBFloat16 = sizeof(T) == 2 && (spelling_of<T>() == "__nv_bfloat16" ||
                                             (spelling_of<T>().starts_with("sycl::") &&
                                              spelling_of<T>().ends_with("::bfloat16")));

template <class T>
concept Record = std::is_trivially_copyable_v<T> && !Number<std::remove_cv_t<T>> &&
                 !ForeignHalf<std::remove_cv_t<T>> && !ForeignBFloat16<std::remove_cv_t<T>> &&
                 (std::is_class_v<T> || std::is_union_v<T> || std::is_enum_v<T>);

template <class T>
constexpr DType find_dtype() {
  if constexpr (Record<T>) {
    return static_cast<DType>(record_code<T>());
  } else if constexpr (std::is_same_v<T, bool>) {
    return DType::Bool;
  } else if constexpr (std::is_integral_v<T>) {
    static_assert(sizeof(T) <= 8, "Strida has no dtype for integers wider than 64 bits");
    const auto first = static_cast<int>(std::is_signed_v<T> ? DType::Int8 : DType::UInt8);
    return static_cast<DType>(first + std::countr_zero(sizeof(T)));
  } else if constexpr (std::is_same_v<T, half> || ForeignHalf<T>) {
    return DType::Float16;
  } else if constexpr (std::is_same_v<T, bfloat16> || ForeignBFloat16<T>) {
    return DType::BFloat16;
  } else if constexpr (std::is_floating_point_v<T>) {
    static_assert(sizeof(T) <= 8, "Strida has no dtype for long double");
    return sizeof(T) == 4 ? DType::Float32 : DType::Float64;
  } else {
    static_assert(ComplexNumber<T> && sizeof(T) <= 16,
                  "An element must be a number, or a trivially copyable record");
    return sizeof(T) == 8 ? DType::Complex64 : DType::Complex128;
  }
}

}  // namespace detail

/// The dtype whose elements are the C++ type `T`. Each trivially copyable struct is a record type,
/// with a dtype of its own that is the same in every file and under every compiler. `_Float16`,
/// `__half` and `sycl::half` are float16, and CUDA's and SYCL's bfloat16 are Strida's.
template <class T>
inline constexpr DType dtype_of = detail::find_dtype<std::remove_cv_t<T>>();

namespace detail {

void name_record(DType dtype, std::string_view name);

/// `dtype_of<T>`, once messages know a record's name.
template <class T>
DType named_dtype() {
  if constexpr (Record<T>) {
    [[maybe_unused]] static const bool named =
        (name_record(dtype_of<T>, spelling_of<std::remove_cv_t<T>>()), true);
  }
  return dtype_of<T>;
}

}  // namespace detail

/// The bytes in one element.
constexpr std::size_t element_size(DType dtype) {
  constexpr unsigned char sizes[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16};
  const auto position = static_cast<std::size_t>(dtype);
  if (position < sizeof(sizes)) return sizes[position];
  return (position & detail::record_bit) != 0 ? position % (1 << detail::record_size_bits) : 0;
}

/// NumPy's name for a dtype, such as "float32"; or "record Cell".
std::string to_string(DType dtype);
std::ostream& operator<<(std::ostream& out, DType dtype);

/// The dtype of `a + b` for tensors of these dtypes. Throws `DTypeError` for a record.
DType result_type(DType a, DType b);

}  // namespace strida
