// What the rules of differentiation are written with.
#pragma once

#include <functional>
#include <unordered_map>

#include <strida/reduction.hpp>

#include "graph/op_def.hpp"
#include "ops/parts.hpp"

namespace strida::detail {

/// `tangent * slope`, but 0 wherever either is, even if the other is infinite or NaN. So a branch
/// that is not taken adds nothing to a gradient.
Expr scaled(const Expr& tangent, const Expr& slope);

/// Adds a term to a sum that may have none yet.
inline void add_to(Tangent& sum, const Tangent& term) {
  if (term) sum = sum ? *sum + *term : *term;
}

/// `linear(tangent)`, if there is a tangent.
template <class Linear>
Tangent through(const Tangent& tangent, const Linear& linear) {
  return tangent ? Tangent(linear(*tangent)) : std::nullopt;
}

inline Expr or_zeros(const Tangent& tangent, const Expr& value) {
  return tangent ? *tangent : zeros_beside(value, value.shape());
}

/// The transpose of broadcasting from a shape.
Expr summed_to(const Expr& cotangent, const Shape& shape);

/// The `jvp` of an op that is linear in each of its inputs, as a product is.
Tangents multilinear_jvp(const Node& node, const Point& at);
/// The `jvp` of any formula for an op, which by default is its `decompose`.
Tangents jvp_of(const std::function<Values(Inputs)>& formula, const Point& at);
Tangents jvp_of_meaning(const Node& node, const Point& at);

/// The rules of the element-wise ops, whether primitive or composed. `dtype` is the result's.
Tangent elementwise_jvp(ScalarOp op, DType dtype, const Point& at);
Tangents elementwise_transpose(ScalarOp op, Inputs inputs, InputSet linear, const Expr& cotangent);

/// Throws the `TraceError` for an op that has no derivative.
[[noreturn]] void refuse_derivative(const char* operation, const char* which = "");

/// Whether a node is `stop_gradient`, or has whole numbers for values.
bool has_no_tangent(const Node& node);

inline bool is_from_bits(const Node& node) {
  return node.type == Node::Type::Apply && node.op == ScalarOp::Bitcast && is_inexact(node.dtype);
}

/// Forward mode over graphs. What they share is differentiated once.
class Linearizer {
 public:
  using LeafRule = std::function<Tangent(const Node& leaf)>;

  explicit Linearizer(LeafRule rule = {}) : rule_(std::move(rule)) {}

  /// Gives a node its tangent, so that nothing beneath it is looked at.
  void seed(const Node& node, Tangent tangent);
  /// Lets the rules read a node's value from there, and not compute it again.
  void stand_in(const Node& node, const Expr& value) { stand_ins_.emplace(&node, value); }

  Tangent tangent_of(const Expr& value);

 private:
  struct Known {
    NodeRef node;  ///< Held, so that its address stays its own.
    Tangents tangents;
  };

  Tangents differentiate(const Node& node);
  void check_bits(const Node& node) const;
  Values results_of(const Node& node) const;

  LeafRule rule_;
  std::unordered_map<const Node*, Known> known_;
  std::unordered_map<const Node*, Expr> stand_ins_;
};

}  // namespace strida::detail
