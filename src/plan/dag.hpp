#pragma once

#include <unordered_map>
#include <vector>

#include "ir/cost.hpp"
#include "plan/lower.hpp"

namespace strida::detail {

/// A node, with what the planner knows of it.
struct Vertex {
  const Node* node = nullptr;
  SmallVector<int, 3> inputs;
  /// For a library call, those of its results that are used.
  SmallVector<int, 2> results;
  /// How many inputs and outputs name it.
  int uses = 0;
  /// The `Cost::work` of one element, down to leaves and reductions. It saturates.
  int cost = 0;
  /// The last reduction at or beneath it, short of any library call.
  int reduction = absent;
  /// The size of the largest array that it is computed from.
  int64_t source = 0;
  /// For a leaf.
  Shift shift;
  /// A leaf that is another input but for a small shift.
  bool is_shifted = false;
};

/// A lowered graph with equal subexpressions merged. Vertices are numbered depth first, inputs
/// first.
struct Dag {
  explicit Dag(const LoweredGraph& graph);

  const Node& node(int vertex) const { return *vertices[vertex].node; }

  std::vector<Vertex> vertices;
  std::vector<int> roots;
  std::unordered_map<const Node*, int> numbers;  ///< Each node's vertex.
};

/// Concatenations of more inputs than this are written slice by slice, not selected per element.
inline bool is_wide_concat(const Node& node) {
  return node.type == Node::Type::Concat && node.inputs.size() > 8;
}

}  // namespace strida::detail
