// Exchanging tensors with other libraries through DLPack, with no copy. It uses your own
// `dlpack.h`: include that first, or put it on the include path. The versioned forms need
// DLPack 1.0.
#pragma once

#if !defined(DLPACK_DLPACK_H_)
#if __has_include(<dlpack/dlpack.h>)
#include <dlpack/dlpack.h>
#elif __has_include(<dlpack.h>)
#include <dlpack.h>
#else
#error "<strida/dlpack.hpp> needs DLPack's own header: include your dlpack.h before it"
#endif
#endif

#include <cstdint>
#include <optional>

#include <strida/detail/exchange.hpp>
#include <strida/strida.hpp>

namespace strida {
namespace detail {

template <class Managed>
Managed* export_dlpack(const Tensor& tensor, std::optional<std::intptr_t> stream, bool has_flags) {
  struct Export {
    Managed managed;
    Tensor tensor;
    Shape shape;
    Strides strides;
  };
  const Exchanged facts = describe_for_export(tensor, stream, has_flags);
  auto* kept = new Export{{}, tensor, tensor.shape(), tensor.strides()};
  DLTensor& out = kept->managed.dl_tensor;
  out.data = facts.data;
  // An old header has no name for a newer kind of device.
  out.device = {bits_as<DLDeviceType>(facts.device_type), facts.device_id};
  out.ndim = tensor.rank();
  out.dtype = {facts.code, facts.bits, facts.lanes};
  out.shape = kept->shape.data();
  out.strides = kept->strides.data();
  kept->managed.manager_ctx = kept;
  kept->managed.deleter = [](Managed* self) { delete static_cast<Export*>(self->manager_ctx); };
  return &kept->managed;
}

template <class Managed>
Tensor import_dlpack(Managed* managed, bool writable) {
  const DLTensor& in = managed->dl_tensor;
  const auto release = [](void* context) {
    auto* self = static_cast<Managed*>(context);
    if (self->deleter != nullptr) self->deleter(self);
  };
  return import_exchanged({in.data, bits_as<std::int32_t>(in.device.device_type),
                           in.device.device_id, in.dtype.code, in.dtype.bits, in.dtype.lanes},
                          in.byte_offset, in.ndim, in.shape, in.strides, writable,
                          {release, managed});
}

}  // namespace detail

namespace functions {

/// A DLPack tensor that shares these elements, and keeps them until its `deleter` is called.
/// `stream` is the consumer's, as in the Array API: on CUDA, none or 1 is the legacy default
/// stream, 2 the per-thread one, and any other a `cudaStream_t`, which then waits for Strida's
/// work; -1 orders nothing. Other devices take none or -1, and with none the host waits. Throws
/// `DTypeError` for records, and `Error` for read-only memory, which only the versioned form can
/// express.
inline DLManagedTensor* to_dlpack(const Tensor& tensor, std::optional<std::intptr_t> stream = {}) {
  return detail::export_dlpack<DLManagedTensor>(tensor, stream, false);
}

/// A tensor over a DLPack tensor's elements. It takes the ownership, unless it throws: `DTypeError`
/// or `DeviceError` for what Strida lacks, `ShapeError` for a layout that is not valid.
inline Tensor from_dlpack(DLManagedTensor* managed) {
  if (managed == nullptr) throw Error("from_dlpack: the pointer is null");
  return detail::import_dlpack(managed, true);
}

#if defined(DLPACK_MAJOR_VERSION)

/// As `to_dlpack`, flagged as read-only unless `is_writable()`.
inline DLManagedTensorVersioned* to_dlpack_versioned(const Tensor& tensor,
                                                     std::optional<std::intptr_t> stream = {}) {
  const bool writable = tensor.is_writable();
  auto* managed = detail::export_dlpack<DLManagedTensorVersioned>(tensor, stream, true);
  managed->version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
  managed->flags = writable ? 0 : DLPACK_FLAG_BITMASK_READ_ONLY;
  return managed;
}

/// As above, read-only if it is flagged so. Throws `Error` for another major version.
inline Tensor from_dlpack(DLManagedTensorVersioned* managed) {
  if (managed == nullptr) throw Error("from_dlpack: the pointer is null");
  if (managed->version.major != DLPACK_MAJOR_VERSION) {
    throw Error("from_dlpack: the tensor is of DLPack version " +
                std::to_string(managed->version.major) + ", not " +
                std::to_string(DLPACK_MAJOR_VERSION));
  }
  return detail::import_dlpack(managed, (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) == 0);
}

#endif

}  // namespace functions
}  // namespace strida
