// Building messages and generated source without the weight of <sstream>.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>

#include <strida/error.hpp>
#include <strida/shape.hpp>

namespace strida::detail {

template <class T>
void append(std::string& out, const T& part) {
  if constexpr (std::is_convertible_v<const T&, std::string_view> || std::is_same_v<T, char>) {
    out += part;
  } else if constexpr (std::is_integral_v<T>) {
    out += std::to_string(part);
  } else {
    out += to_string(part);
  }
}

/// Joins strings, integers, dtypes and shapes.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::string out;
  (append(out, parts), ...);
  return out;
}

/// Throws an `E` that reads "operation: cause".
template <class E, class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(std::string_view operation,
                                                 const Parts&... cause) {
  throw E(text(operation, ": ", cause...));
}

/// A fault in Strida itself, as opposed to one in its input.
[[noreturn]] void internal_error(const char* what);

/// The shortest decimal that reads back as the same double.
std::string format_number(double value);
/// A size such as "512 B" or "1.5 GiB".
std::string format_bytes(double bytes);

}  // namespace strida::detail
