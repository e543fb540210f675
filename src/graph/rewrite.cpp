#include "graph/rewrite.hpp"

namespace strida::detail {

Expr Rewriter::rewrite(const Node& root) {
  struct Frame {
    const Node* node;
    size_t next_input;
  };
  std::vector<Frame> stack;
  const auto enter = [&](const Node* node) {
    if (!done_.contains(node)) stack.push_back({node, 0});
  };
  for (enter(&root); !stack.empty();) {
    if (Frame& top = stack.back(); top.next_input < top.node->inputs.size()) {
      enter(top.node->inputs[top.next_input++]);
    } else {
      note(*top.node, rewrite_one(*top.node));
      stack.pop_back();
    }
  }
  return done_.at(&root).results[0];
}

Values Rewriter::rewrite_one(const Node& node) {
  if (node.type == Node::Type::Result)
    return {done_.at(node.inputs[0]).results[node.parameters[0]]};

  Values inputs;
  inputs.reserve(node.inputs.size());
  for (const Node* input : node.inputs) inputs.push_back(done_.at(input).results[0]);
  Values results = rule_(node, inputs);
  for (Expr& result : results) result = rewrite(result.node());
  if (!results.empty()) return results;

  results = node.type == Node::Type::Call ? make_results(*node.def, inputs, node.parameters)
                                          : Values{Expr(with_inputs(node, inputs))};
  for (const Expr& result : results) note(result.node(), {result});
  return results;
}

void Rewriter::note(const Node& node, Values results) {
  done_.try_emplace(&node, Rewritten{NodeRef::share(&node), std::move(results)});
}

}  // namespace strida::detail
