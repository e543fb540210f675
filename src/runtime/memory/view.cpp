#include "runtime/memory/view.hpp"

#include <algorithm>
#include <utility>

#include <strida/error.hpp>

#include "core/text.hpp"
#include "runtime/registry.hpp"
#include "runtime/tracing.hpp"

namespace strida::detail {

namespace {

/// A deleter may drop the last handle on more wrapped memory, and so on for further than the stack
/// allows. From some depth on, the rest waits for the outermost.
void delete_wrapped(const Storage* storage) {
  constexpr int deepest = 16;
  thread_local int depth = 0;
  thread_local const Storage* waiting = nullptr;
  if (depth == deepest) {
    storage->next_dead = std::exchange(waiting, storage);
    return;
  }
  ++depth;
  delete storage;
  while (depth == 1 && waiting != nullptr) delete std::exchange(waiting, waiting->next_dead);
  --depth;
}

}  // namespace

void retain(const Storage* storage) noexcept { storage->add_reference(); }
void retain(const View* view) noexcept { view->add_reference(); }

void release(const Storage* storage) noexcept {
  if (storage == nullptr || !storage->drop_reference()) return;
  if (storage->cleanup.call != nullptr) return delete_wrapped(storage);
  delete storage;
}

void release(const View* view) noexcept {
  if (view != nullptr && view->drop_reference()) delete view;
}

Storage::~Storage() {
  if (pool != nullptr) pool->give_back(origin, bytes.high + 1, uses);
  if (cleanup.call == nullptr) return;
  try {
    uses.wait(UseLog::everything, true);
  } catch (const Error&) {
    // A failed device runs nothing more, so the memory is free either way. Its next use reports it.
  }
  cleanup.call(cleanup.context);
}

View::View(Ref<const Storage> memory, DType type, Layout where, int64_t skip, bool may_write)
    : storage(std::move(memory)),
      dtype(type),
      writable(may_write && storage->writable),
      layout(std::move(where)),
      shift(skip),
      address(storage->origin) {
  if (layout.size() == 0) return;
  address += shift + layout.offset() * size_of(dtype);
  bytes = byte_range(footprint());
}

void wait_for_host(const View& view, bool writes) {
  const bool needs_all =
      view.storage->memory == Memory::Shared && !view.backend().info().shares_in_use;
  view.storage->uses.wait(needs_all ? UseLog::everything : view.bytes, writes || needs_all);
}

void check_distinct_elements(const char* operation, const View& target) {
  if (!may_overlap_itself(target.layout)) return;
  fail<Error>(operation, "the target's elements overlap each other, as in a broadcast: shape ",
              target.shape(), ", strides ", target.layout.strides());
}

void check_addressable(const char* operation, const Layout& layout, DType dtype) {
  if (!is_record(dtype)) return;
  if (Int128{std::abs(layout.offset()) + layout.extent()} * size_of(dtype) < INT64_MAX / 2) return;
  fail<ShapeError>(operation, "shape ", layout.shape(), " and strides ", layout.strides(), " of ",
                   dtype, " reach too far to address");
}

Ref<const Storage> allocate_storage(Backend& backend, Memory memory, int64_t bytes) {
  auto* storage = new Storage(backend, memory);
  Ref<const Storage> owner(storage);
  Pool* pool = &backend.pool(memory);
  storage->side = memory == Memory::Device ? Side::Device : Side::Pinned;
  if (&backend == &cpu_backend()) {
    // Page-locking is a service of a GPU's driver. With no GPU, ordinary memory is as good.
    Backend* pinner = memory == Memory::Pinned ? first_gpu() : nullptr;
    pool = pinner != nullptr ? &pinner->pool(memory) : &backend.pool(Memory::Device);
    storage->side = pinner != nullptr ? Side::Pinned : Side::Pageable;
  }
  storage->origin = static_cast<std::byte*>(pool->take(bytes, storage->uses));
  storage->pool = pool;
  storage->bytes = {0, bytes - 1};
  return owner;
}

Ref<const View> allocate_view(Backend& backend, Memory memory, DType dtype, const Layout& layout) {
  if (layout.size() == 0) {
    return Ref<const View>(
        new View(Ref<const Storage>(new Storage(backend, memory)), dtype, layout));
  }
  check_addressable("allocate", layout, dtype);
  const Interval offsets = reach(layout);
  const int64_t offset = std::max(layout.offset(), -offsets.low);
  const int64_t bytes = (offset + offsets.high + 1) * size_of(dtype);
  return Ref<const View>(new View(
      active_trace != nullptr ? active_trace->allocate(backend, memory, bytes)
                              : allocate_storage(backend, memory, bytes),
      dtype,
      offset == layout.offset() ? layout : Layout(layout.shape(), layout.strides(), offset)));
}

Ref<const View> part_of(const View& view, DType dtype, int64_t first_byte, const Shape& array) {
  const int size = size_of(dtype);
  const int64_t parts = size_of(view.dtype) / size;
  Shape shape = view.shape();
  Strides strides = view.layout.strides();
  for (int64_t& stride : strides) stride *= parts;
  const Layout inner(array);
  for (size_t i = 0; i < array.size(); ++i) {
    shape.push_back(array[i]);
    strides.push_back(inner.strides()[i]);
  }
  const int64_t skip = view.shift + first_byte;
  const Layout layout(shape, strides, parts * view.layout.offset() + skip / size);
  return Ref<const View>(new View(view.storage, dtype, layout, skip % size, view.writable));
}

}  // namespace strida::detail
