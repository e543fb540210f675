// Storage, and the immutable View of it that tensors and the leaves of expressions share.
#pragma once

#include <cstddef>

#include <strida/creation.hpp>
#include <strida/detail/ref.hpp>

#include "core/counted.hpp"
#include "core/dtypes.hpp"
#include "core/overlap.hpp"
#include "runtime/backend.hpp"
#include "runtime/write_log.hpp"

namespace strida::detail {

/// Memory from a pool, or the user's own.
struct Storage : Counted {
  Storage(Backend& device, Memory kind) : backend(device), memory(kind) {}
  ~Storage();

  Backend& backend;
  Memory memory;
  bool writable = true;
  Side side = Side::Pageable;
  std::byte* origin = nullptr;  ///< Where layouts' offsets count from.
  Interval bytes = {0, -1};     ///< What a view may touch, relative to the origin.
  PooledBlock block;
  Cleanup cleanup;
  mutable WriteLog writes;
};

struct View : Counted {
  /// The range of an empty view, which meets no other.
  static constexpr Interval no_bytes = {INT64_MAX, INT64_MIN};

  View(Ref<const Storage> memory, DType type, Layout where);

  Backend& backend() const { return storage->backend; }
  const Shape& shape() const { return layout.shape(); }
  /// As `Buffer::misalignment`.
  int misalignment() const { return static_cast<int>(footprint().address % known_alignment); }
  Footprint footprint() const {
    return {reinterpret_cast<std::intptr_t>(address), size_of(dtype), layout};
  }

  Ref<const Storage> storage;
  DType dtype;
  Layout layout;
  std::byte* address;         ///< Of element (0, 0, ...).
  Interval bytes = no_bytes;  ///< The addresses of its first and last byte.
};

/// New storage with these strides. The offset is raised if an element would lie before the start.
Ref<const View> allocate_view(Backend& backend, Memory memory, DType dtype, const Layout& layout);

/// Another layout over the same storage, which the caller has kept in bounds.
inline Ref<const View> with_layout(const View& view, Layout layout) {
  return Ref<const View>(new View(view.storage, view.dtype, std::move(layout)));
}

/// The real (0) or the imaginary (1) parts of a complex view.
Ref<const View> complex_part(const View& view, int part);

}  // namespace strida::detail
