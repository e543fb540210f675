// Packing memory by lifetime, so that what is never in use at once shares its bytes.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace strida::detail {

/// Memory that some steps of a plan use, both ends included.
struct Lifetime {
  size_t bytes;
  size_t first_step;
  size_t last_step;
};

struct Packing {
  struct Position {
    size_t arena;
    size_t offset;  ///< A multiple of 256, which is what NVIDIA's libraries ask of a workspace.
  };

  std::vector<Position> positions;  ///< One for each lifetime.
  std::vector<size_t> arena_bytes;
};

/// There is one arena, unless it would be larger than a device allocates at once.
Packing pack_by_lifetime(std::span<const Lifetime> lifetimes, size_t largest_arena);

}  // namespace strida::detail
