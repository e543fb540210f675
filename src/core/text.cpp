#include "core/text.hpp"

#include <array>
#include <charconv>

namespace strida::detail {

void internal_error(const char* what) { fail<Error>("internal error in Strida", what); }

std::string format_number(double value) {
  std::array<char, 32> buffer{};
  return {buffer.data(), std::to_chars(buffer.begin(), buffer.end(), value).ptr};
}

std::string format_bytes(double bytes) {
  constexpr std::array units = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  std::size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < units.size(); ++unit) bytes /= 1024;
  std::array<char, 64> buffer{};
  char* end =
      std::to_chars(buffer.begin(), buffer.end(), bytes, std::chars_format::fixed, unit > 0 ? 1 : 0)
          .ptr;
  return text(std::string(buffer.data(), end), " ", units[unit]);
}

}  // namespace strida::detail
