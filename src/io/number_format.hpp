// Writing floating-point numbers as NumPy does.
#pragma once

#include <span>
#include <string>
#include <vector>

#include <strida/dtype.hpp>

namespace strida::detail {

/// The values of an array, all in one notation and of one width, with their points aligned. Each
/// has the fewest digits that tell it from its neighbours in the dtype, up to a limit on its
/// decimals.
std::vector<std::string> format_column(std::span<const double> values, DType dtype, bool plus_sign,
                                       int most_decimals);

/// A value alone, with the fewest digits that tell it from its neighbours, up to a limit. With
/// `point`, a whole number ends in ".0".
std::string format_alone(double value, DType dtype, bool point, int most_decimals);

}  // namespace strida::detail
