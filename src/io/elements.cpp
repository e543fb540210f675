#include "io/elements.hpp"

#include <algorithm>

#include <strida/creation.hpp>

#include "core/dtypes.hpp"

namespace strida::detail {
namespace {

/// The most that the host holds of what goes to or from a device, or must be gathered.
constexpr int64_t piece_bytes = int64_t{16} << 20;

/// Fills a dense CPU tensor.
void read_into(Input& input, const Tensor& tensor, bool swaps_bytes) {
  auto* data = static_cast<unsigned char*>(tensor.data<void>());
  const int64_t bytes = bytes_in(tensor);
  input.read(data, bytes, "data");
  const int word = size_of(real_type(tensor.dtype()));
  for (int64_t i = 0; swaps_bytes && i < bytes; i += word) std::reverse(data + i, data + i + word);
  if (tensor.dtype() == DType::Bool) {  // NumPy takes any byte but 0 as true.
    std::replace_if(
        data, data + bytes, [](unsigned char byte) { return byte > 1; }, 1);
  }
}

/// The same elements, for as long as `owner` keeps them.
template <class Owner>
Tensor read_only(const void* data, DType dtype, const Layout& layout, Owner owner) {
  return strida::wrap(data, dtype, layout, Device(), [owner = std::move(owner)](void*) {});
}

}  // namespace

Tensor read_elements(Input& input, const NpyHeader& header, const LoadOptions& options) {
  const Layout layout(header.shape, header.order);
  const DType dtype = header.dtype;
  input.require(layout.size() * size_of(dtype), "data");
  if (options.map && !header.swap_bytes && dtype != DType::Bool) {
    const std::shared_ptr<const std::byte> bytes = input.mapped();
    if (bytes && reinterpret_cast<std::uintptr_t>(bytes.get()) % alignment_of(dtype) == 0)
      return read_only(bytes.get(), dtype, layout, bytes);
  }

  Tensor tensor = empty(layout, {.dtype = dtype, .device = options.device});
  if (layout.size() > 0 && options.device == Device()) {
    read_into(input, tensor, header.swap_bytes);
  } else if (layout.size() > 0) {
    const Tensor flat = tensor.as_strided(Shape{layout.size()});
    const Tensor buffer = empty({std::min(layout.size(), piece_bytes / size_of(dtype))},
                                {.dtype = dtype, .device = Device()});
    for (int64_t done = 0; done < flat.size(); done += buffer.size()) {
      const Tensor piece = buffer(range(0, flat.size() - done));
      read_into(input, piece, header.swap_bytes);
      flat(range(done, done + piece.size())).copy_from(piece);
    }
  }
  return as_loaded(tensor, options);
}

Tensor as_loaded(const Tensor& tensor, const LoadOptions& options) {
  return options.map ? read_only(tensor.data<const void>(), tensor.dtype(), tensor.layout(), tensor)
                     : tensor;
}

Pieces::Pieces(const Tensor& tensor) {
  if (tensor.size() > 0) cut(tensor);
}

void Pieces::cut(const Tensor& tensor) {
  const int64_t bytes = bytes_in(tensor);
  if (bytes <= piece_bytes || (tensor.device() == Device() && tensor.layout().is_contiguous()))
    return views_.push_back(tensor);
  const int64_t rows = tensor.shape()[0];
  const int64_t step = std::max<int64_t>(piece_bytes / (bytes / rows), 1);
  for (int64_t row = 0; row < rows; row += step)
    cut(step == 1 ? tensor(row) : tensor(range(row, row + step)));
}

std::span<const std::byte> Pieces::next() {
  held_ = Tensor();
  if (done_ == views_.size()) return {};
  held_ = views_[done_++].to({.device = Device(), .order = Order::RowMajor});
  return {static_cast<const std::byte*>(held_.data<const void>()),
          static_cast<size_t>(bytes_in(held_))};
}

void write_elements(AtomicFile& file, const Tensor& tensor) {
  Pieces pieces(tensor);
  for (auto bytes = pieces.next(); !bytes.empty(); bytes = pieces.next())
    file.write(bytes.data(), bytes.size());
}

}  // namespace strida::detail
