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

  using Addresses = SmallVector<std::byte*, 32>;

  Pieces(const KernelLoop& loop, size_t member)
      : Pieces(loop, member, loop.members[member].kernel) {}
  /// With another kernel in the member's place, which may have further buffers after its own.
  Pieces(const KernelLoop& loop, size_t member, Kernel own);

  Piece prepare(const IntList& origin, const Shape& extents);
  /// For some points of a stencil's stage.
  Piece prepare(const ByTile::Stage& stage, const ByTile::Box& box);

  /// Does some iterations, given all the loop's buffers and arguments. Any thread may call it.
  /// `further` has the addresses of the piece's own first elements.
  void run(const Piece& piece, int64_t first, int64_t count, std::byte* const* buffers,
           const uint64_t* arguments, const Errands& errands = {},
           std::span<std::byte* const> further = {}) const;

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
