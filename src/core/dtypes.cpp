#include "core/dtypes.hpp"

#include <algorithm>
#include <array>
#include <ostream>

#include "core/text.hpp"

namespace strida {

using namespace detail;

std::string to_string(DType dtype) {
  constexpr std::array names = {"bool",     "int8",    "int16",   "int32",     "int64",
                                "uint8",    "uint16",  "uint32",  "uint64",    "float16",
                                "bfloat16", "float32", "float64", "complex64", "complex128"};
  const auto position = static_cast<std::size_t>(dtype);
  return position < names.size() ? names[position] : text("dtype ", position);
}

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << to_string(dtype); }

DType result_type(DType a, DType b) {
  if (a == b) return a;
  if (a > b) std::swap(a, b);
  if (a == DType::Bool || (is_integer(a) && is_inexact(b))) return b;
  if (is_complex(b)) return complex_type(std::max(real_type(a), real_type(b)));
  if (is_floating(b)) return compute_type(b);
  if (is_signed(a) == is_signed(b)) return b;
  if (size_of(a) > size_of(b)) return a;
  return b == DType::UInt64 ? DType::Float64 : integer_type(2 * size_of(b), true);
}

void detail::check_dtype(const char* operation, DType dtype) {
  if (element_size(dtype) == 0) fail<DTypeError>(operation, dtype, " does not exist");
}

}  // namespace strida
