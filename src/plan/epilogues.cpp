#include "plan/epilogues.hpp"

#include <algorithm>
#include <map>

#include "graph/walk.hpp"
#include "plan/hazards.hpp"
#include "plan/tail.hpp"

namespace strida::detail {
namespace {

bool commutes_with_rounding(const Node& node) {
  return node.type == Node::Type::Affine || node.type == Node::Type::Reshape ||
         (node.type == Node::Type::Apply &&
          (node.op == ScalarOp::Maximum || node.op == ScalarOp::Minimum));
}

/// Chooses the values that a product's call is to write.
class TailChoice {
 public:
  TailChoice(const Dag& dag, std::span<const Output> outputs)
      : dag_(dag),
        hazards_(dag, outputs),
        assigned_(dag.vertices.size()),
        stored_(dag.vertices.size()),
        need_exact_(dag.vertices.size()) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      const View& target = *outputs[i].target;
      if (target.dtype != dag.node(dag.roots[i]).dtype) {
        need_exact_[dag.roots[i]] = true;
      } else if (target.layout.is_contiguous(Order::RowMajor)) {
        assigned_[beneath_reshapes(dag.roots[i])] = true;
      }
    }
    for (auto vertex = static_cast<int>(dag.vertices.size()); vertex-- > 0;) note_reader(vertex);
  }

  /// By value. The longest tail is tried first, and if the device declines that, it may take a
  /// part.
  std::map<int, Tail> choose(const DeviceInfo& device) const {
    std::map<int, Tail> tails;
    std::vector<bool> absorbed(dag_.vertices.size());
    for (auto value = static_cast<int>(absorbed.size()); value-- > 0;) {
      if (dag_.node(value).type != Node::Type::Apply || absorbed[value] || !is_worth_storing(value))
        continue;
      std::optional<Tail> tail = Tail::of(dag_, value, stored_);
      if (!tail || !saves_more_than_it_costs(value, *tail) ||
          !device.gains_from_epilogue(tail->as_call()))
        continue;
      for (const int step : tail->steps()) absorbed[step] = true;
      tails.emplace(value, std::move(*tail));
    }
    return tails;
  }

 private:
  int beneath_reshapes(int vertex) const {
    while (dag_.node(vertex).type == Node::Type::Reshape) vertex = dag_.vertices[vertex].inputs[0];
    return vertex;
  }

  void note_reader(int vertex) {
    const Node& node = dag_.node(vertex);
    if (node.type == Node::Type::Result ||
        (node.view && node.view->layout.is_contiguous(Order::RowMajor)))
      stored_[vertex] = true;
    const bool is_exact =
        !only_rounds(node) && (!commutes_with_rounding(node) || need_exact_[vertex]);
    for (const int input : dag_.vertices[vertex].inputs) {
      if (is_exact) need_exact_[input] = true;
      const int source = beneath_reshapes(input);
      if (node.type == Node::Type::Call && dag_.node(source).type == Node::Type::Apply)
        stored_[source] = true;
    }
  }

  /// A call that writes a value spares a kernel if that is stored anyway. It spares bytes if the
  /// value may have 16 bits, since the product would go through memory in float32.
  bool is_worth_storing(int value) const {
    return is_half(dag_.node(value).dtype) ? !need_exact_[value]
                                           : assigned_[value] || stored_[value];
  }

  /// It saves a launch, and the product's way through memory. But it needs each input stored, in a
  /// layout that it takes and apart from its target, where a kernel would take any.
  bool saves_more_than_it_costs(int value, const Tail& tail) const {
    constexpr int64_t worth_many_launches = 1 << 20;
    int launches = 0;
    int64_t bytes = 0;
    for (size_t i = 0; i < tail.inputs().size(); ++i) {
      const auto& [vertex, shape] = tail.inputs()[i];
      const Node& input = dag_.node(vertex);
      bool is_ready = i < 2 || stored_[vertex];
      if (const View* view = input.view.get()) {
        const Operand own = {view->dtype, view->layout, view->misalignment()};
        const bool is_copied_anyway = i < 2 && !gemm_op.takes(i, own);
        is_ready = is_copied_anyway || (gemm_epilogue_op.takes(i, own) &&
                                        !(assigned_[value] && hazards_.is_overwritten(vertex)));
      }
      if (is_ready && product(input.shape) == product(shape)) continue;
      ++launches;
      bytes += product(shape) * size_of(stored_type(input));
    }
    const Node& result = dag_.node(value);
    const int64_t size = product(result.shape);
    return bytes < size * size_of(compute_type(result.dtype)) &&
           (launches <= 1 || size >= worth_many_launches);
  }

  const Dag& dag_;
  Hazards hazards_;
  std::vector<bool> assigned_;  ///< To a dense target of its own dtype.
  std::vector<bool> stored_;    ///< In dense memory before any target is written.
  std::vector<bool> need_exact_;
};

}  // namespace

Values with_epilogues(const LoweredGraph& graph, std::span<const Output> outputs,
                      const DeviceInfo& device) {
  if (std::ranges::none_of(post_order(graph.roots()), is_real_matrix_product)) return {};
  const Dag dag(graph);
  const std::map<int, Tail> tails = TailChoice(dag, outputs).choose(device);
  if (tails.empty()) return {};

  Rewriter rewriter([&](const Node& node, Inputs /*inputs*/) {
    const auto vertex = dag.numbers.find(&node);
    const auto tail = vertex != dag.numbers.end() ? tails.find(vertex->second) : tails.end();
    return tail != tails.end() ? Values{tail->second.as_value(rewriter)} : Values{};
  });
  Values roots;
  for (const int root : dag.roots) roots.push_back(rewriter.rewrite(dag.node(root)));
  return roots;
}

}  // namespace strida::detail
