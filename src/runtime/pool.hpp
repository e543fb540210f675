#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <utility>

#include <strida/device.hpp>

#include "runtime/use_log.hpp"

namespace strida::detail {

/// Keeps freed blocks of one kind of memory for reuse. A block can be handed out again while work
/// that uses it is still queued, since it takes along the record of that work.
class Pool {
 public:
  Pool(Backend& backend, Memory memory);

  /// Gives back the cache and tries again before it throws `OutOfMemory`.
  void* take(std::size_t bytes, UseLog& uses);
  void give_back(void* address, std::size_t bytes, UseLog& uses) noexcept;

  /// Held across `fork`, so that the child finds the pool whole.
  std::mutex& mutex() { return mutex_; }

 private:
  struct Block {
    void* address;
    UseLog::Entries uses;
  };

  /// Null if a new block would be better than any that is cached.
  void* reuse(std::size_t size, UseLog& uses);
  /// Freeing waits for the device, which a stream that is being captured does not allow.
  bool may_free() const noexcept;
  /// Frees the blocks that have waited longest, until at most `bytes` stay cached.
  void trim(std::size_t bytes) noexcept;

  using Key = std::pair<std::size_t, std::uint64_t>;  ///< A block's size, and when it was freed.

  Backend& backend_;
  Memory memory_;
  std::size_t limit_;
  std::size_t smallest_cached_;
  std::mutex mutex_;
  std::map<Key, Block> blocks_;
  std::map<std::uint64_t, std::size_t> sizes_by_age_;
  std::size_t cached_ = 0;
  std::uint64_t clock_ = 0;
};

}  // namespace strida::detail
