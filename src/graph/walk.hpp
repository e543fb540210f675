#pragma once

#include <span>
#include <unordered_set>
#include <vector>

#include "graph/node.hpp"

namespace strida::detail {

/// The nodes beneath some roots, each once and after its inputs. It does not recurse.
inline std::vector<const Node*> post_order(std::span<const Node* const> roots) {
  struct Frame {
    const Node* node;
    size_t next_input;
  };
  std::vector<const Node*> order;
  std::unordered_set<const Node*> seen;
  std::vector<Frame> stack;
  const auto enter = [&](const Node* node) {
    if (seen.insert(node).second) stack.push_back({node, 0});
  };
  for (const Node* root : roots) {
    for (enter(root); !stack.empty();) {
      if (Frame& top = stack.back(); top.next_input < top.node->inputs.size()) {
        enter(top.node->inputs[top.next_input++]);
      } else {
        order.push_back(top.node);
        stack.pop_back();
      }
    }
  }
  return order;
}

}  // namespace strida::detail
