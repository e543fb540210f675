#pragma once

#include <map>
#include <memory>
#include <vector>

#include "backends/cpu/interpreter/thunk.hpp"

namespace strida::detail::cpu {

/// Whether a kernel does the same at each point, so that moving its buffers moves its box.
bool is_movable(const Kernel& kernel);

/// Runs parts of one member of a loop. Those of a movable kernel share a thunk if they have one
/// shape.
class Pieces {
 public:
  struct Piece {
    const CpuThunk* thunk;
    IntList origin;
  };

  Pieces(const KernelLoop& loop, size_t member);

  Piece prepare(const IntList& origin, const Shape& extents);

  /// Does some iterations, given all the loop's buffers and arguments. Any thread may call it.
  void run(const Piece& piece, int64_t first, int64_t count, std::byte* const* buffers,
           const uint64_t* arguments, std::span<const std::byte> soon = {}) const;

  size_t bytes() const;

 private:
  KernelLoop::Member member_;
  std::vector<int64_t> steps_;
  std::vector<IntList>
      strides_;  ///< Of each buffer, in bytes. There are none unless it is movable.
  std::map<std::vector<int64_t>, std::unique_ptr<CpuThunk>> thunks_;
};

/// About how many nanoseconds one core takes for each point.
double time_of_a_point(const Kernel& kernel);

}  // namespace strida::detail::cpu
