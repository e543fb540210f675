#include "io/npy_header.hpp"

#include <bit>
#include <charconv>
#include <utility>

#include "core/dtypes.hpp"
#include "core/shapes.hpp"
#include "core/text.hpp"
#include "io/input.hpp"

namespace strida::detail {
namespace {

constexpr int64_t largest_record = INT32_MAX;  // As NumPy's.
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
        header_.shape = lengths();
      } else {
        throw IoError(text("its header has an unknown or repeated key, ", in_quotes(key)));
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
                       rest_.empty() ? "its end" : in_quotes(rest_)));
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
    if (!accept(token)) malformed(in_quotes(token));
  }

  std::string_view string() {
    accept("u");  // Python 2's prefix for text.
    const bool opens = rest_.starts_with('\'') || rest_.starts_with('"');
    size_t end = 1;
    while (opens && end < rest_.size() && rest_[end] != rest_[0]) end += rest_[end] == '\\' ? 2 : 1;
    if (!opens || end >= rest_.size()) malformed("a string");
    const std::string_view contents = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return contents;
  }

  void read_dtype() { accept("[") ? read_fields("", 0) : set_dtype(header_, string()); }

  /// Each is `(name, dtype)` or `(name, dtype, shape)`, and lies straight after the one before.
  void read_fields(const std::string& prefix, int depth) {
    constexpr int deepest = 16;
    constexpr size_t longest_name = 1024;
    if (depth == deepest) throw IoError(text("its records are nested over ", deepest, " deep"));
    while (!accept("]")) {
      expect("(");
      const std::string own = field_name();
      const std::string name = prefix + own;
      if (name.size() > longest_name) malformed("a shorter name");
      expect(",");
      const int64_t offset = header_.record_bytes;
      const bool is_nested = accept("[");
      if (is_nested) read_fields(name + ".", depth + 1);
      NpyField field = {
          is_nested ? "" : std::string(string()), offset, header_.record_bytes - offset, {}};
      if (!is_nested) field.bytes = bytes_of(field.description);
      if (accept(",") && (skip_space(), rest_.starts_with("("))) field.shape = lengths();
      if (is_nested && !field.shape.empty())
        throw NotNumbers(
            text("its field ", in_quotes(name), " is an array of records, which is not read"));
      accept(",");
      expect(")");
      const Int128 bytes = Int128{field.bytes} * checked_size("Layout", field.shape);
      if (offset + bytes > largest_record)
        throw IoError(text("its records are over the limit of ", largest_record, " bytes"));
      field.bytes = static_cast<int64_t>(bytes);
      header_.record_bytes = offset + field.bytes;
      // One with no name is padding.
      if (!is_nested && !own.empty() && !header_.fields.emplace(name, std::move(field)).second)
        throw IoError(text("it has two fields named ", in_quotes(name)));
      if (!accept(",") && !rest_.starts_with("]")) malformed("',' or ']'");
    }
    if (depth == 0 && header_.fields.empty()) throw NotNumbers("its records have no fields");
  }

  /// It may come second in a pair, after a title.
  std::string field_name() {
    if (!accept("(")) return std::string(string());
    string();
    expect(",");
    std::string name(string());
    expect(")");
    return name;
  }

  static int64_t bytes_of(std::string_view description) {
    description.remove_prefix(description.find_first_of("<>|=") == 0 ? 1 : 0);
    if (description.starts_with('O'))
      throw NotNumbers("it holds pickled Python objects, which are not read");
    std::uint32_t count = 1;
    if (description != "?" &&
        (description.empty() ||
         std::from_chars(description.data() + 1, description.data() + description.size(), count)
                 .ec != std::errc{}))
      throw IoError(text("its header has a field of an unknown size, ", in_quotes(description)));
    return int64_t{count} * (description[0] == 'U' ? 4 : 1);
  }

  void read_order() {
    if (accept("True")) {
      header_.order = Order::ColMajor;
    } else if (!accept("False")) {
      malformed("True or False");
    }
  }

  Shape lengths() {
    Shape shape;
    expect("(");
    while (!accept(")")) {
      int64_t length = 0;
      const auto parsed = std::from_chars(rest_.data(), rest_.data() + rest_.size(), length);
      if (parsed.ec != std::errc{} || length < 0) malformed("a length");
      rest_.remove_prefix(parsed.ptr - rest_.data());
      accept("L");  // Python 2's suffix for a long integer.
      shape.push_back(length);
      if (!accept(",") && !rest_.starts_with(")")) malformed("',' or ')'");
    }
    return shape;
  }

  std::string_view rest_;
  NpyHeader header_;
};

}  // namespace

void set_dtype(NpyHeader& header, std::string_view description) {
  std::string_view code = description;
  if (code.find_first_of("<>|=") == 0) {
    header.swap_bytes = (code[0] == '<' || code[0] == '>') && code[0] != native_order;
    code.remove_prefix(1);
  }
  if (code == "?") code = "b1";
  for (int i = 0; i <= static_cast<int>(DType::Complex128); ++i) {
    header.dtype = static_cast<DType>(i);
    if (code == code_of(header.dtype)) return;
  }
  if (code.starts_with('O'))
    throw NotNumbers("it holds pickled Python objects, which are not read");
  const bool is_text = code.find_first_of("USa") == 0;
  throw NotNumbers(text("it holds ", is_text ? "strings, of " : "", "dtype ",
                        in_quotes(description), ", which Strida does not have"));
}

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
