#include "plan/dag.hpp"

#include <algorithm>
#include <unordered_map>

#include "graph/walk.hpp"
#include "plan/short_reductions.hpp"

namespace strida::detail {
namespace {

constexpr int highest_cost = 1 << 16;

int work_of(const Vertex& vertex, const std::vector<Vertex>& vertices) {
  const Node& node = *vertex.node;
  if (node.type == Node::Type::Leaf || node.type == Node::Type::Reduce ||
      node.type == Node::Type::Scan || node.type == Node::Type::Result || is_wide_concat(node)) {
    return Cost::load;
  }
  if (node.type == Node::Type::Gather)
    return std::min(vertices[vertex.inputs[0]].cost + Cost::load, highest_cost);
  int cost = node.type == Node::Type::Apply ? info(node.op).cost : 0;
  for (const int* input = vertex.inputs.begin(); input != vertex.inputs.end(); ++input) {
    if (std::find(vertex.inputs.begin(), input, *input) == input) cost += vertices[*input].cost;
  }
  return std::min(cost, highest_cost);
}

/// Words that two nodes share if they have the same value.
std::vector<int64_t> identity_of(const Vertex& vertex, const LoweredGraph& graph) {
  const Node& node = *vertex.node;
  std::vector<int64_t> words = {Heading::of(node).word(), std::ssize(node.shape)};
  words.insert(words.end(), vertex.inputs.begin(), vertex.inputs.end());
  words.insert(words.end(), node.shape.begin(), node.shape.end());
  words.insert(words.end(), node.parameters.begin(), node.parameters.end());
  if (node.view) {
    // Not its address: views of two inputs may meet on this call, and not on the next.
    const BufferSlice origin = graph.origin_of(node);
    const Strides& strides = node.view->layout.strides();
    words.insert(words.end(), {origin.slot.index, origin.offset});
    words.insert(words.end(), strides.begin(), strides.end());
  } else if (node.type == Node::Type::Constant) {
    // Equal constants stay apart, or the kernel's structure would depend on their values.
    words.push_back(reinterpret_cast<std::intptr_t>(&node));
  } else {
    words.insert(words.end(),
                 {static_cast<int64_t>(node.bits), reinterpret_cast<std::intptr_t>(node.def)});
  }
  return words;
}

}  // namespace

Dag::Dag(const LoweredGraph& graph) {
  const std::vector<const Node*> values = graph.roots();
  std::unordered_map<std::vector<int64_t>, int, WordsHash> known;
  for (const Node* node : post_order(values)) {
    Vertex vertex;
    vertex.node = node;
    for (const Node* input : node->inputs) vertex.inputs.push_back(numbers.at(input));
    const auto [found, is_new] = known.emplace(identity_of(vertex, graph), vertices.size());
    numbers.emplace(node, found->second);
    if (!is_new) continue;

    if (node->view) {
      vertex.shift = graph.shift_of(*node);
      vertex.is_shifted =
          vertex.shift.anchor != absent && vertex.shift.anchor != graph.origin_of(*node).slot.index;
    }
    vertex.cost = work_of(vertex, vertices);
    if (node->type == Node::Type::Reduce) vertex.reduction = found->second;
    for (const int input : vertex.inputs) {
      ++vertices[input].uses;
      vertex.source = std::max(vertex.source, vertices[input].source);
      if (node->type != Node::Type::Call)
        vertex.reduction = std::max(vertex.reduction, vertices[input].reduction);
    }
    vertex.source = largest_source(*node, vertex.source);
    if (node->type == Node::Type::Result)
      vertices[vertex.inputs[0]].results.push_back(found->second);
    vertices.push_back(vertex);
  }
  for (const Node* value : values) {
    roots.push_back(numbers.at(value));
    ++vertices[roots.back()].uses;
  }
}

}  // namespace strida::detail
