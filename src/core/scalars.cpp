#include "core/scalars.hpp"

#include "core/text.hpp"

namespace strida::detail {

int compare_to_range(const Scalar& number, DType dtype) {
  const uint64_t most = largest_value(dtype);
  if (!is_negative_integer(number)) return number.bits() > most ? 1 : 0;
  return is_signed(dtype) && ~number.bits() <= most ? 0 : -1;
}

std::string to_string(const Scalar& number) {
  if (is_complex(number.dtype())) {
    return text("(", format_number(number.real()), ",", format_number(number.imag()), ")");
  }
  if (is_floating(number.dtype())) return format_number(number.real());
  return is_negative_integer(number) ? text(static_cast<int64_t>(number.bits()))
                                     : text(number.bits());
}

}  // namespace strida::detail
