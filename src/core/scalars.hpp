#pragma once

#include <string>

#include <strida/scalar.hpp>

#include "core/arithmetic.hpp"
#include "core/dtypes.hpp"

namespace strida::detail {

inline bool is_negative_integer(const Scalar& number) {
  return is_signed(number.dtype()) && static_cast<int64_t>(number.bits()) < 0;
}

/// An integer number's value.
inline Int128 exact(const Scalar& integer) {
  return is_signed(integer.dtype()) ? Int128{static_cast<int64_t>(integer.bits())}
                                    : Int128{integer.bits()};
}

/// Where an integer number lies against an integer dtype's range: below (-1), in (0) or above (1).
int compare_to_range(const Scalar& number, DType dtype);

/// A number as C++ would print it, for messages.
std::string to_string(const Scalar& number);

}  // namespace strida::detail
