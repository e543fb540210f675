#pragma once

#include <vector>

#include "graph/key.hpp"

namespace strida::detail {

/// The planner's weight for a load, in the units of `OpInfo::cost`.
inline constexpr int load_cost = 4;

/// A key's entry, with what the planner knows of it.
struct Vertex {
  const Node* node = nullptr;
  SmallVector<int, 3> inputs;
  /// How many inputs and outputs name it.
  int uses = 0;
  /// The work to compute one element, down to leaves and reductions. It saturates.
  int cost = 0;
  /// Whether there is a reduction beneath it.
  bool reads_reduction = false;
};

/// A key with equal subexpressions merged. Vertices have the numbers of their entries; those
/// merged into an earlier one have no uses.
struct Dag {
  Dag(const GraphKey& graph_key, size_t output_count);

  const Node& node(int vertex) const { return *vertices[vertex].node; }

  std::vector<Vertex> vertices;
  std::vector<int> roots;
};

/// Concatenations of more inputs than this are written slice by slice, not selected per element.
inline bool is_wide_concat(const Node& node) {
  return node.type == Node::Type::Concat && node.inputs.size() > 8;
}

}  // namespace strida::detail
