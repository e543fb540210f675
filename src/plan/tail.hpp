#pragma once

#include <map>
#include <optional>

#include "graph/rewrite.hpp"
#include "plan/dag.hpp"
#include "plan/fusion/value_builder.hpp"

namespace strida::detail {

bool is_real_matrix_product(const Node* node);

/// The element-wise work between a matrix product and a value, on operands that are small or are in
/// memory anyway. It is what a call of `gemm_epilogue_op` does after multiplying.
class Tail {
 public:
  /// A buffer of that call.
  struct Input {
    int vertex;
    Shape shape;  ///< It has the product's rank.

    friend bool operator==(const Input&, const Input&) = default;
  };

  /// Nothing unless there is such a product, and nothing else reads that or any step. `stored` says
  /// which vertices are in dense memory.
  static std::optional<Tail> of(const Dag& dag, int value, const std::vector<bool>& stored);

  /// The vertices that the call would compute, but for the product.
  const std::vector<int>& steps() const { return steps_; }
  /// The product's two, and then those of the steps.
  const std::vector<Input>& inputs() const { return inputs_; }

  /// With its buffers as they would be if they were new.
  LibraryCall as_call() const;
  Expr as_value(Rewriter& rewriter) const;

 private:
  Tail(const Dag& dag, int value) : dag_(&dag), value_(value) {}

  const Node& node(int vertex) const { return dag_->node(vertex); }
  int input(int vertex, size_t which) const { return dag_->vertices[vertex].inputs[which]; }
  bool is_whole(int vertex) const;
  bool is_own(int vertex) const;
  bool only_moves(int step) const;
  bool may_have(DType dtype) const;

  bool add_step(int step, const std::vector<bool>& stored);
  bool write_steps();
  int value_of(int vertex, const Shape& shape);
  int value_of_step(int step);
  int load(int vertex, const Shape& shape);

  const Dag* dag_;
  int value_;
  int product_ = absent;    ///< The `Result` of its call.
  std::vector<int> steps_;  ///< Each is as large as the value.
  std::vector<int> reads_;  ///< Their inputs, as often as they are read.

  ValueBuilder builder_;
  std::map<int, int> instructions_;  ///< By step.
  std::vector<Input> inputs_;
  std::vector<int> numbers_;
  bool fits_ = true;  ///< Strides can lay each input over the product.
  Attributes attributes_;
};

}  // namespace strida::detail
