#include "io/safetensors.hpp"

#include <algorithm>
#include <cmath>

#include <strida/creation.hpp>
#include <strida/indexing.hpp>

#include "core/dtypes.hpp"
#include "core/shapes.hpp"
#include "core/text.hpp"
#include "io/elements.hpp"

namespace strida::detail {
namespace {

/// As the format's own library.
constexpr uint64_t longest_json = 100'000'000;

/// In the order of `DType`.
constexpr std::string_view dtype_names[] = {"BOOL", "I8",  "I16", "I32",  "I64", "U8",  "U16",
                                            "U32",  "U64", "F16", "BF16", "F32", "F64", "C64"};

/// The value of each byte as a float8. E4M3 has no infinities, and one NaN for each sign.
Tensor float8_values(int mantissa_bits, Device device) {
  const int top = (1 << (7 - mantissa_bits)) - 1;
  std::vector<float> values(256);
  for (int byte = 0; byte < 256; ++byte) {
    const int exponent = (byte & 0x7f) >> mantissa_bits;
    const int mantissa = byte & ((1 << mantissa_bits) - 1);
    float size = std::ldexp(static_cast<float>(mantissa + (exponent > 0 ? 1 << mantissa_bits : 0)),
                            std::max(exponent, 1) - top / 2 - mantissa_bits);
    if (mantissa_bits == 2 && exponent == top) size = mantissa == 0 ? INFINITY : NAN;
    if ((byte & 0x7f) == 0x7f) size = NAN;
    values[byte] = byte < 0x80 ? size : -size;
  }
  return tensor<float>({256}, values, {.dtype = DType::BFloat16, .device = device});
}

}  // namespace

SafetensorsReader::SafetensorsReader(const File& file) : file_(file) {
  Input input(file, 0);
  uint64_t length = 0;
  input.read(&length, sizeof(length), "header's length");
  if (length > longest_json)
    throw IoError(text("its header of ", length, " bytes is over the limit of ", longest_json));
  input.require(static_cast<int64_t>(length), "header");
  std::string json(length, '\0');
  input.read(json.data(), length, "header");
  header_ = parse_safetensors_header(json);
  data_start_ = static_cast<int64_t>(sizeof(length) + length);

  // The format has each byte of the data in exactly one tensor.
  std::vector<std::pair<int64_t, int64_t>> ranges;
  ranges.reserve(header_.entries.size());
  for (const auto& [name, entry] : header_.entries)
    ranges.emplace_back(entry.offsets[0], entry.offsets[1]);
  std::ranges::sort(ranges);
  int64_t end = 0;
  for (const auto& [first, last] : ranges) {
    if (first != end || last < first)
      throw IoError(text("its tensors overlap or leave a gap, at byte ", end, " of the data"));
    end = last;
  }
  input.require(end, "data");
  if (data_start_ + end != file.size())
    throw IoError(text("it has ", file.size() - data_start_ - end, " bytes after its last tensor"));
}

Tensor SafetensorsReader::read(const SafetensorsEntry& entry, const LoadOptions& options) const {
  const bool is_float8 = entry.dtype == "F8_E4M3" || entry.dtype == "F8_E5M2";
  const auto* known = std::ranges::find(dtype_names, is_float8 ? "U8" : entry.dtype);
  if (known == std::end(dtype_names))
    throw NotNumbers(
        text("it holds dtype ", in_quotes(entry.dtype), ", which Strida does not have"));
  const auto dtype = static_cast<DType>(known - dtype_names);
  const int64_t bytes = checked_size("Layout", entry.shape) * size_of(dtype);
  if (bytes != entry.offsets[1] - entry.offsets[0]) {
    throw IoError(text("shape ", entry.shape, " of ", dtype, " needs ", bytes,
                       " bytes, and its offsets span ", entry.offsets[1] - entry.offsets[0]));
  }
  Input input(file_, data_start_ + entry.offsets[0]);
  Tensor stored = read_elements(input, {.dtype = dtype, .shape = entry.shape}, options);
  if (!is_float8) return stored;
  return as_loaded(take(float8_values(entry.dtype.back() - '0', options.device), stored), options);
}

void write_safetensors(AtomicFile& file, const Archive& tensors, const Metadata& metadata) {
  // The widest elements go first, after a padded header, so that each tensor can be mapped.
  constexpr int64_t alignment = 64;
  std::vector<std::pair<std::string, Tensor>> ordered(tensors.begin(), tensors.end());
  std::ranges::stable_sort(ordered, std::greater(),
                           [](const auto& named) { return named.second.element_size(); });
  SafetensorsHeader header = {{}, metadata};
  int64_t end = 0;
  for (const auto& [name, tensor] : ordered) {
    header.entries[name] = {std::string(dtype_names[static_cast<size_t>(tensor.dtype())]),
                            tensor.shape(),
                            {end, end + bytes_in(tensor)}};
    end += bytes_in(tensor);
  }
  std::string json = format_safetensors_header(header);
  const uint64_t length = round_up(std::ssize(json) + 8, alignment) - 8;
  if (length > longest_json)
    file.fail_with(text("a header of ", length, " bytes is over the limit of ", longest_json));
  json.resize(length, ' ');
  file.write(&length, sizeof(length));
  file.write(json.data(), length);
  for (const auto& [name, tensor] : ordered) write_elements(file, tensor);
}

}  // namespace strida::detail
