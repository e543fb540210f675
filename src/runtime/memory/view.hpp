// Storage, and the immutable View of it that tensors and the leaves of expressions share.
#pragma once

#include <cstddef>

#include <strida/creation.hpp>
#include <strida/detail/ref.hpp>

#include "core/counted.hpp"
#include "core/dtypes.hpp"
#include "core/overlap.hpp"
#include "core/recycled.hpp"
#include "core/text.hpp"
#include "runtime/backend.hpp"
#include "runtime/memory/write_log.hpp"

namespace strida::detail {

/// Who can address some memory: the host alone, both, or the device alone.
enum class Side { Pageable, Pinned, Device };

/// Memory from a pool, or the user's own.
struct Storage : Counted {
  Storage(Backend& device, Memory kind) : backend(device), memory(kind) {}
  ~Storage();

  Backend& backend;
  Memory memory;
  bool writable = true;
  Side side = Side::Pageable;
  /// For a placeholder, which has no memory: the id of its trace, and its number there.
  std::uint32_t trace = 0;
  int buffer = 0;
  std::byte* origin = nullptr;  ///< Where layouts' offsets count from.
  Interval bytes = {0, -1};     ///< What a view may touch, relative to the origin.
  Pool* pool = nullptr;
  Cleanup cleanup;
  mutable WriteLog writes;
  mutable UseLog uses;
  mutable const Storage* next_dead = nullptr;  ///< Only while it waits to be freed.
};

struct View : Counted, Recycled<View> {
  View(Ref<const Storage> memory, DType type, Layout where, int64_t skip = 0,
       bool may_write = true);
  ~View() {
    // The last view takes the log with it.
    if (reader.is_listed.load(std::memory_order_relaxed) && !storage->is_unique())
      storage->writes.remove_reader(*this);
  }

  Backend& backend() const { return storage->backend; }
  const Shape& shape() const { return layout.shape(); }
  /// As `Buffer::misalignment`.
  int misalignment() const {
    return static_cast<int>(reinterpret_cast<std::uintptr_t>(address) % known_alignment);
  }
  Footprint footprint() const {
    return {reinterpret_cast<std::intptr_t>(address), size_of(dtype), layout};
  }

  Ref<const Storage> storage;
  DType dtype;
  bool writable;  ///< Never where its storage is not.
  Layout layout;
  int64_t shift;              ///< Bytes from the storage's origin to where offsets count from.
  std::byte* address;         ///< Of element (0, 0, ...).
  Interval bytes = no_bytes;  ///< The addresses of its first and last byte.
  mutable WriteLog::Reader reader;
};

/// Waits until the host may read a view's elements, or write them.
void wait_for_host(const View& view, bool writes);

/// Tells the expressions that have read any of its elements.
inline void note_write(const View& target) { target.storage->writes.record(target); }

/// These throw `Error` for a target that is read-only, and for one whose elements overlap.
inline void check_writable(const char* operation, const View& target) {
  if (!target.writable) fail<Error>(operation, "the target is read-only");
}
void check_distinct_elements(const char* operation, const View& target);

/// Throws `ShapeError` where a byte offset would not fit in 63 bits, as only a large record's can.
void check_addressable(const char* operation, const Layout& layout, DType dtype);

/// New storage of a size other than 0.
Ref<const Storage> allocate_storage(Backend& backend, Memory memory, int64_t bytes);

/// New storage with these strides, or in a trace a placeholder. The offset is raised if an element
/// would lie before the start.
Ref<const View> allocate_view(Backend& backend, Memory memory, DType dtype, const Layout& layout);

/// Another layout over the same storage, which the caller has kept in bounds.
inline Ref<const View> with_layout(const View& view, Layout layout) {
  return Ref<const View>(
      new View(view.storage, view.dtype, std::move(layout), view.shift, view.writable));
}

/// A part of each element: values of a dtype whose size divides the element's, from a byte within
/// it. A shape that is not empty makes that part a row-major array, and adds its axes.
Ref<const View> part_of(const View& view, DType dtype, int64_t first_byte, const Shape& array = {});

}  // namespace strida::detail
