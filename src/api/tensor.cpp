// A tensor's facts and views.
#include <strida/tensor.hpp>

#include "core/affine_map.hpp"
#include "core/text.hpp"
#include "runtime/memory/view.hpp"

namespace strida {

using namespace detail;

namespace {

Tensor mapped(const Tensor& tensor, const AffineMap& map) {
  return Tensor(with_layout(tensor.view(), apply(map, tensor.layout())));
}

}  // namespace

const View& Tensor::view() const {
  if (!view_) fail<Error>("Tensor", "it has no memory: it is default-constructed or moved from");
  return *view_;
}

const Layout& Tensor::layout() const { return view().layout; }
DType Tensor::dtype() const { return view().dtype; }
Device Tensor::device() const { return Device(view().backend()); }
Memory Tensor::memory() const { return view().storage->memory; }
bool Tensor::is_writable() const { return view().writable && !may_overlap_itself(layout()); }

Tensor Tensor::operator()(std::span<const Index> indices) const {
  return mapped(*this, index_map(shape(), indices));
}

Tensor Tensor::slice(int64_t axis, const Index& index) const {
  return mapped(*this, slice_map(shape(), axis, index));
}

Tensor Tensor::permute(const Axes& axes) const {
  return mapped(*this, permute_map("permute", shape(), axes));
}

Tensor Tensor::transpose() const { return permute(reversed_axes(rank())); }

Tensor Tensor::transpose(int64_t axis1, int64_t axis2) const {
  return permute(swapped_axes("transpose", rank(), axis1, axis2));
}

Tensor Tensor::flip(const AxisSet& axes) const { return mapped(*this, flip_map(shape(), axes)); }

Tensor Tensor::reshape(const Shape& shape) const {
  const Shape resolved = resolve_reshape(this->shape(), shape);
  std::optional<Layout> result = reshaped(layout(), resolved);
  if (!result) {
    fail<ShapeError>("reshape", "no view of shape ", this->shape(), " with strides ", strides(),
                     " has shape ", resolved, ": use st::reshape, or copy() first");
  }
  return Tensor(with_layout(view(), std::move(*result)));
}

Tensor Tensor::broadcast_to(const Shape& shape) const {
  return mapped(*this, broadcast_map("broadcast_to", this->shape(), shape));
}

Tensor Tensor::squeeze(const AxisSet& axes) const {
  return mapped(*this, squeeze_map(shape(), axes));
}

Tensor Tensor::expand_dims(const AxisSet& axes) const {
  return mapped(*this, expand_map("expand_dims", shape(), axes));
}

Tensor Tensor::diagonal(int64_t offset, int64_t axis1, int64_t axis2) const {
  return mapped(*this, diagonal_map("diagonal", shape(), offset, axis1, axis2));
}

Tensor Tensor::windows(const Shape& sizes, const IntList& steps) const {
  return mapped(*this, windows_map(shape(), sizes, steps));
}

Tensor Tensor::real() const {
  return is_complex(dtype()) ? Tensor(part_of(view(), real_type(dtype()), 0)) : *this;
}

Tensor Tensor::imag() const {
  if (!is_complex(dtype())) fail<DTypeError>("imag", "a ", dtype(), " tensor has no such view");
  return Tensor(part_of(view(), real_type(dtype()), size_of(dtype()) / 2));
}

Tensor Tensor::as_strided(const Layout& layout) const {
  check_addressable("as_strided", layout, dtype());
  if (layout.size() > 0) {
    const int size = size_of(dtype());
    const Interval wanted = byte_range({view().shift + layout.offset() * size, size, layout});
    const Interval allowed = view().storage->bytes;
    if (wanted.low < allowed.low || wanted.high > allowed.high) {
      fail<IndexError>("as_strided", "shape ", layout.shape(), ", strides ", layout.strides(),
                       " and offset ", layout.offset(), " reach elements [", wanted.low / size,
                       ", ", (wanted.high + 1) / size, "), but the storage holds [",
                       allowed.low / size, ", ", (allowed.high + 1) / size, ")");
    }
  }
  return Tensor(with_layout(view(), layout));
}

Tensor Tensor::read_only() const {
  return Tensor(Ref<const View>(new View(view().storage, dtype(), layout(), view().shift, false)));
}

}  // namespace strida
