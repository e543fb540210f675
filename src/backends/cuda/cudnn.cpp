// Convolution and attention as graphs for cuDNN.
#include "backends/cuda/libraries.hpp"

#ifdef STRIDA_CUDNN_FOLDER
#include <algorithm>
#include <cmath>
#include <tuple>

#include "backends/cuda/cudnn_graph.hpp"

namespace strida::detail::cuda {
namespace {

using Notes = std::vector<cudnnBackendNumericalNote_t>;

/// Gives the notes of the engines that would be less exact than a matrix product.
Notes describe_convolution(CudnnGraph& graph, const LibraryCall& call) {
  const auto options = unpack<ConvolutionOptions>(call.attributes);
  const DType dtype = call.result().dtype;
  const auto add = [&](const Operand& buffer) {
    Shape shape = buffer.layout.shape();
    Strides strides = Layout(shape).strides();
    if (options.has_channels_last != 0) {
      std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
      std::rotate(strides.begin() + 1, strides.end() - 1, strides.end());
    }
    return graph.buffer(dtype, shape, strides);
  };
  const CudnnGraph::Value x = add(call.operands[0]);
  const CudnnGraph::Value filters = add(call.operands[1]);
  const CudnnGraph::Value y = add(call.result());
  const size_t spatial = x.shape.size() - 2;
  IntList after;
  for (size_t i = 0; i < spatial; ++i) {
    const int64_t reach = (options.count[i] - 1) * options.stride[i] +
                          (filters.shape[2 + i] - 1) * options.dilation[i] + 1;
    const int64_t least = reach - options.before[i] - x.shape[2 + i];
    // Padding that is the same at both ends has the most engines.
    const bool may_be_even =
        least <= options.before[i] && options.before[i] < least + options.stride[i];
    after.push_back(may_be_even ? options.before[i] : std::max<int64_t>(least, 0));
  }
  Descriptor operation(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR);
  operation.set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, x.descriptor)
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, filters.descriptor)
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, y.descriptor)
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
           graph.keep(Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
                          .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE,
                               cudnn_type_of(compute_type(dtype)))
                          .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
                               CUDNN_CROSS_CORRELATION)
                          .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64,
                               static_cast<int64_t>(spatial))
                          .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS,
                               std::span(options.before).first(spatial))
                          .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, after)
                          .set(CUDNN_ATTR_CONVOLUTION_DILATIONS,
                               std::span(options.dilation).first(spatial))
                          .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES,
                               std::span(options.stride).first(spatial))));
  const auto set_factors = [&](cudnnBackendAttributeType_t type, auto one) {
    operation.set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, type, one)
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, type, decltype(one){});
  };
  is_double(dtype) ? set_factors(CUDNN_TYPE_DOUBLE, 1.0) : set_factors(CUDNN_TYPE_FLOAT, 1.0F);
  graph.add(std::move(operation));

  Notes unwanted = {CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION,
                    CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC, CUDNN_NUMERICAL_NOTE_FFT,
                    CUDNN_NUMERICAL_NOTE_WINOGRAD, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS};
  if (dtype == DType::Float32 && options.allows_tf32 == 0)
    unwanted.push_back(CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
  return unwanted;
}

bool suits_cudnn(const LibraryCall& call) {
  if (call.op == &convolution_op) return true;
  // Its rows are aligned if their lengths allow it.
  const auto is_aligned = [](const Operand& buffer) { return buffer.layout.shape()[3] % 8 == 0; };
  const Attention work(call);
  return is_half(call.result().dtype) && std::ranges::all_of(call.operands, is_aligned) &&
         work.reach() >= 0 && work.keys <= INT32_MAX;
}

/// cuDNN knows the steps of an attention when it sees them in just this form, and makes one kernel.
Notes describe_attention(CudnnGraph& graph, const LibraryCall& call) {
  using Value = CudnnGraph::Value;
  const Attention work(call);
  const DType dtype = call.result().dtype;
  const auto add = [&](const Operand& buffer, bool transposes = false) {
    Shape shape = buffer.layout.shape();
    Strides strides = buffer.layout.strides();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 1) strides[axis] = Layout(shape).strides()[axis];
    }
    if (transposes) std::swap(shape[2], shape[3]), std::swap(strides[2], strides[3]);
    return graph.buffer(dtype, shape, strides);
  };
  const Value q = add(call.operands[0]);
  const Value k = add(call.operands[1], true);
  const Value v = add(call.operands[2]);
  Value scores = graph.inner({work.batch, work.heads, work.queries, work.keys});
  graph.multiply(q, k, scores);
  scores = graph.pointwise(CUDNN_POINTWISE_MUL,
                           {scores, graph.number(static_cast<float>(work.options.scale()))});
  if (work.has_bias) scores = graph.pointwise(CUDNN_POINTWISE_ADD, {scores, add(call.operands[3])});
  if (work.options.is_causal != 0) {
    Value row = graph.pointwise(CUDNN_POINTWISE_GEN_INDEX, {scores}, CUDNN_DATA_INT32, 2);
    const Value column = graph.pointwise(CUDNN_POINTWISE_GEN_INDEX, {scores}, CUDNN_DATA_INT32, 3);
    if (work.reach() != 0) {
      row = graph.pointwise(CUDNN_POINTWISE_ADD,
                            {row, graph.number(static_cast<std::int32_t>(work.keys))},
                            CUDNN_DATA_INT32);
      row = graph.pointwise(CUDNN_POINTWISE_SUB,
                            {row, graph.number(static_cast<std::int32_t>(work.queries))},
                            CUDNN_DATA_INT32);
    }
    const Value sees = graph.pointwise(CUDNN_POINTWISE_CMP_GE, {row, column}, CUDNN_DATA_BOOLEAN);
    scores =
        graph.pointwise(CUDNN_POINTWISE_BINARY_SELECT, {scores, graph.number(-INFINITY), sees});
  }
  const Value peak = graph.reduce_rows(CUDNN_REDUCE_TENSOR_MAX, scores);
  const Value weights =
      graph.pointwise(CUDNN_POINTWISE_EXP, {graph.pointwise(CUDNN_POINTWISE_SUB, {scores, peak})});
  const Value total = graph.reduce_rows(CUDNN_REDUCE_TENSOR_ADD, weights);
  graph.pointwise(CUDNN_POINTWISE_ADD, {peak, graph.pointwise(CUDNN_POINTWISE_LOG, {total})});
  graph.multiply(graph.pointwise(CUDNN_POINTWISE_DIV, {weights, total}, cudnn_type_of(dtype)), v,
                 add(call.result()));
  return {CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC};
}

}  // namespace

class Libraries::CudnnCall final : public Thunk {
 public:
  explicit CudnnCall(Libraries& owner) : owner_(owner) {}
  CudnnCall(const CudnnCall&) = delete;
  CudnnCall& operator=(const CudnnCall&) = delete;
  ~CudnnCall() override {
    // A user's graph may launch its kernels at any time. At exit cuDNN itself may be gone.
    if (!is_captured_) {
      try {
        const UseContext use(owner_.context_);
        const OutsideCapture outside;
        graph_.reset();
      } catch (const DeviceError&) {
        // The driver has shut down, or this process was forked.
      }
    }
    std::ignore = graph_.release();
  }

  /// False if cuDNN has no kernel for the call.
  bool plan(const LibraryCall& call) {
    const UseContext use(owner_.context_);
    const OutsideCapture outside;
    const std::lock_guard lock(owner_.cudnn_mutex_);
    if (owner_.cudnn_handle_ == nullptr) owner_.cudnn_handle_ = open_cudnn();
    const Notes unwanted =
        (call.op == &attention_op ? describe_attention : describe_convolution)(*graph_, call);
    return graph_->plan(static_cast<cudnnHandle_t>(owner_.cudnn_handle_), unwanted);
  }

  std::vector<size_t> workspace_bytes() const override {
    return {std::max<size_t>(graph_->workspace_bytes(), 1)};
  }

  void run(Queue& queue, std::byte* const* buffers, const uint64_t* /*arguments*/) override {
    const UseContext use(owner_.context_);
    const std::lock_guard lock(owner_.cudnn_mutex_);
    is_captured_ |= queue.is_capturing();
    graph_->run(static_cast<cudnnHandle_t>(owner_.cudnn_handle_),
                static_cast<CUstream>(queue.native().handle()), buffers);
  }

  /// cuDNN does not say what a plan holds. At this size a thread keeps at most 256.
  size_t bytes() const override { return size_t{32} << 10; }

 private:
  Libraries& owner_;
  std::unique_ptr<CudnnGraph> graph_ = std::make_unique<CudnnGraph>();
  bool is_captured_ = false;
};

std::unique_ptr<Thunk> Libraries::prepare_layer(const LibraryCall& call) {
  if (!suits_cudnn(call) || !has_cudnn()) return nullptr;
  auto thunk = std::make_unique<CudnnCall>(*this);
  return thunk->plan(call) ? std::move(thunk) : nullptr;
}

}  // namespace strida::detail::cuda
#else
std::unique_ptr<strida::detail::Thunk> strida::detail::cuda::Libraries::prepare_layer(
    const LibraryCall& /*call*/) {
  return nullptr;
}
#endif
