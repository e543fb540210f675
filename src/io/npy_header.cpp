#include "io/npy_header.hpp"

#include <bit>
#include <charconv>
#include <utility>

#include "core/dtypes.hpp"
#include "core/text.hpp"
#include "io/input.hpp"

namespace strida::detail {
namespace {

constexpr char native_order = std::endian::native == std::endian::little ? '<' : '>';

/// NumPy's code for a dtype without the byte order, such as "f4".
std::string code_of(DType dtype) {
  const char letter = is_unsigned(dtype) ? 'u' : "bifc"[static_cast<int>(kind_of(dtype))];
  return text(letter, element_size(dtype));
}

class Parser {
 public:
  explicit Parser(std::string_view dictionary) : rest_(dictionary) {}

  NpyHeader parse() {
    bool has_dtype = false;
    bool has_order = false;
    bool has_shape = false;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = string();
      expect(":");
      if (key == "descr" && !std::exchange(has_dtype, true)) {
        read_dtype();
      } else if (key == "fortran_order" && !std::exchange(has_order, true)) {
        read_order();
      } else if (key == "shape" && !std::exchange(has_shape, true)) {
        read_shape();
      } else {
        throw IoError(text("its header has an unknown or repeated key, ", quoted(key)));
      }
      if (!accept(",") && !rest_.starts_with("}")) malformed("',' or '}'");
    }
    skip_space();
    if (!rest_.empty()) malformed("nothing more");
    if (!has_dtype || !has_order || !has_shape) {
      throw IoError("its header lacks one of 'descr', 'fortran_order' and 'shape'");
    }
    return header_;
  }

 private:
  [[noreturn]] void malformed(std::string_view wanted) const {
    throw IoError(text("its header is malformed: expected ", wanted, " at ",
                       rest_.empty() ? "its end" : quoted(rest_)));
  }

  void skip_space() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) malformed(quoted(token));
  }

  std::string_view string() {
    accept("u");  // Python 2's prefix for text.
    const bool opens = rest_.starts_with('\'') || rest_.starts_with('"');
    const size_t end = opens ? rest_.find(rest_[0], 1) : std::string_view::npos;
    if (end == std::string_view::npos) malformed("a string");
    const std::string_view contents = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return contents;
  }

  void read_dtype() {
    if (accept("[")) throw IoError("it holds records, and only numeric dtypes are supported");
    const std::string_view description = string();
    std::string_view code = description;
    if (code.find_first_of("<>|=") == 0) {
      header_.swap_bytes = (code[0] == '<' || code[0] == '>') && code[0] != native_order;
      code.remove_prefix(1);
    }
    if (code == "?") code = "b1";
    for (int i = 0; i <= static_cast<int>(DType::Complex128); ++i) {
      header_.dtype = static_cast<DType>(i);
      if (code == code_of(header_.dtype)) return;
    }
    if (code.starts_with('O')) throw IoError("it holds pickled Python objects, which are not read");
    const bool is_text = code.find_first_of("USa") == 0;
    throw IoError(text("it holds ", is_text ? "strings, of " : "", "dtype ", quoted(description),
                       ", which Strida does not have"));
  }

  void read_order() {
    if (accept("True")) {
      header_.order = Order::ColMajor;
    } else if (!accept("False")) {
      malformed("True or False");
    }
  }

  void read_shape() {
    expect("(");
    while (!accept(")")) {
      int64_t length = 0;
      const auto parsed = std::from_chars(rest_.data(), rest_.data() + rest_.size(), length);
      if (parsed.ec != std::errc{} || length < 0) malformed("a length");
      rest_.remove_prefix(parsed.ptr - rest_.data());
      accept("L");  // Python 2's suffix for a long integer.
      header_.shape.push_back(length);
      if (!accept(",") && !rest_.starts_with(")")) malformed("',' or ')'");
    }
  }

  std::string_view rest_;
  NpyHeader header_;
};

}  // namespace

NpyHeader parse_npy_header(std::string_view dictionary) { return Parser(dictionary).parse(); }

std::string format_npy_header(const NpyHeader& header) {
  constexpr size_t alignment = 64;
  constexpr size_t preamble = npy_magic.size() + 4;  // Version 1.0, and a 16-bit length.
  std::string dictionary = text(
      "{'descr': '", element_size(header.dtype) == 1 ? '|' : native_order, code_of(header.dtype),
      "', 'fortran_order': ", header.order == Order::ColMajor ? "True" : "False",
      ", 'shape': ", header.shape, ", }");
  dictionary.append(alignment - 1 - (preamble + dictionary.size()) % alignment, ' ');
  dictionary += '\n';
  return text(npy_magic, '\1', '\0', static_cast<char>(dictionary.size() & 0xffU),
              static_cast<char>(dictionary.size() >> 8), dictionary);
}

}  // namespace strida::detail
