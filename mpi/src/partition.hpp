// Which rank has which elements. Nothing here communicates.
#pragma once

#include <optional>
#include <vector>

#include "communicator.hpp"

namespace strida::mpi::detail {

/// A box of one rank's elements that goes to or comes from another rank.
struct Route {
  int peer;
  Block box;
};

struct Partition {
  /// Checks the options, and chooses the grid where they leave it open.
  Partition(const char* operation, Shape whole, const ShardOptions& options, int ranks);

  Block block(int rank) const;

  // The boxes count in the rank's block with its halos. Between any two ranks, one lists what it
  // sends in the order in which the other lists what it receives.
  std::vector<Route> halo_sends(int rank) const;
  std::vector<Route> halo_receives(int rank) const;

  Shape shape;
  IntList grid;
  IntList halo;
  std::vector<bool> periodic;
};

std::ostream& operator<<(std::ostream& out, const Partition& partition);

/// What two boxes share, counted from the start of the first.
std::optional<Block> part_within(const Block& box, const Block& other);

}  // namespace strida::mpi::detail
