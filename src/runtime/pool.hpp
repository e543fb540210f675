#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <utility>

#include <strida/device.hpp>

namespace strida::detail {

/// Keeps freed blocks of one kind of memory for reuse. A device runs its work in order, so a block
/// can be handed out again while kernels that use it are still queued.
class Pool {
 public:
  Pool(Backend& backend, Memory memory);

  /// Gives back the cache and tries again before it throws `OutOfMemory`.
  void* take(std::size_t bytes);
  void give_back(void* address, std::size_t bytes) noexcept;

  /// Held across `fork`, so that the child finds the pool whole.
  std::mutex& mutex() { return mutex_; }

 private:
  /// Frees the blocks that have waited longest, until at most `bytes` stay cached.
  void trim(std::size_t bytes) noexcept;

  using Key = std::pair<std::size_t, std::uint64_t>;  ///< A block's size, and when it was freed.

  Backend& backend_;
  Memory memory_;
  std::size_t limit_;
  std::size_t smallest_cached_;
  std::mutex mutex_;
  std::map<Key, void*> blocks_;
  std::map<std::uint64_t, std::size_t> sizes_by_age_;
  std::size_t cached_ = 0;
  std::uint64_t clock_ = 0;
};

/// A block of a pool, for the length of a scope.
class PooledBlock {
 public:
  PooledBlock() = default;
  PooledBlock(Pool& pool, std::size_t bytes)
      : pool_(&pool), bytes_(bytes), address_(pool.take(bytes)) {}
  PooledBlock(PooledBlock&& other) noexcept { *this = std::move(other); }
  PooledBlock& operator=(PooledBlock&& other) noexcept {
    std::swap(pool_, other.pool_);
    std::swap(bytes_, other.bytes_);
    std::swap(address_, other.address_);
    return *this;
  }
  ~PooledBlock() {
    if (pool_ != nullptr) pool_->give_back(address_, bytes_);
  }

  std::byte* data() const { return static_cast<std::byte*>(address_); }

 private:
  Pool* pool_ = nullptr;
  std::size_t bytes_ = 0;
  void* address_ = nullptr;
};

}  // namespace strida::detail
