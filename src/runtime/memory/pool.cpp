#include "runtime/memory/pool.hpp"

#include <algorithm>
#include <bit>

#include "core/text.hpp"
#include "runtime/backend.hpp"
#include "runtime/counters.hpp"
#include "runtime/memory/idle.hpp"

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

/// Beside the use of a block this large, asking the system for its limits costs nothing.
constexpr size_t large_block = size_t{4} << 20;

/// Rounds up to one of eight sizes in each doubling, so that a block fits similar requests and
/// wastes at most an eighth.
size_t size_class(size_t bytes) {
#if defined(STRIDA_SANITIZED)
  return bytes;  // So that the first byte past a tensor is seen.
#endif
  const size_t step = std::max<size_t>(std::bit_floor(bytes) / 8, 256);
  return (std::max<size_t>(bytes, 1) + step - 1) / step * step;
}

/// What a device has, and whichever other limit explains why a block cannot be had.
std::string capacity_of(Backend& backend, size_t block) {
  const auto bytes = [](size_t count) { return format_bytes(static_cast<double>(count)); };
  const DeviceInfo& device = backend.info();
  const std::string words = text(bytes(device.memory_bytes), " in all");
  if (block > device.largest_block)
    return text(words, ", and allocates at most ", bytes(device.largest_block), " at once");
  const size_t allowed = backend.allowed_bytes(0);
  if (allowed < device.memory_bytes)
    return text(words, ", of which the limits of this process allow ", bytes(allowed));
  return words;
}

}  // namespace

Pool::Pool(Backend& backend, Memory memory)
    : backend_(backend),
      memory_(memory),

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
             use.queue->has_reached(use.sequence);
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
  if (address == nullptr) {
    if (size >= smallest_cached_) update_limit();
    address = backend_.allocate(size, memory_);
  }
  if (address == nullptr) {
    IdleMemory::release(backend_);
    trim(0);
    address = backend_.allocate(size, memory_);
  }
  if (address == nullptr) {
    fail<OutOfMemory>("allocate", "no room for ", format_bytes(static_cast<double>(bytes)), " (",
                      bytes, " bytes) on ", backend_.info().id, ", which has ",
                      capacity_of(backend_, size));
  }
  count(counters.bytes_allocated, static_cast<int64_t>(bytes));
  return address;
}

void Pool::give_back(void* address, size_t bytes, UseLog& uses) noexcept {
  const size_t size = size_class(bytes);
  if (size < smallest_cached_) return backend_.deallocate(address, size, memory_);
  if (size >= large_block) update_limit();
  Block block = {address, uses.bequeath()};
  if (size > limit_ && backend_.can_wait()) {
    free(block, size);
  } else {
    const std::lock_guard lock(mutex_);
    blocks_.emplace(Key{size, ++clock_}, std::move(block));
    sizes_by_age_.emplace(clock_, size);
    cached_ += size;
    if (cached_ <= limit_ && blocks_.size() <= most_cached_blocks) return;
  }
  trim(limit_);
}

void Pool::set_limit(std::optional<size_t> bytes) noexcept {
  {
    const std::lock_guard lock(mutex_);
    chosen_limit_ = bytes;
  }
  update_limit();
  trim(limit_);
}

void Pool::update_limit() noexcept {
  const size_t usual =
      memory_ == Memory::Device ? backend_.allowed_bytes(cached_) / 8 : most_cached_pinned_bytes;
  const std::lock_guard lock(mutex_);
  limit_ = chosen_limit_.value_or(usual);
}

void Pool::free(const Block& block, size_t size) noexcept {
  try {
    for (const UseLog::Entry& use : block.uses) use.queue->wait_until(use.sequence);
  } catch (const Error&) {
    // The process is ending or has forked, or the device has failed and its next use will say so.
  }
  backend_.deallocate(block.address, size, memory_);
}

void Pool::trim(size_t bytes) noexcept {
  std::unique_lock lock(mutex_);
  while ((cached_ > bytes || blocks_.size() > most_cached_blocks) && backend_.can_wait()) {
    const auto [age, size] = *sizes_by_age_.begin();
    const Block block = std::move(blocks_.extract({size, age}).mapped());
    sizes_by_age_.erase(age);
    cached_ -= size;
    lock.unlock();
    free(block, size);
    lock.lock();
  }
}

}  // namespace strida::detail
