#include "runtime/pool.hpp"

#include <algorithm>
#include <bit>

#include "core/text.hpp"
#include "runtime/backend.hpp"
#include "runtime/counters.hpp"

namespace strida::detail {
namespace {

constexpr size_t most_cached_blocks = 4096;
/// Taking a block that another queue still uses ties the two queues together. So new ones are made
/// until this many of a size are busy, which is enough for a pipeline of upload, work and download.
constexpr int most_busy_blocks = 4;
/// Under this size the C library's own cache is as good as a pool, and takes no lock.
constexpr size_t smallest_cached_host_block = size_t{64} << 10;
/// Page-locked memory is taken from every other process, so little of it is kept.
constexpr size_t most_cached_pinned_bytes = size_t{1} << 30;

/// Rounds up to one of eight sizes in each doubling, so that a block fits similar requests and
/// wastes at most an eighth.
size_t size_class(size_t bytes) {
#if defined(STRIDA_SANITIZED)
  return bytes;  // So that the first byte past a tensor is seen.
#endif
  const size_t step = std::max<size_t>(std::bit_floor(bytes) / 8, 256);
  return (std::max<size_t>(bytes, 1) + step - 1) / step * step;
}

}  // namespace

Pool::Pool(Backend& backend, Memory memory)
    : backend_(backend),
      memory_(memory),
      limit_(memory == Memory::Device ? backend.info().memory_bytes / 8 : most_cached_pinned_bytes),
      smallest_cached_(backend.info().is_host ? smallest_cached_host_block : 0) {}

void* Pool::reuse(size_t size, UseLog& uses) {
  const std::lock_guard lock(mutex_);
  const auto oldest = blocks_.lower_bound({size, 0});
  auto chosen = blocks_.upper_bound({size, UINT64_MAX});
  for (int busy = 0;;) {
    if (chosen == oldest) return nullptr;
    const auto is_behind_us = [&](const UseLog::Entry& use) {
      // The host, which may be next to touch shared memory, is not in line behind any queue.
      return (memory_ == Memory::Device && use.queue == &current_queue(backend_)) ||
             use.queue->has_reached(use.tick);
    };
    if (std::ranges::all_of((--chosen)->second.uses, is_behind_us)) break;
    if (++busy < most_busy_blocks) continue;
    chosen = oldest;
    break;
  }
  void* address = chosen->second.address;
  uses.inherit(chosen->second.uses);
  sizes_by_age_.erase(chosen->first.second);
  blocks_.erase(chosen);
  cached_ -= size;
  return address;
}

void* Pool::take(size_t bytes, UseLog& uses) {
  backend_.collect();
  const size_t size = size_class(bytes);
  void* address = size >= smallest_cached_ ? reuse(size, uses) : nullptr;
  if (address == nullptr) address = backend_.allocate(size, memory_);
  if (address == nullptr) {
    trim(0);
    address = backend_.allocate(size, memory_);
  }
  if (address == nullptr) {
    const DeviceInfo& device = backend_.info();
    fail<OutOfMemory>("allocate", "no room for ", format_bytes(static_cast<double>(bytes)), " (",
                      bytes, " bytes) on ", device.id, ", which has ",
                      format_bytes(static_cast<double>(device.memory_bytes)), " in all");
  }
  count(counters.bytes_allocated, static_cast<int64_t>(bytes));
  return address;
}

void Pool::give_back(void* address, size_t bytes, UseLog& uses) noexcept {
  const size_t size = size_class(bytes);
  if (size < smallest_cached_ || (size > limit_ && may_free())) {
    backend_.deallocate(address, size, memory_);
    return;
  }
  {
    const std::lock_guard lock(mutex_);
    blocks_.emplace(Key{size, ++clock_}, Block{address, uses.bequeath()});
    sizes_by_age_.emplace(clock_, size);
    cached_ += size;
    if (cached_ <= limit_ && blocks_.size() <= most_cached_blocks) return;
  }
  if (may_free()) trim(limit_);
}

bool Pool::may_free() const noexcept {
  try {
    return !backend_.has_streams() || !current_queue(backend_).is_capturing();
  } catch (const Error&) {
    return true;
  }
}

void Pool::trim(size_t bytes) noexcept {
  std::unique_lock lock(mutex_);
  while (cached_ > bytes || blocks_.size() > most_cached_blocks) {
    const auto [age, size] = *sizes_by_age_.begin();
    void* address = blocks_.extract({size, age}).mapped().address;
    sizes_by_age_.erase(age);
    cached_ -= size;
    lock.unlock();  // Freeing may wait for the device.
    backend_.deallocate(address, size, memory_);
    lock.lock();
  }
}

}  // namespace strida::detail
