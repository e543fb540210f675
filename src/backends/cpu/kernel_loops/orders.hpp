// The orders in which the CPU does a `KernelLoop`. Each runs the ordinary kernels on small pieces,
// so that a core finds in its cache what the last step left there.
#pragma once

#include <memory>
#include <string>

#include "runtime/backend.hpp"

namespace strida::detail::cpu {

class LoopThunk : public Thunk {
 public:
  virtual std::string describe() const = 0;
};

/// Each piece goes through every iteration before the next starts.
std::unique_ptr<LoopThunk> prepare_recurrence(const KernelLoop& loop);

/// Null unless it should be faster than the wavefront.
std::unique_ptr<LoopThunk> prepare_marching(const KernelLoop& loop, const ByTile& order);
std::unique_ptr<LoopThunk> prepare_wavefront(const KernelLoop& loop, const ByTile& order);
bool gains_from_tiles(const KernelLoop& loop, const ByTile& order);

}  // namespace strida::detail::cpu
