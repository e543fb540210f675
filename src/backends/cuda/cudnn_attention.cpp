// cuDNN knows the steps of an attention, or of its backward pass, when it sees them in just this
// form, and then runs its own kernels.
#ifdef STRIDA_CUDNN_FOLDER
#include "backends/cuda/cudnn_attention.hpp"

#include <algorithm>
#include <cmath>

#include "ir/library/layers.hpp"

namespace strida::detail::cuda {
namespace {

class AttentionWriter {
 public:
  AttentionWriter(CudnnGraph& graph, const LibraryCall& call)
      : graph_(graph), call_(call), work_(call), half_(cudnn_type_of(call.result().dtype)) {}

  void forward() {
    const Value q = add(call_.operands[0]);
    const Value k = add(call_.operands[1], true);
    const Value v = add(call_.operands[2]);
    Value scores = scaled(product(q, k));
    if (work_.has_bias)
      scores = graph_.pointwise(CUDNN_POINTWISE_ADD, {scores, add(call_.operands[3])});
    scores = masked(scores);
    const Value result = add(call_.result());
    const Value peak = graph_.reduce_rows(CUDNN_REDUCE_TENSOR_MAX, scores);
    const Value weights = graph_.pointwise(CUDNN_POINTWISE_EXP,
                                           {graph_.pointwise(CUDNN_POINTWISE_SUB, {scores, peak})});
    const Value total = graph_.reduce_rows(CUDNN_REDUCE_TENSOR_ADD, weights);
    const Value logarithm = graph_.pointwise(CUDNN_POINTWISE_LOG, {total});
    graph_.pointwise_into(
        call_.results.size() > 1 ? add(call_.results[1]) : graph_.inner(peak.shape),
        CUDNN_POINTWISE_ADD, {peak, logarithm});
    graph_.multiply(graph_.pointwise(CUDNN_POINTWISE_DIV, {weights, total}, half_), v, result);
  }

  /// In this form it stores the scores' cotangent, and needs no atomic sums.
  void backward() {
    const Value q = add(call_.operands[0]);
    const Value k = add(call_.operands[1], true);
    const Value v = add(call_.operands[2], true);
    const Value cotangent = add(call_.operands[3]);
    const Value result = add(call_.operands[4]);
    const Value totals = add(call_.operands[5]);
    const Value by_q = add(call_.results[0]);
    const Value by_k = add(call_.results[1]);
    const Value by_v = add(call_.results[2]);
    const Value means = add(call_.results[3]);

    const Value along = graph_.pointwise(CUDNN_POINTWISE_MUL, {cotangent, result});
    graph_.pointwise_into(
        means, CUDNN_POINTWISE_MUL,
        {graph_.reduce_rows(CUDNN_REDUCE_TENSOR_ADD, along), graph_.number(1.0F)});
    const Value shifted = graph_.pointwise(CUDNN_POINTWISE_SUB, {scaled(product(q, k)), totals});
    const Value weights = graph_.pointwise(CUDNN_POINTWISE_EXP, {masked(shifted)});
    graph_.multiply(graph_.transposed(weights, half_), cotangent, by_v);
    const Value pulls = graph_.pointwise(CUDNN_POINTWISE_SUB, {product(cotangent, v), means});
    const Value by_scores = scaled(graph_.pointwise(CUDNN_POINTWISE_MUL, {pulls, weights}));
    graph_.multiply(graph_.transposed(by_scores, half_), q, by_k);
    graph_.multiply(by_scores, graph_.transposed(k, half_), by_q);
  }

 private:
  using Value = CudnnGraph::Value;

  Value add(const Operand& buffer, bool transposes = false) {
    Shape shape = buffer.layout.shape();
    Strides strides = buffer.layout.strides();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 1) strides[axis] = Layout(shape).strides()[axis];
    }
    if (transposes) std::swap(shape[2], shape[3]), std::swap(strides[2], strides[3]);
    return graph_.buffer(buffer.dtype, shape, strides);
  }

  /// It has an element for each query and key.
  Value product(const Value& a, const Value& b) {
    Value scores = graph_.inner({work_.batch, work_.heads, work_.queries, work_.keys});
    graph_.multiply(a, b, scores);
    return scores;
  }

  Value scaled(const Value& scores) {
    return graph_.pointwise(CUDNN_POINTWISE_MUL,
                            {scores, graph_.number(static_cast<float>(work_.options.scale()))});
  }

  Value masked(const Value& scores) {
    if (work_.options.is_causal == 0) return scores;
    Value row = graph_.pointwise(CUDNN_POINTWISE_GEN_INDEX, {scores}, CUDNN_DATA_INT32, 2);
    const Value column = graph_.pointwise(CUDNN_POINTWISE_GEN_INDEX, {scores}, CUDNN_DATA_INT32, 3);
    if (work_.reach() != 0) {
      row = graph_.pointwise(CUDNN_POINTWISE_ADD,
                             {row, graph_.number(static_cast<std::int32_t>(work_.keys))},
                             CUDNN_DATA_INT32);
      row = graph_.pointwise(CUDNN_POINTWISE_SUB,
                             {row, graph_.number(static_cast<std::int32_t>(work_.queries))},
                             CUDNN_DATA_INT32);
    }
    const Value sees = graph_.pointwise(CUDNN_POINTWISE_CMP_GE, {row, column}, CUDNN_DATA_BOOLEAN);
    return graph_.pointwise(CUDNN_POINTWISE_BINARY_SELECT,
                            {scores, graph_.number(-INFINITY), sees});
  }

  CudnnGraph& graph_;
  const LibraryCall& call_;
  Attention work_;
  cudnnDataType_t half_;
};

}  // namespace

bool suits_cudnn(const LibraryCall& call) {
  // Its rows are aligned if their lengths allow it.
  const auto is_aligned = [](const Operand& buffer) {
    return !is_half(buffer.dtype) || buffer.layout.shape()[3] % 8 == 0;
  };
  const Attention work(call);
  return is_half(call.result().dtype) && std::ranges::all_of(call.operands, is_aligned) &&
         work.reach() >= 0 && work.keys <= INT32_MAX;
}

Notes describe_attention(CudnnGraph& graph, const LibraryCall& call) {
  AttentionWriter writer(graph, call);
  call.op == &attention_backward_op ? writer.backward() : writer.forward();
  return {CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC};
}

}  // namespace strida::detail::cuda
#endif
