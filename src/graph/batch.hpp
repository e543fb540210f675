#pragma once

#include <functional>
#include <optional>
#include <unordered_map>

#include "graph/op_def.hpp"

namespace strida::detail {

/// Makes graphs that compute a value for many sets of leaves at once, along a new first axis.
class Batcher {
 public:
  struct Value {
    Expr expr;
    bool is_batched;  ///< Else it is the same for all, and has no such axis.
  };

  using LeafRule = std::function<Value(const Node& leaf)>;

  Batcher(int64_t count, LeafRule rule) : count_(count), rule_(std::move(rule)) {}

  /// Nothing if the value needs an op that cannot be batched.
  std::optional<Value> batch(const Expr& value);

  /// The name of the op for which `batch` last gave nothing.
  const char* obstacle() const { return obstacle_; }

  /// A value with the new axis and then `rank` others, of which the first are of length 1.
  Expr spread(const Value& value, size_t rank) const;

 private:
  struct Done {
    NodeRef original;  ///< Held, so that its address stays its own.
    Value value;
    Values results = {};  ///< All those of a batched `Call`.
  };

  std::optional<Done> batch_node(const Node& node);
  Values batch_op(const Node& node, std::span<const Value> inputs);
  std::optional<Expr> batch_primitive(const Node& node, std::span<const Value> inputs) const;

  int64_t count_;
  LeafRule rule_;
  const char* obstacle_ = "";
  std::unordered_map<const Node*, Done> done_;
};

}  // namespace strida::detail
