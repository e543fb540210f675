#pragma once

#include <array>
#include <cstddef>
#include <mutex>

#include "backends/cuda/driver.hpp"

namespace strida::detail::cuda {

/// Queues a copy between any two addresses that the driver can reach.
void queue_copy(void* to, const void* from, size_t bytes);

/// Moves pageable memory through two pinned buffers in turn: the CPU's threads fill or drain one
/// while the GPU's copy engine works on the other. The device's context must be current.
class Staging {
 public:
  /// Below this size the driver's own path is as fast.
  static constexpr size_t piece_bytes = size_t{4} << 20;

  void upload(std::byte* to, const std::byte* from, size_t bytes);
  void download(std::byte* to, const std::byte* from, size_t bytes);

 private:
  struct Slot {
    void* memory = nullptr;
    CUevent copied = nullptr;
  };

  Slot& slot_for(size_t offset);

  std::mutex mutex_;
  std::array<Slot, 2> slots_;
};

}  // namespace strida::detail::cuda
