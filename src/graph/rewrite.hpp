#pragma once

#include <functional>
#include <unordered_map>

#include "graph/op_def.hpp"

namespace strida::detail {

/// Copies graphs, inputs first, with some nodes replaced and no twins. What they share stays
/// shared.
class Rewriter {
 public:
  /// Gives a node's results in terms of its rewritten inputs, or nothing to keep the node. What it
  /// gives is rewritten in turn. It is not asked about a `Result`.
  using Rule = std::function<Values(const Node& node, Inputs inputs)>;

  explicit Rewriter(Rule rule) : rule_(std::move(rule)) {}

  /// Leaves a value as it is, with all that is beneath it.
  void keep(const Expr& value) { note(value.node(), {value}); }

  /// It recurses only as deep as replacements nest.
  Expr rewrite(const Node& root);

 private:
  struct Rewritten {
    NodeRef original;  ///< Held, so that its address stays its own.
    Values results;
  };

  Values rewrite_one(const Node& node);
  void note(const Node& node, Values results);

  Rule rule_;
  std::unordered_map<const Node*, Rewritten> done_;
};

}  // namespace strida::detail
