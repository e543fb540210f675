#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include <strida/device.hpp>

#include "runtime/memory/use_log.hpp"

namespace strida::detail {

/// Keeps freed blocks of one kind of memory for reuse. A block can be handed out again while work
/// that uses it is still queued, since it takes along the record of that work.
class Pool {
 public:
  Pool(Backend& backend, Memory memory);

  /// Gives back the cache and tries again before it throws `OutOfMemory`.
  void* take(std::size_t bytes, UseLog& uses);
  void give_back(void* address, std::size_t bytes, UseLog& uses) noexcept;

  /// Frees all that it has cached.
  void release() noexcept { trim(0); }
  /// Sets the most that it caches, or with nothing restores the default.
  void set_limit(std::optional<std::size_t> bytes) noexcept;
  std::size_t cached_bytes() const { return cached_; }

  /// Held across `fork`, so that the child finds the pool whole.
  std::mutex& mutex() { return mutex_; }

 private:
  struct Block {
    void* address;
    UseLog::Entries uses;
  };

  /// Null if a new block would be better than any that is cached.
  void* reuse(std::size_t size, UseLog& uses);
  void update_limit() noexcept;
  /// Waits for a block's own work alone, since a wait for the device would spoil any capture on it.
  void free(const Block& block, std::size_t size) noexcept;
  /// Frees the blocks that have waited longest, until at most `bytes` stay cached. It frees none
  /// while the device cannot be waited for.
  void trim(std::size_t bytes) noexcept;

  using Key = std::pair<std::size_t, std::uint64_t>;  ///< A block's size, and when it was freed.

  Backend& backend_;
  Memory memory_;
  std::atomic<std::size_t> limit_{0};  ///< Set when the first block is made.
  std::optional<std::size_t> chosen_limit_;
  std::size_t smallest_cached_;
  std::mutex mutex_;
  std::map<Key, Block> blocks_;
  std::map<std::uint64_t, std::size_t> sizes_by_age_;
  std::atomic<std::size_t> cached_{0};  ///< Changed only under the lock.
  std::uint64_t clock_ = 0;
};

}  // namespace strida::detail
