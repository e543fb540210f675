#include "backends/cuda/staging.hpp"

#include <algorithm>

#include "runtime/registry.hpp"

namespace strida::detail::cuda {
namespace {

void copy_on_host(void* to, const void* from, size_t bytes) {
  cpu_backend().transfer(to, Side::Pageable, from, Side::Pageable, bytes);
}

}  // namespace

void queue_copy(void* to, const void* from, size_t bytes) {
  check("copy", driver().cuMemcpyAsync(reinterpret_cast<CUdeviceptr>(to),
                                       reinterpret_cast<CUdeviceptr>(from), bytes, queue));
}

Staging::Slot& Staging::slot_for(size_t offset) {
  Slot& slot = slots_[offset / piece_bytes % slots_.size()];
  if (slot.memory == nullptr) check("copy", driver().cuMemHostAlloc(&slot.memory, piece_bytes, 0));
  if (slot.copied == nullptr)
    check("copy", driver().cuEventCreate(&slot.copied, CU_EVENT_DISABLE_TIMING));
  return slot;
}

void Staging::upload(std::byte* to, const std::byte* from, size_t bytes) {
  const std::lock_guard lock(mutex_);
  for (size_t offset = 0; offset < bytes; offset += piece_bytes) {
    const Slot& slot = slot_for(offset);
    const size_t size = std::min(piece_bytes, bytes - offset);
    check("copy", driver().cuEventSynchronize(slot.copied));
    copy_on_host(slot.memory, from + offset, size);
    queue_copy(to + offset, slot.memory, size);
    check("copy", driver().cuEventRecord(slot.copied, queue));
  }
}

void Staging::download(std::byte* to, const std::byte* from, size_t bytes) {
  const std::lock_guard lock(mutex_);
  for (size_t offset = 0; offset < bytes + piece_bytes; offset += piece_bytes) {
    if (offset < bytes) {
      const Slot& slot = slot_for(offset);
      queue_copy(slot.memory, from + offset, std::min(piece_bytes, bytes - offset));
      check("copy", driver().cuEventRecord(slot.copied, queue));
    }
    if (offset > 0) {
      const size_t done = offset - piece_bytes;
      const Slot& slot = slot_for(done);
      check("copy", driver().cuEventSynchronize(slot.copied));
      copy_on_host(to + done, slot.memory, std::min(piece_bytes, bytes - done));
    }
  }
}

}  // namespace strida::detail::cuda
