// The planner's working terms. Here an `Input` slot has the number of a leaf's vertex, and a
// `Temporary` one that of the vertex which it holds, or a higher number if it holds none.
#pragma once

#include <vector>

#include "plan/dag.hpp"

namespace strida::detail {

/// A vertex to write, and where.
struct Destination {
  /// Whether this is the vertex's own temporary.
  bool is_own() const { return slot == Slot{Slot::Type::Temporary, vertex}; }

  int vertex;
  Slot slot;
  DType dtype;
  Layout layout;  ///< Relative to the slot's address.
  int misalignment = 0;
  /// For one that has a value for each row of its job: the reduced axes, which its own shape lacks
  /// or has with length 1.
  AxisMask reduced = 0;
};

/// Destinations that one launch may write. They have one shape, but for any that come last and have
/// a value for each row; or they are the results of one library call.
using Job = std::vector<Destination>;

/// A step, before its slots have their final numbers.
struct Draft {
  struct Buffer {
    BufferSlice slice;
    const char* reason = nullptr;  ///< For a temporary that it reads: why that must be stored.
  };

  /// What it reads. For a library call, only the accesses' `buffer` is set.
  std::vector<Access> reads() const;

  Work work;
  std::vector<Buffer> buffers;
  std::vector<int> constants;  ///< The vertex for each argument.
};

inline Destination own_temporary(const Dag& dag, int vertex) {
  const Node& node = dag.node(vertex);
  return {vertex, {Slot::Type::Temporary, vertex}, stored_type(node), node.shape};
}

}  // namespace strida::detail
