#include "io/npy.hpp"

#include <algorithm>
#include <array>

#include "core/dtypes.hpp"
#include "core/layouts.hpp"
#include "core/shapes.hpp"
#include "core/text.hpp"

namespace strida::detail {
namespace {

/// A header of the highest rank takes under a kilobyte. The rest is room for padding.
constexpr size_t longest_header = size_t{1} << 20;

std::string from_latin1(std::string_view bytes) {
  std::string utf8;
  for (const unsigned char byte : bytes) {
    if (byte >= 0x80) utf8 += static_cast<char>(0xc0 | byte >> 6);
    utf8 += static_cast<char>(byte >= 0x80 ? byte & 0xbf : byte);
  }
  return utf8;
}

NpyHeader read_header(Input& input) {
  std::string magic(npy_magic.size(), '\0');
  magic.resize(input.read_some(magic.data(), magic.size()));
  if (magic.empty()) throw NotNumbers("it is empty");
  if (!npy_magic.starts_with(magic))
    throw NotNumbers("it is not a .npy file: its signature is wrong");

  std::array<unsigned char, 2> version{};
  input.read(version.data(), version.size(), "version");
  if (version[0] < 1 || version[0] > 3 || version[1] != 0) {
    throw IoError(
        text("it is of version ", +version[0], ".", +version[1], ", not 1.0, 2.0 or 3.0"));
  }
  std::array<unsigned char, 4> digits{};
  input.read(digits.data(), version[0] == 1 ? 2 : 4, "header's length");
  size_t length = 0;
  for (size_t i = digits.size(); i-- > 0;) length = length << 8 | digits[i];
  if (length > longest_header) {
    throw IoError(text("its header of ", length, " bytes is over the limit of ", longest_header));
  }
  std::string dictionary(length, '\0');
  input.read(dictionary.data(), length, "header");
  return parse_npy_header(version[0] < 3 ? from_latin1(dictionary) : dictionary);
}

NpyHeader read_plain_header(Input& input) {
  NpyHeader header = read_header(input);
  if (header.fields.empty()) return header;
  throw NotNumbers(
      text("it holds records, whose fields are read by name from a .npy file: as with load(path, ",
           in_quotes(header.fields.begin()->first), ") or load_archive"));
}

/// Gives the bytes of one field of each record in turn.
class FieldGatherer {
 public:
  FieldGatherer(const File& file, int64_t start, int64_t pitch, int64_t bytes)
      : file_(file), start_(start), pitch_(pitch), bytes_(bytes) {}

  size_t operator()(void* out, size_t size) {
    constexpr int64_t buffer_bytes = 1 << 20;
    auto* to = static_cast<char*>(out);
    for (const char* end = to + size; to < end;) {
      const int64_t at = start_ + done_ / bytes_ * pitch_ + done_ % bytes_;
      if (at >= buffer_start_ + std::ssize(buffer_)) {
        buffer_start_ = at;
        buffer_.resize(buffer_bytes);
        buffer_.resize(file_.read_at(at, buffer_.data(), buffer_.size()));
        if (buffer_.empty()) break;
      }
      const int64_t count =
          std::min({bytes_ - done_ % bytes_, end - to, buffer_start_ + std::ssize(buffer_) - at});
      to = std::copy_n(buffer_.data() + (at - buffer_start_), count, to);
      done_ += count;
    }
    return to - static_cast<char*>(out);
  }

 private:
  const File& file_;
  int64_t start_, pitch_, bytes_;
  int64_t done_ = 0;
  std::string buffer_;
  int64_t buffer_start_ = 0;
};

}  // namespace

NpyInfo describe_npy(Input& input) {
  const int64_t size = input.left();
  const NpyHeader header = read_plain_header(input);
  input.require(Layout(header.shape).size() * size_of(header.dtype), "data");
  return {header.dtype, header.shape, header.order, header.swap_bytes, size - input.left()};
}

Tensor read_npy(Input& input, const LoadOptions& options) {
  const NpyHeader header = read_plain_header(input);
  return read_elements(input, header, options);
}

RecordReader::RecordReader(const File& file) : file_(file) {
  Input input(file, 0);
  header_ = read_header(input);
  if (header_.fields.empty())
    throw IoError("it is a .npy file, whose one tensor has no name: use load(path)");
  if (!file.is_regular()) throw IoError("records must be in a regular file, not a pipe");
  data_start_ = file.size() - input.left();
  const Int128 bytes = Int128{checked_size("Layout", header_.shape)} * header_.record_bytes;
  input.require(static_cast<int64_t>(std::min<Int128>(bytes, INT64_MAX)), "data");
}

Tensor RecordReader::read(const NpyField& field, const LoadOptions& options) const {
  NpyHeader own = {.shape = header_.shape};
  set_dtype(own, field.description);
  // The records may be in column-major order, but a field's own array never is.
  const auto outer = std::ssize(own.shape);
  Axes axes;
  for (int64_t axis = 0; axis < outer + std::ssize(field.shape); ++axis) axes.push_back(axis);
  if (header_.order == Order::ColMajor) {
    std::ranges::reverse(own.shape);
    std::reverse(axes.begin(), axes.begin() + outer);
  }
  for (const int64_t length : field.shape) own.shape.push_back(length);
  Input input(FieldGatherer(file_, data_start_ + field.offset, header_.record_bytes, field.bytes),
              product(header_.shape) * field.bytes);
  return read_elements(input, own, options).permute(axes);
}

NpyContents::NpyContents(const Tensor& tensor) {
  const Order order = order_of(tensor.layout());
  header = format_npy_header({.dtype = tensor.dtype(), .order = order, .shape = tensor.shape()});
  elements = order == Order::ColMajor ? tensor.transpose() : tensor;
}

}  // namespace strida::detail
