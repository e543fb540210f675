#include "io/number_format.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "core/text.hpp"

namespace strida::detail {
namespace {

/// A number as `whole.fraction` and perhaps an exponent.
struct Parts {
  std::string whole;
  std::string fraction;
  std::string exponent;  ///< With its sign.
};

std::string to_chars(double value, std::chars_format notation, int precision) {
  std::array<char, 400> buffer{};
  return {buffer.data(),
          std::to_chars(buffer.begin(), buffer.end(), value, notation, precision).ptr};
}

double rounded_to(DType dtype, double value) {
  if (dtype == DType::Float16) return half(value);
  if (dtype == DType::BFloat16) return bfloat16(value);
  return dtype == DType::Float32 ? static_cast<float>(value) : value;
}

/// The fewest decimals, up to a limit, with which the value reads back the same.
Parts shortest(double value, DType dtype, std::chars_format notation, int limit) {
  std::string digits;
  for (int precision = 0; precision <= limit; ++precision) {
    digits = to_chars(value, notation, precision);
    double back = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), back);
    if (rounded_to(dtype, back) == value) break;
  }
  Parts parts;
  if (const size_t e = digits.find('e'); e != std::string::npos) {
    parts.exponent = digits.substr(e + 1);
    digits.resize(e);
  }
  const size_t point = std::min(digits.find('.'), digits.size());
  parts.whole = digits.substr(0, point);
  parts.fraction = digits.substr(std::min(point + 1, digits.size()));
  parts.fraction.erase(parts.fraction.find_last_not_of('0') + 1);
  return parts;
}

std::string name_of_special(double value) {
  if (std::isnan(value)) return "nan";
  return value < 0 ? "-inf" : "inf";
}

/// Where a dtype's whole numbers start to show digits that it does not hold.
double positional_limit(DType dtype, double for_double) {
  if (dtype == DType::Float64) return for_double;
  return dtype == DType::Float32 ? 1e6 : 1e3;
}

std::chars_format notation_for(std::span<const double> values, DType dtype) {
  double least = INFINITY;
  double most = 0;
  for (const double value : values) {
    if (!std::isfinite(value) || value == 0) continue;
    least = std::min(least, std::abs(value));
    most = std::max(most, std::abs(value));
  }
  const bool wide = most >= positional_limit(dtype, 1e8) || least < rounded_to(dtype, 1e-4) ||
                    rounded_to(dtype, most / least) > 1e3;
  return wide ? std::chars_format::scientific : std::chars_format::fixed;
}

}  // namespace

std::vector<std::string> format_column(std::span<const double> values, DType dtype, bool plus_sign,
                                       int most_decimals) {
  const std::chars_format notation = notation_for(values, dtype);
  std::vector<Parts> parts(values.size());
  size_t decimals = 0;
  size_t exponent_width = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!std::isfinite(values[i])) continue;
    parts[i] = shortest(values[i], dtype, notation, most_decimals);
    decimals = std::max(decimals, parts[i].fraction.size());
    exponent_width = std::max(exponent_width, parts[i].exponent.size());
  }

  std::vector<std::string> words;
  size_t width = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    std::string word = name_of_special(values[i]);
    if (std::isfinite(values[i]) && notation == std::chars_format::fixed) {
      parts[i].fraction.resize(decimals, ' ');
      word = text(parts[i].whole, ".", parts[i].fraction);
    } else if (std::isfinite(values[i])) {
      word = to_chars(values[i], notation, static_cast<int>(decimals));
      word.insert(word.find('e') + 2, exponent_width - (word.size() - word.find('e') - 1), '0');
      if (decimals == 0) word.insert(word.find('e'), ".");
    }
    if (plus_sign && word[0] != '-') word.insert(0, "+");
    width = std::max(width, word.size());
    words.push_back(std::move(word));
  }
  for (std::string& word : words) word.insert(0, width - word.size(), ' ');
  return words;
}

std::string format_alone(double value, DType dtype, bool point, int most_decimals) {
  if (!std::isfinite(value)) return name_of_special(value);
  const double size = std::abs(value);
  const bool positional = size == 0 || (size >= 1e-4 && size < positional_limit(dtype, 1e16));
  const Parts parts =
      shortest(value, dtype, positional ? std::chars_format::fixed : std::chars_format::scientific,
               most_decimals);
  std::string word = parts.whole;
  if (!parts.fraction.empty()) word += text(".", parts.fraction);
  if (!positional) return text(word, "e", parts.exponent);
  return point && parts.fraction.empty() ? word + ".0" : word;
}

}  // namespace strida::detail
