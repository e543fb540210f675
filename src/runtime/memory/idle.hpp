#pragma once

#include <vector>

#include "core/spin_lock.hpp"
#include "runtime/memory/view.hpp"

namespace strida::detail {

/// Blocks that their owner keeps between uses, and that are taken from it when memory is short.
class IdleMemory {
 public:
  using Blocks = std::vector<Ref<const Storage>>;

  explicit IdleMemory(Backend& backend);
  IdleMemory(const IdleMemory&) = delete;
  IdleMemory& operator=(const IdleMemory&) = delete;
  ~IdleMemory();

  /// Exchanges what it holds: all the blocks that were put there, or none.
  void swap(Blocks& blocks) noexcept;

  /// Gives all of a device's idle blocks back to its pool.
  static void release(const Backend& backend);

 private:
  Backend& backend_;
  SpinLock busy_;
  Blocks blocks_;
};

}  // namespace strida::detail
