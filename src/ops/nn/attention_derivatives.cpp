// The derivatives of attention. Where a library may have a backward kernel, the tangent is one op,
// and so is its transpose.
#include "ir/library/layers.hpp"
#include "ops/derivatives/tangents.hpp"
#include "ops/linalg/matmul.hpp"
#include "ops/nn/attention.hpp"

namespace strida::detail {
namespace {

ValueType type_of_totals(const Expr& q) {
  return {DType::Float32, spliced(q.shape(), 3, {1}), true};
}

/// Its inputs are the queries, keys and values, and the result's cotangent.
ValueTypes infer_cotangents(Inputs inputs, const Attributes& /*attributes*/) {
  ValueTypes types;
  for (const Expr& input : inputs.first(3)) types.push_back({input.dtype(), input.shape(), true});
  return types;
}

constexpr OpDef with_totals_def = {
    .name = "attention",
    .infer =
        [](Inputs inputs, const Attributes& /*attributes*/) {
          const Expr& q = inputs[0];
          return ValueTypes{{q.dtype(), spliced(q.shape(), 3, {inputs[2].shape()[3]}), true},
                            type_of_totals(q)};
        },
    .library = &attention_with_totals_op};

constexpr OpDef backward_def = {.name = "attention",
                                .infer =
                                    [](Inputs inputs, const Attributes& attributes) {
                                      ValueTypes types = infer_cotangents(inputs, attributes);
                                      types.push_back(type_of_totals(inputs[0]));
                                      return types;
                                    },
                                .library = &attention_backward_op};

/// The op's results, if the device's library takes it.
Values by_library(const OpDef& def, Inputs inputs, const Node& node, const DeviceInfo& device) {
  LibraryCall call = {def.library, node.parameters, {}, {}};
  for (const Expr& input : inputs) call.operands.push_back({input.dtype(), input.shape()});
  for (const ValueType& type : def.infer(inputs, node.parameters))
    call.results.push_back({type.dtype, type.shape});
  return device.takes_layer && device.takes_layer(call) ? make_results(def, inputs, node.parameters)
                                                        : Values{};
}

// The forward kernel runs again for its totals. That takes a fraction of the backward one's time.
Values lower_cotangents(const Node& node, Inputs inputs, const DeviceInfo& device) {
  const Values again = by_library(with_totals_def, inputs.first(3), node, device);
  if (again.empty()) return {};
  Values all(inputs.begin(), inputs.end());
  all.insert(all.end(), again.begin(), again.end());
  Values cotangents = by_library(backward_def, all, node, device);
  if (!cotangents.empty()) cotangents.pop_back();
  return cotangents;
}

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

/// Its inputs are the queries, keys and values, and then the tangent of each.
constexpr OpDef tangent_def = {
    .name = "attention",
    .infer =
        [](Inputs inputs, const Attributes& /*attributes*/) {
          return ValueTypes{
              {inputs[0].dtype(), spliced(inputs[0].shape(), 3, {inputs[2].shape()[3]})}};
        },
    .decompose =
        [](const Node& node, Inputs inputs) {
          const Tangents tangents(inputs.begin() + 3, inputs.end());
          return Values{or_zeros(written_out_jvp(node, {inputs.first(3), {}, tangents}, false)[0],
                                 inputs[0])};
        },
    .transpose =
        [](const Node& node, Inputs inputs, InputSet /*linear*/, const Expr& cotangent) {
          Tangents all(3);
          const Values operands = {inputs[0], inputs[1], inputs[2], rounded(cotangent)};
          for (const Expr& each : make_results(cotangents_def, operands, node.parameters))
            all.emplace_back(each);
          return all;
        }};

}  // namespace

Tangents attention_jvp(const Node& node, const Point& at) {
  const Shape& keys = at.inputs[1].shape();
  const bool is_causal = unpack<AttentionSettings>(node.parameters).is_causal != 0;
  const bool may_be_blind = at.inputs.size() > 3 || (is_causal && node.shape[2] > keys[2]);
  if (may_be_blind || !is_half(node.dtype) || keys[1] != node.shape[1])
    return written_out_jvp(node, at, may_be_blind);
  Values inputs(at.inputs.begin(), at.inputs.end());
  for (size_t i = 0; i < 3; ++i) inputs.push_back(or_zeros(at.tangents[i], at.inputs[i]));
  return {make_op(tangent_def, inputs, node.parameters)};
}

}  // namespace strida::detail
