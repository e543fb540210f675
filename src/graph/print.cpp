#include "graph/print.hpp"

#include <bit>
#include <unordered_map>

#include "core/text.hpp"
#include "graph/walk.hpp"

namespace strida::detail {
namespace {

std::string what_it_does(const Node& node) {
  const auto with_parameters = [&](const char* name) { return text(name, " ", node.parameters); };
  switch (node.type) {
    case Node::Type::Leaf: return text("leaf with strides ", node.view->layout.strides());
    case Node::Type::Number: return "number";
    case Node::Type::Constant: return text("constant of bits ", node.bits);
    case Node::Type::Literal: return text("literal of bits ", node.bits);
    case Node::Type::Iota: return "iota";
    case Node::Type::Apply: return info(node.op).name;
    case Node::Type::Affine: return with_parameters("affine");
    case Node::Type::Reshape: return "reshape";
    case Node::Type::Pad: return with_parameters("pad");
    case Node::Type::Inflate: return with_parameters("inflate");
    case Node::Type::Concat: return with_parameters("concat");
    case Node::Type::Gather: return with_parameters("gather");
    case Node::Type::Reduce: return name_of(node.reducer);
    case Node::Type::Scan: return "cumulative_" + with_parameters(name_of(node.reducer));
    default: return name_of(std::bit_cast<CallAttributes>(node.parameters[0]).type);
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
