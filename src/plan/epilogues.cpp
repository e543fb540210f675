#include "plan/epilogues.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "graph/rewrite.hpp"
#include "graph/walk.hpp"
#include "ir/library/epilogue.hpp"
#include "ops/parts.hpp"

namespace strida::detail {
namespace {

constexpr OpDef gemm_epilogue_def = {
    .name = "matmul",
    .infer =
        [](Inputs inputs, const Attributes& /*attributes*/) {
          return ValueTypes{
              {inputs[0].dtype(), {inputs[0].shape()[0], inputs[1].shape()[1]}, true}};
        },
    .library = &gemm_epilogue_op};

bool is_real_matrix_product(const Node& node) {
  return node.type == Node::Type::Call && node.def->library == &gemm_op &&
         is_floating(node.dtype) && node.shape.size() == 2 &&
         std::ranges::count(node.inputs, node.dtype, &Node::dtype) == 2;
}

const Node* without_reshapes(const Node* value) {
  while (value->type == Node::Type::Reshape) value = value->inputs[0];
  return value;
}

/// What is known of the readers of each node.
class Readers {
 public:
  Readers(std::span<const Node* const> nodes, const Values& roots,
          std::span<const Output> outputs) {
    for (size_t i = 0; i < roots.size(); ++i) {
      const Node& root = roots[i].node();
      const View& target = *outputs[i].target;
      ++counts_[&root];
      if (target.dtype != root.dtype) {
        need_exact_.insert(&root);
      } else if (target.layout.is_contiguous(Order::RowMajor)) {
        stored_.insert(without_reshapes(&root));
      }
    }
    for (size_t i = nodes.size(); i-- > 0;) {
      const Node& node = *nodes[i];
      const bool is_exact =
          !only_rounds(node) && (!commutes_with_rounding(node) || need_exact_.contains(&node));
      for (const Node* input : node.inputs) {
        ++counts_[input];
        if (is_exact) need_exact_.insert(input);
        if (node.type == Node::Type::Call) stored_.insert(without_reshapes(input));
      }
    }
  }

  bool is_shared(const Node& value) const { return counts_.at(&value) > 1; }

  /// A call that writes a value spares a kernel if that is stored anyway. It spares bytes if the
  /// value may have 16 bits, since the product would go through memory in float32.
  bool gain_from_storing(const Node& value) const {
    if (!counts_.contains(&value)) return false;
    return is_half(value.dtype) ? !need_exact_.contains(&value) : stored_.contains(&value);
  }

 private:
  static bool commutes_with_rounding(const Node& node) {
    return node.type == Node::Type::Affine || node.type == Node::Type::Reshape ||
           (node.type == Node::Type::Apply &&
            (node.op == ScalarOp::Maximum || node.op == ScalarOp::Minimum));
  }

  std::unordered_map<const Node*, int> counts_;
  std::unordered_set<const Node*> need_exact_;
  std::unordered_set<const Node*> stored_;
};

/// A product, and the steps from it to a value.
struct Chain {
  struct Step {
    ScalarOp op;
    const Node* operand;
  };

  const Node* product;
  std::vector<Step> steps;
};

/// Whether it is the same for all rows of a matrix with so many columns.
bool is_row(const Node& operand, int64_t columns) {
  const int64_t size = product(operand.shape);
  return size == 1 || (size == columns && operand.shape.back() == columns);
}

/// An operand that is as large as the result must cost no copy.
bool can_be_operand(const Node& operand, const Node& step, const Node& gemm) {
  const int64_t columns = gemm.shape[1];
  if (step.shape.back() != columns) return false;
  if (is_row(operand, columns)) return true;
  const Node& whole = *without_reshapes(&operand);
  return product(operand.shape) == product(step.shape) &&
         (whole.view ? whole.view->layout.is_contiguous(Order::RowMajor)
                     : whole.type == Node::Type::Result);
}

std::optional<Chain> chain_to(const Node& value, const Readers& readers, size_t most_steps) {
  if (is_real_matrix_product(value)) return Chain{&value, {}};
  if (value.type == Node::Type::Reshape || value.type == Node::Type::Result) {
    return readers.is_shared(value.input(0)) ? std::nullopt
                                             : chain_to(value.input(0), readers, most_steps);
  }
  if (value.type != Node::Type::Apply || !Epilogue::may_have(value.op) || most_steps == 0)
    return std::nullopt;
  const bool commutes = value.op == ScalarOp::Add || value.op == ScalarOp::Multiply;
  for (size_t i = 0; i < (commutes ? 2 : 1); ++i) {
    const Node& own = value.input(i);
    if (own.shape != value.shape || readers.is_shared(own)) continue;
    std::optional<Chain> chain = chain_to(own, readers, most_steps - 1);
    if (!chain || !can_be_operand(value.input(1 - i), value, *chain->product)) continue;
    chain->steps.push_back({value.op, &value.input(1 - i)});
    return chain;
  }
  return std::nullopt;
}

/// Nothing unless the device has the call.
Values as_one_call(const Chain& chain, Rewriter& rewriter, const DeviceInfo& device) {
  const Node& gemm = *chain.product;
  Values operands = {rewriter.rewrite(gemm.input(0)), rewriter.rewrite(gemm.input(1))};
  EpilogueOptions options = {unpack<GemmOptions>(gemm.parameters), {}};
  for (size_t i = 0; i < chain.steps.size(); ++i) {
    const Node& operand = *chain.steps[i].operand;
    const Expr value = rewriter.rewrite(operand);
    options.steps[i] = {chain.steps[i].op, Epilogue::Operand::Number};
    if (is_passed_as_number(gemm_epilogue_op, operand)) {
      operands.push_back(value);
    } else if (stored_type(operand) != gemm.dtype) {
      return {};
    } else if (is_row(operand, gemm.shape[1])) {
      options.steps[i].operand = Epilogue::Operand::Row;
      operands.push_back(broadcast_to(flatten(value), {gemm.shape[1]}));
    } else {
      options.steps[i].operand = Epilogue::Operand::Matrix;
      operands.push_back(reshape(value, gemm.shape));
    }
  }
  return as_library_call(gemm_epilogue_def, operands, pack(options), device);
}

}  // namespace

void absorb_epilogues(Values& roots, std::span<const Output> outputs, const DeviceInfo& device) {
  if (std::ranges::count(device.library_ops, &gemm_epilogue_op) == 0) return;
  std::vector<const Node*> nodes;
  nodes.reserve(roots.size());
  for (const Expr& root : roots) nodes.push_back(&root.node());
  nodes = post_order(nodes);
  if (std::ranges::none_of(nodes, [](const Node* node) { return is_real_matrix_product(*node); }))
    return;

  const Readers readers(nodes, roots, outputs);
  Rewriter rewriter([&](const Node& node, Inputs /*inputs*/) -> Values {
    if (node.type != Node::Type::Apply || !readers.gain_from_storing(node)) return {};
    const std::optional<Chain> chain = chain_to(node, readers, EpilogueOptions::most_steps);
    const Values call = chain ? as_one_call(*chain, rewriter, device) : Values{};
    return call.empty() ? call : Values{reshape(call[0], node.shape)};
  });
  for (Expr& root : roots) root = rewriter.rewrite(root.node());
}

}  // namespace strida::detail
