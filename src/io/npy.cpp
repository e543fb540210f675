#include "io/npy.hpp"

#include <array>

#include "core/dtypes.hpp"
#include "core/layouts.hpp"
#include "core/text.hpp"

namespace strida::detail {
namespace {

/// A header of the highest rank takes under a kilobyte. The rest is room for padding.
constexpr size_t longest_header = size_t{1} << 20;

NpyHeader read_header(Input& input) {
  std::string magic(npy_magic.size(), '\0');
  magic.resize(input.read_some(magic.data(), magic.size()));
  if (magic.empty()) throw IoError("it is empty");
  if (!npy_magic.starts_with(magic)) throw IoError("it is not a .npy file: its signature is wrong");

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
  return parse_npy_header(dictionary);
}

}  // namespace

NpyInfo describe_npy(Input& input) {
  const int64_t size = input.left();
  const NpyHeader header = read_header(input);
  input.require(Layout(header.shape).size() * size_of(header.dtype), "data");
  return {header.dtype, header.shape, header.order, header.swap_bytes, size - input.left()};
}

Tensor read_npy(Input& input, const LoadOptions& options) {
  const NpyHeader header = read_header(input);
  return read_elements(input, header, options);
}

NpyContents::NpyContents(const Tensor& tensor) {
  const Order order = order_of(tensor.layout());
  header = format_npy_header({.dtype = tensor.dtype(), .order = order, .shape = tensor.shape()});
  elements = order == Order::ColMajor ? tensor.transpose() : tensor;
}

}  // namespace strida::detail
