#include "plan/epilogues.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "graph/rewrite.hpp"
#include "graph/walk.hpp"
#include "ir/library/layers.hpp"
#include "ir/library/ops.hpp"
#include "ops/parts.hpp"

namespace strida::detail {
namespace {

constexpr OpDef gemm_add_def = {
    .name = "matmul",
    .infer =
        [](Inputs inputs, const Attributes& /*attributes*/) {
          return ValueTypes{
              {inputs[0].dtype(), {inputs[0].shape()[0], inputs[1].shape()[1]}, true}};
        },
    .library = &gemm_add_op};

bool is_gemm(const Node& node) {
  return node.type == Node::Type::Call && node.def->library == &gemm_op;
}

/// What is known of the readers of each node.
struct Readers {
  Readers(std::span<const Node* const> nodes, const Values& roots,
          std::span<const Output> outputs) {
    for (size_t i = 0; i < roots.size(); ++i) {
      ++counts[&roots[i].node()];
      if (outputs[i].target->dtype != roots[i].dtype()) need_exact.insert(&roots[i].node());
    }
    for (size_t i = nodes.size(); i-- > 0;) {
      const bool is_exact = !only_rounds(*nodes[i]) &&
                            (!commutes_with_rounding(*nodes[i]) || need_exact.contains(nodes[i]));
      for (const Node* input : nodes[i]->inputs) {
        ++counts[input];
        if (is_exact) need_exact.insert(input);
      }
    }
  }

  static bool commutes_with_rounding(const Node& node) {
    return node.type == Node::Type::Affine || node.type == Node::Type::Reshape ||
           (node.type == Node::Type::Apply &&
            (node.op == ScalarOp::Maximum || node.op == ScalarOp::Minimum));
  }

  std::unordered_map<const Node*, int> counts;
  std::unordered_set<const Node*> need_exact;
};

/// The nodes from a value down to the product that it is a reshape of; or none.
std::vector<const Node*> path_to_gemm(const Node& value) {
  std::vector<const Node*> path = {&value};
  while (path.back()->type == Node::Type::Reshape || path.back()->type == Node::Type::Result)
    path.push_back(path.back()->inputs[0]);
  return is_gemm(*path.back()) ? path : std::vector<const Node*>{};
}

/// The sum as one call, if the device's library has it.
Values as_one_call(const Expr& product, const Expr& addend, const DeviceInfo& device) {
  const Node& gemm = *path_to_gemm(product.node()).back();
  Values operands = inputs_of(gemm);
  const int64_t unit = tensor_core_bytes / size_of(gemm.dtype);
  if (operands[0].rank() != 2 || operands[1].rank() != 2 || gemm.shape[1] != product.shape()[-1] ||
      gemm.shape[1] % unit != 0 || operands[0].shape()[1] % unit != 0 ||
      stored_type(addend.node()) != gemm.dtype || addend.rank() == 0 ||
      addend.shape()[-1] != gemm.shape[1])
    return {};
  const bool is_row = addend.size() == gemm.shape[1];
  if (!is_row && (addend.size() != product.size() || !addend.node().view)) return {};
  operands.push_back(reshape(addend, is_row ? Shape{-1} : gemm.shape));
  Values sum = as_library_call(gemm_add_def, operands, {}, device);
  if (!sum.empty()) sum[0] = reshape(sum[0], product.shape());
  return sum;
}

}  // namespace

void absorb_epilogues(Values& roots, std::span<const Output> outputs, const DeviceInfo& device) {
  if (std::ranges::count(device.library_ops, &gemm_add_op) == 0) return;
  std::vector<const Node*> nodes;
  nodes.reserve(roots.size());
  for (const Expr& root : roots) nodes.push_back(&root.node());
  nodes = post_order(nodes);
  const auto is_half_gemm = [](const Node* node) { return is_gemm(*node) && is_half(node->dtype); };
  if (std::ranges::none_of(nodes, is_half_gemm)) return;

  const Readers readers(nodes, roots, outputs);
  Rewriter rewriter([&](const Node& node, Inputs inputs) -> Values {
    if (node.type != Node::Type::Apply || node.op != ScalarOp::Add || !is_half(node.dtype) ||
        !readers.counts.contains(&node) || readers.need_exact.contains(&node))
      return {};
    for (size_t i = 0; i < 2; ++i) {
      const std::vector<const Node*> path = path_to_gemm(node.input(i));
      const auto is_shared = [&](const Node* own) { return readers.counts.at(own) > 1; };
      if (path.empty() || std::ranges::any_of(path, is_shared) || inputs[i].shape() != node.shape)
        continue;
      if (Values call = as_one_call(inputs[i], inputs[1 - i], device); !call.empty()) return call;
    }
    return {};
  });
  for (Expr& root : roots) root = rewriter.rewrite(root.node());
}

}  // namespace strida::detail
