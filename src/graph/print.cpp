#include "graph/print.hpp"

#include <unordered_map>

#include "core/text.hpp"
#include "graph/walk.hpp"

namespace strida::detail {
namespace {

std::string what_it_does(const Node& node) {
  switch (node.type) {
    case Node::Type::Leaf: return text("leaf with strides ", node.view->layout.strides());
    case Node::Type::Constant:
    case Node::Type::Literal: return text(name_of(node), " of bits ", node.bits);
    case Node::Type::Reduce: return name_of(node);
    case Node::Type::Result: return text("result ", node.parameters[0], " of");
    default:
      return node.parameters.empty() ? name_of(node) : text(name_of(node), " ", node.parameters);
  }
}

}  // namespace

std::string print(std::span<const Node* const> roots) {
  std::string out;
  std::unordered_map<const Node*, size_t> numbers;
  for (const Node* node : post_order(roots)) {
    out += text("n", numbers.size(), ": ", node->dtype, node->shape, " = ", what_it_does(*node));
    for (const Node* input : node->inputs) out += text(" n", numbers.at(input));
    out += '\n';
    numbers.emplace(node, numbers.size());
  }
  return out;
}

}  // namespace strida::detail
