// Turning part of a graph into one kernel.
#pragma once

#include <vector>

#include "plan/dag.hpp"
#include "plan/plan.hpp"

namespace strida::detail {

/// A vertex to write, and where.
struct Destination {
  int vertex;
  Slot slot;
  DType dtype;
  Layout layout;  ///< Relative to the slot's address.
  int misalignment = 0;
};

/// Fuses as much as pays beneath destinations of one shape. What it leaves out it loads from a
/// temporary slot that has the vertex's number; `stored` marks the vertices that have one already.
Step fuse(const Dag& dag, const std::vector<bool>& stored, std::span<const Destination> job,
          const DeviceInfo& device);

}  // namespace strida::detail
