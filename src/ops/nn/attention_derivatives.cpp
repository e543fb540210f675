// The derivatives of attention. Where a library may have a backward kernel, the tangent is one op,
// and so is its transpose.
#include <algorithm>

#include "ir/library/layers.hpp"
#include "ops/derivatives/tangents.hpp"
#include "ops/linalg/matmul.hpp"
#include "ops/nn/attention.hpp"

namespace strida::detail {
namespace {

ValueType type_of_totals(const Expr& q) {
  return {DType::Float32, spliced(q.shape(), 3, {1}), true};
}

ValueTypes infer_with_totals(Inputs inputs, const Attributes& /*attributes*/) {
  const Expr& q = inputs[0];
  return {{q.dtype(), spliced(q.shape(), 3, {inputs[2].shape()[3]}), true}, type_of_totals(q)};
}

/// Its inputs are the queries, keys and values, the result's cotangent, the result and the totals.
ValueTypes infer_cotangents(Inputs inputs, const Attributes& /*attributes*/) {
  ValueTypes types;
  for (const Expr& input : inputs.first(3)) types.push_back({input.dtype(), input.shape(), true});
  return types;
}

constexpr OpDef forward_def = {
    .name = "attention", .infer = infer_with_totals, .library = &attention_with_totals_op};

constexpr OpDef backward_def = {.name = "attention",
                                .infer =
                                    [](Inputs inputs, const Attributes& attributes) {
                                      ValueTypes types = infer_cotangents(inputs, attributes);
                                      types.push_back(type_of_totals(inputs[0]));
                                      return types;
                                    },
                                .library = &attention_backward_op};

Values lower_cotangents(const Node& node, Inputs inputs, const DeviceInfo& device) {
  Values cotangents = as_library_call(backward_def, inputs, node.parameters, device);
  if (!cotangents.empty()) cotangents.pop_back();
  return cotangents;
}

/// It reads neither the result nor the totals, so higher derivatives need no tangent of those.
Values decompose_cotangents(const Node& node, Inputs inputs) {
  const Expr weights = softmax(scores_of(node, inputs.first(3)));
  const Expr pulls = weights * matrix_product(inputs[3], matrix_transpose(inputs[2]));
  const Expr by_scores = rounded((pulls - weights * sum(pulls, -1, keepdims)) *
                                 unpack<AttentionSettings>(node.parameters).scale());
  return {rounded(matrix_product(by_scores, inputs[1])),
          rounded(matrix_product(matrix_transpose(by_scores), inputs[0])),
          rounded(matrix_product(matrix_transpose(rounded(weights)), inputs[3]))};
}

constexpr OpDef cotangents_def = {.name = "attention",
                                  .infer = infer_cotangents,
                                  .decompose = decompose_cotangents,
                                  .lower = lower_cotangents};

/// A query with no key has no cotangent, and a NaN among its weights would spoil the others' sums.
Tangents written_out_jvp(const Node& node, const Point& at, bool may_be_blind) {
  return jvp_of(
      [&](Inputs inputs) {
        const Expr scores = scores_of(node, inputs);
        return weighted_values(
            node, inputs,
            softmax(may_be_blind ? where(all(scores == -INFINITY, -1, keepdims), 0, scores)
                                 : scores));
      },
      at);
}

/// Its inputs are the queries, keys and values, the result and the totals, and then the tangents of
/// the first three.
constexpr OpDef tangent_def = {
    .name = "attention",
    .infer =
        [](Inputs inputs, const Attributes& /*attributes*/) {
          return ValueTypes{{inputs[3].dtype(), inputs[3].shape()}};
        },
    .decompose =
        [](const Node& node, Inputs inputs) {
          const Tangents tangents(inputs.begin() + 5, inputs.end());
          return Values{or_zeros(written_out_jvp(node, {inputs.first(3), {}, tangents}, false)[0],
                                 inputs[3])};
        },
    .transpose =
        [](const Node& node, Inputs inputs, InputSet /*linear*/, const Expr& cotangent) {
          Tangents all(5);
          const Values operands = {inputs[0],          inputs[1], inputs[2],
                                   rounded(cotangent), inputs[3], inputs[4]};
          for (const Expr& each : make_results(cotangents_def, operands, node.parameters))
            all.emplace_back(each);
          return all;
        }};

constexpr OpDef with_totals_def = {
    .name = "attention",
    .infer = infer_with_totals,
    .decompose =
        [](const Node& node, Inputs inputs) {
          const Expr scores = scores_of(node, inputs);
          return Values{rounded(weighted_values(node, inputs, softmax(scores))[0]),
                        logsumexp(promote("attention", scores, DType::Float32), -1, keepdims)};
        },
    .lower =
        [](const Node& node, Inputs inputs, const DeviceInfo& device) {
          return as_library_call(forward_def, inputs, node.parameters, device);
        },
    .jvp =
        [](const Node& node, const Point& at) {
          Values inputs(at.inputs.begin(), at.inputs.end());
          inputs.insert(inputs.end(), at.results.begin(), at.results.end());
          for (size_t i = 0; i < 3; ++i) inputs.push_back(or_zeros(at.tangents[i], at.inputs[i]));
          return Tangents{make_op(tangent_def, inputs, node.parameters)};
        }};

bool may_have_blind_queries(const Node& node, Inputs inputs) {
  return inputs.size() > 3 || (unpack<AttentionSettings>(node.parameters).is_causal != 0 &&
                               node.shape[2] > inputs[1].shape()[2]);
}

}  // namespace

Tangents attention_jvp(const Node& node, const Point& at) {
  return written_out_jvp(node, at, may_have_blind_queries(node, at.inputs));
}

Values attention_with_totals(const Node& node, Inputs inputs, const DeviceInfo& device) {
  if (may_have_blind_queries(node, inputs) || inputs[1].shape()[1] != node.shape[1] ||
      as_library_call(forward_def, inputs, node.parameters, device).empty())
    return {};
  return make_results(with_totals_def, inputs, node.parameters);
}

}  // namespace strida::detail
