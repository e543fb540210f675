#include "runtime/view.hpp"

#include <algorithm>

#include <strida/error.hpp>

#include "runtime/registry.hpp"

namespace strida::detail {

void retain(const Storage* storage) noexcept { storage->add_reference(); }
void retain(const View* view) noexcept { view->add_reference(); }

void release(const Storage* storage) noexcept {
  if (storage->drop_reference()) delete storage;
}

void release(const View* view) noexcept {
  if (view->drop_reference()) delete view;
}

Storage::~Storage() {
  if (cleanup.call == nullptr) return;
  try {
    backend.synchronize();
  } catch (const Error&) {
    // A failed device runs nothing more, so the memory is free either way. Its next use reports it.
  }
  cleanup.call(cleanup.context);
}

View::View(Ref<const Storage> memory, DType type, Layout where)
    : storage(std::move(memory)), dtype(type), layout(std::move(where)), address(storage->origin) {
  if (layout.size() == 0) return;
  address += layout.offset() * size_of(dtype);
  bytes = byte_range(footprint());
}

Ref<const View> allocate_view(Backend& backend, Memory memory, DType dtype, const Layout& layout) {
  auto* storage = new Storage(backend, memory);
  Ref<const Storage> owner(storage);
  if (layout.size() == 0) return Ref<const View>(new View(std::move(owner), dtype, layout));

  Pool* pool = &backend.pool(memory);
  storage->side = memory == Memory::Device ? Side::Device : Side::Pinned;
  if (&backend == &cpu_backend()) {
    // Page-locking is a service of a GPU's driver. With no GPU, ordinary memory is as good.
    Backend* pinner = memory == Memory::Pinned ? first_gpu() : nullptr;
    pool = pinner != nullptr ? &pinner->pool(memory) : &backend.pool(Memory::Device);
    storage->side = pinner != nullptr ? Side::Pinned : Side::Pageable;
  }
  const Interval offsets = reach(layout);
  const int64_t offset = std::max(layout.offset(), -offsets.low);
  const int64_t bytes = (offset + offsets.high + 1) * size_of(dtype);
  storage->block = PooledBlock(*pool, bytes);
  storage->origin = storage->block.data();
  storage->bytes = {0, bytes - 1};
  return Ref<const View>(new View(
      std::move(owner), dtype,
      offset == layout.offset() ? layout : Layout(layout.shape(), layout.strides(), offset)));
}

Ref<const View> complex_part(const View& view, int part) {
  Strides strides = view.layout.strides();
  for (int64_t& stride : strides) stride *= 2;
  const Layout layout(view.shape(), strides, 2 * view.layout.offset() + part);
  return Ref<const View>(new View(view.storage, real_type(view.dtype), layout));
}

}  // namespace strida::detail
