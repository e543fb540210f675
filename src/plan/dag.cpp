#include "plan/dag.hpp"

#include <algorithm>
#include <unordered_map>

namespace strida::detail {
namespace {

constexpr int highest_cost = 1 << 16;

int cost_of(const Vertex& vertex, const std::vector<Vertex>& vertices) {
  const Node& node = *vertex.node;
  if (node.type == Node::Type::Leaf || node.type == Node::Type::Reduce ||
      node.type == Node::Type::Scan || node.type == Node::Type::Call || is_wide_concat(node)) {
    return load_cost;
  }
  if (node.type == Node::Type::Gather)
    return std::min(vertices[vertex.inputs[0]].cost + load_cost, highest_cost);
  int cost = node.type == Node::Type::Apply ? info(node.op).cost : 0;
  for (const int* input = vertex.inputs.begin(); input != vertex.inputs.end(); ++input) {
    if (std::find(vertex.inputs.begin(), input, *input) == input) cost += vertices[*input].cost;
  }
  return std::min(cost, highest_cost);
}

}  // namespace

Dag::Dag(const GraphKey& graph_key, size_t output_count) : vertices(graph_key.size()) {
  std::unordered_map<std::vector<int64_t>, int, WordsHash> known;
  known.reserve(graph_key.size());
  std::vector<int> merged(graph_key.size());
  for (int i = 0; i < static_cast<int>(graph_key.size()); ++i) {
    Vertex& vertex = vertices[i];
    const Node& node = graph_key.node(i);
    vertex.node = &node;
    for (const int64_t input : graph_key.inputs(i)) vertex.inputs.push_back(merged[input]);
    merged[i] = i;
    // Equal constants stay apart, or the kernel's structure would depend on their values.
    if (node.type != Node::Type::Leaf && node.type != Node::Type::Constant) {
      std::vector<int64_t> key = {signature(node), static_cast<int64_t>(node.bits),
                                  static_cast<int64_t>(node.shape.size())};
      key.insert(key.end(), vertex.inputs.begin(), vertex.inputs.end());
      key.insert(key.end(), node.shape.begin(), node.shape.end());
      key.insert(key.end(), node.parameters.begin(), node.parameters.end());
      merged[i] = known.emplace(std::move(key), i).first->second;
    }
    if (merged[i] != i) continue;
    vertex.cost = cost_of(vertex, vertices);
    vertex.reads_reduction = node.type == Node::Type::Reduce;
    for (const int input : vertex.inputs) {
      ++vertices[input].uses;
      vertex.reads_reduction |= vertices[input].reads_reduction && node.type != Node::Type::Call;
    }
  }
  for (size_t i = 0; i < output_count; ++i) {
    roots.push_back(merged[graph_key.root(i)]);
    ++vertices[roots.back()].uses;
  }
}

}  // namespace strida::detail
