#include "ops/nn/attention.hpp"

#include <cmath>
#include <string_view>

#include <strida/attention.hpp>

#include "core/text.hpp"
#include "ir/library/layers.hpp"
#include "ir/library/ops.hpp"
#include "ops/linalg/matmul.hpp"
#include "ops/linalg/matrices.hpp"
#include "ops/reduce/reduced_axes.hpp"

namespace strida {

using namespace detail;

namespace {

// The ops' inputs are those of `attention_op`.
using Settings = detail::AttentionSettings;

/// So few queries would leave most of a tile empty, and their scores are far smaller than the keys.
constexpr int64_t few_queries = 8;

Shape attended_shape(Inputs inputs) {
  return spliced(inputs[0].shape(), 3, {inputs[2].shape()[3]});
}

/// Whether each query may see each key.
Expr sees(int64_t queries, int64_t keys) {
  const DType index = index_type(queries + keys);
  return positions(keys, index) - positions(queries, index)(all_of_axis, newaxis) <= keys - queries;
}

/// The heads that share keys are rows of one matrix.
Expr grouped(const Expr& x, const Expr& k) {
  return reshape(x, {x.shape()[0], k.shape()[1], -1, x.shape()[3]});
}

Values through_scores(const Node& node, Inputs inputs) {
  return weighted_values(node, inputs, softmax(scores_of(node, inputs)));
}

/// The new axis joins the batch.
Values batch_attention(const Node& node, Inputs inputs, InputSet batched) {
  const int64_t count = inputs[0].shape()[0];
  Values joined;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Shape& own = inputs[i].shape();
    const bool is_shared = i == 3 && !contains(batched, i) && own[1] == 1;
    joined.push_back(is_shared ? inputs[i](0)
                               : reshape(broadcast_to(inputs[i], spliced(own, 1, {node.shape[0]})),
                                         spliced(own, 0, {count * node.shape[0]}, 2)));
  }
  return {reshape(make_op(*node.def, joined, node.parameters), spliced(node.shape, 0, {count}, 0))};
}

constexpr OpDef tiled_def = {
    .name = "attention",
    .infer =
        [](Inputs inputs, const Attributes& /*attributes*/) {
          return ValueTypes{{inputs[0].dtype(), attended_shape(inputs), true}};
        },
    .decompose = through_scores,
    .library = &attention_op};

Values lower_attention(const Node& node, Inputs inputs, const DeviceInfo& device) {
  if (inputs[0].shape()[2] <= few_queries) return {};
  const DType dtype = device.is_host ? compute_type(node.dtype) : node.dtype;
  Values operands;
  for (const Expr& input : inputs) operands.push_back(promote("attention", input, dtype));
  // Strida's own kernel saves memory, but beside a maker's products it costs time.
  if (unpack<Settings>(node.parameters).is_written_out != 0 && device.takes_layer) {
    LibraryCall call = {&attention_op, node.parameters, {}, {{dtype, node.shape}}};
    for (const Expr& operand : operands) call.operands.push_back({dtype, operand.shape()});
    if (!device.takes_layer(call)) return {};
  }
  return {promote("attention", make_op(tiled_def, operands, node.parameters), node.dtype)};
}

constexpr OpDef attention_def = {
    .name = "attention",
    .infer =
        [](Inputs inputs, const Attributes& /*attributes*/) {
          return ValueTypes{{inputs[0].dtype(), attended_shape(inputs)}};
        },
    .decompose = through_scores,
    .lower = lower_attention,
    .jvp = attention_jvp,
    .with_residuals = attention_with_totals,
    .batch = batch_attention,
    .is_routine = true};

Expr with_heads(const Expr& x) { return x.rank() == 2 ? x(newaxis) : x; }
Shape batch_of(const Shape& shape) { return std::span(shape.data(), shape.size() - 3); }

/// The shape (..., heads, queries, keys). Throws `ShapeError` unless the operands fit.
Shape shape_of_scores(const Expr& q, const Expr& k, const Expr& v) {
  const auto refuse = [&](const char* cause) {
    fail<ShapeError>("attention", "shapes ", q.shape(), ", ", k.shape(), " and ", v.shape(), cause);
  };
  if (std::min({q.rank(), k.rank(), v.rank()}) < 2) refuse(" are not all matrices");
  if (q.shape()[-1] != k.shape()[-1]) refuse(" have queries and keys of different lengths");
  if (k.shape()[-2] != v.shape()[-2]) refuse(" do not have a value for each key");
  const Shape own = stack_of(with_heads(q));
  Shape shared = broadcast("attention", stack_of(with_heads(k)), stack_of(with_heads(v)));
  if (own.back() != 1 && own.back() != shared.back()) {
    if (shared.back() == 0 || own.back() % shared.back() != 0)
      refuse(" do not have as many heads of queries for each of keys");
    shared.back() = 1;
  }
  return with_sides(broadcast("attention", own, shared), q.shape()[-2], k.shape()[-2]);
}

/// The mask as a bias, whose axes before the last are those of the scores or of length 1.
Expr as_bias(const Expr& mask, const Shape& scores, DType dtype) {
  if (mask.dtype() != DType::Bool && !is_floating(mask.dtype()))
    fail<DTypeError>("attention", "the mask must be bool or floating, not ", mask.dtype());
  if (broadcast("attention", scores, mask.shape()) != scores) {
    fail<ShapeError>("attention", "a mask of shape ", mask.shape(),
                     " does not broadcast to the scores' ", scores);
  }
  Shape shape = spliced(mask.shape(), 0, filled(scores.size() - mask.rank(), 1), 0);
  shape.back() = scores.back();
  return broadcast_to(astype(mask.dtype() == DType::Bool ? where(mask, 0, -INFINITY) : mask, dtype),
                      shape);
}

/// If it was written out, a query with no key gives NaN, as its softmax does.
Expr attend(const Expr& q, const Expr& k, const Expr& v, const AttentionOptions& options,
            bool is_written_out) {
  const Shape scores = shape_of_scores(q, k, v);
  const Shape batch = batch_of(scores);
  const int64_t queries = scores[-2];
  const int64_t keys = scores[-1];
  const Expr widest =
      as_inexact("attention", promoted("attention", promoted("attention", q, k)[0], v)[0]);
  const DType dtype = widest.dtype();
  require_real("attention", widest);
  const bool has_heads = std::max({q.rank(), k.rank(), v.rank()}) > 2;
  const Shape shape =
      spliced(spliced(scores, scores.size() - 1, {v.shape()[-1]}), 0, {}, has_heads ? 0 : 1);
  std::optional<Expr> bias;
  if (options.mask.value) bias = as_bias(*options.mask.value, scores, dtype);
  if (checked_size("attention", shape) == 0 || keys == 0)
    return zeros_beside("attention", q, v, shape, dtype);

  const auto laid_out = [&](const Expr& x, int64_t heads) {
    const Shape own = {heads, x.shape()[-2], x.shape()[-1]};
    const Expr whole = broadcast_to(astype(x, dtype), spliced(batch, batch.size(), own, 0));
    return reshape(whole, spliced(own, 0, {product(batch)}, 0));
  };
  // With no length at all, every score is 0.
  const auto long_enough = [](const Expr& x) {
    return fitted(x, spliced(x.shape(), x.rank() - 1, {std::max<int64_t>(x.shape()[-1], 1)}));
  };
  const int64_t key_heads = std::max(with_heads(k).shape()[-3], with_heads(v).shape()[-3]);
  Values inputs = {laid_out(long_enough(q), scores[-3]), laid_out(long_enough(k), key_heads),
                   laid_out(v, key_heads)};
  if (bias) {
    const bool is_shared = product(batch_of(bias->shape())) == 1;
    inputs.push_back(is_shared ? reshape(*bias, {1, bias->shape()[-3], -1, keys})
                               : laid_out(*bias, bias->shape()[-3]));
  }
  const double scale =
      options.scale.value_or(1 / std::sqrt(static_cast<double>(inputs[0].shape()[3])));
  Expr result =
      make_op(attention_def, inputs,
              pack(Settings{std::bit_cast<uint64_t>(scale), options.causal && queries > 1 ? 1 : 0,
                            is_written_out ? 1 : 0}));
  if (bias || (options.causal && queries > keys)) {
    const Expr is_kept = bias ? inputs[3] != -INFINITY : Expr(true);
    result = where(any(options.causal ? is_kept & sees(queries, keys) : is_kept, -1, keepdims),
                   result, is_written_out ? NAN : 0.0);
  }
  return reshape(result, shape);
}

bool is_op(const Expr& x, std::string_view name) {
  return x.node().def != nullptr && x.node().def->name == name;
}

bool is_apply(const Expr& x, ScalarOp op) {
  return x.node().type == Node::Type::Apply && x.node().op == op;
}

/// The value of a floating number that is the same in every call.
std::optional<double> plain_number(const Node& node) {
  if (node.type != Node::Type::Constant || !is_floating(node.dtype) || is_bound(node.number))
    return std::nullopt;
  return node.dtype == DType::Float64 ? std::bit_cast<double>(node.bits)
                                      : std::bit_cast<float>(static_cast<std::uint32_t>(node.bits));
}

/// Takes a mask off the scores, if they have one.
Limit peel_mask(Expr& scores) {
  const Node& node = scores.node();
  const auto keep = [&](size_t kept, const Expr& mask) {
    if (node.input(kept).shape != node.shape) return Limit(none);
    scores = input_of(node, kept);
    return Limit(mask);
  };
  if (is_apply(scores, ScalarOp::Add)) return keep(0, input_of(node, 1));
  if (!is_apply(scores, ScalarOp::Where)) return none;
  if (plain_number(node.input(2)) == -INFINITY) return keep(1, input_of(node, 0));
  return plain_number(node.input(1)) == -INFINITY ? keep(2, !input_of(node, 0)) : Limit(none);
}

double peel_scale(Expr& scores) {
  const bool divides = is_apply(scores, ScalarOp::Divide);
  if (!divides && !is_apply(scores, ScalarOp::Multiply)) return 1;
  for (size_t i = divides ? 1 : 0; i < 2; ++i) {
    if (const std::optional<double> factor = plain_number(scores.node().input(i))) {
      scores = input_of(scores.node(), 1 - i);
      return divides ? 1 / *factor : *factor;
    }
  }
  return 1;
}

}  // namespace

Expr detail::scores_of(const Node& node, Inputs inputs) {
  const auto settings = unpack<Settings>(node.parameters);
  const Expr& q = inputs[0];
  const Expr& k = inputs[1];
  Expr scores = reshape(matmul(grouped(q, k), matrix_transpose(k)), spliced(q.shape(), 3, {-1})) *
                settings.scale();
  if (inputs.size() > 3) scores = where(inputs[3] == -INFINITY, -INFINITY, scores + inputs[3]);
  if (settings.is_causal != 0) scores = where(sees(q.shape()[2], k.shape()[2]), scores, -INFINITY);
  return scores;
}

Values detail::weighted_values(const Node& node, Inputs inputs, const Expr& weights) {
  return {reshape(matrix_product(grouped(rounded(weights), inputs[1]), inputs[2]), node.shape)};
}

std::optional<Expr> detail::as_attention(const Expr& weights, const Expr& v) {
  if (!is_op(weights, "softmax") || weights.rank() < 2 || v.rank() < 2 ||
      weights.shape()[-2] <= few_queries ||
      weights.node().parameters[0] != static_cast<int64_t>(axis_bit(weights.rank() - 1)) ||
      weights.node().twin != nullptr || v.dtype() != weights.dtype()) {
    return std::nullopt;
  }
  Expr scores = input_of(weights.node(), 0);
  AttentionOptions options = {.mask = peel_mask(scores)};
  options.scale = peel_scale(scores);
  if (!is_matrix_product(scores.node()) || scores.dtype() != v.dtype() ||
      unpack<GemmOptions>(scores.node().parameters).allows_tf32 != 0) {
    return std::nullopt;
  }
  const Expr q = input_of(scores.node(), 0);
  const Expr k = matrix_transpose(input_of(scores.node(), 1));
  // 16-bit floats that are still being computed would be rounded sooner.
  for (const Expr* own : {&q, &k, &v}) {
    if (stored_type(own->node()) != v.dtype()) return std::nullopt;
  }
  return attend(q, k, v, options, true);
}

Expr functions::attention(const Expr& q, const Expr& k, const Expr& v,
                          const AttentionOptions& options) {
  return attend(q, k, v, options, false);
}

}  // namespace strida
