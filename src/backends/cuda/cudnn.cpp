// Calls of cuDNN, and convolution as a graph for it.
#include "backends/cuda/libraries.hpp"

#ifdef STRIDA_CUDNN_FOLDER
#include <algorithm>
#include <cmath>
#include <tuple>

#include "backends/cuda/cudnn_attention.hpp"

namespace strida::detail::cuda {
namespace {

/// cuDNN's names for the parts of each `ConvRole`.
struct ConvolutionNames {
  cudnnBackendDescriptorType_t operation;
  cudnnBackendAttributeName_t x, filters, y, how, alpha, beta;
  std::array<int, 3> places;  ///< Of the first three, among the call's buffers.
};

#define STRIDA_NAMES(OPERATION, ROLE, X, W, Y)                  \
  CUDNN_BACKEND_OPERATION_CONVOLUTION_##OPERATION##_DESCRIPTOR, \
      CUDNN_ATTR_OPERATION_CONVOLUTION_##ROLE##_##X,            \
      CUDNN_ATTR_OPERATION_CONVOLUTION_##ROLE##_##W,            \
      CUDNN_ATTR_OPERATION_CONVOLUTION_##ROLE##_##Y,            \
      CUDNN_ATTR_OPERATION_CONVOLUTION_##ROLE##_CONV_DESC,      \
      CUDNN_ATTR_OPERATION_CONVOLUTION_##ROLE##_ALPHA,          \
      CUDNN_ATTR_OPERATION_CONVOLUTION_##ROLE##_BETA
constexpr ConvolutionNames convolution_names[] = {
    {STRIDA_NAMES(FORWARD, FORWARD, X, W, Y), {0, 1, 2}},
    {STRIDA_NAMES(BACKWARD_DATA, BWD_DATA, DX, W, DY), {2, 1, 0}},
    {STRIDA_NAMES(BACKWARD_FILTER, BWD_FILTER, X, DW, DY), {0, 2, 1}}};
#undef STRIDA_NAMES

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
  const CudnnGraph::Value buffers[] = {add(call.operands[0]), add(call.operands[1]),
                                       add(call.result())};
  const ConvolutionNames& names = convolution_names[static_cast<size_t>(options.role)];
  const CudnnGraph::Value& x = buffers[names.places[0]];
  const CudnnGraph::Value& filters = buffers[names.places[1]];
  const CudnnGraph::Value& y = buffers[names.places[2]];
  const size_t spatial = x.shape.size() - 2;
  IntList after;
  for (size_t i = 0; i < spatial; ++i) {
    const int64_t reach = (y.shape[2 + i] - 1) * options.stride[i] +
                          (filters.shape[2 + i] - 1) * options.dilation[i] + 1;
    const int64_t least = reach - options.before[i] - x.shape[2 + i];
    // Padding that is the same at both ends has the most engines.
    const bool may_be_even =
        least <= options.before[i] && options.before[i] < least + options.stride[i];
    after.push_back(may_be_even ? options.before[i] : std::max<int64_t>(least, 0));
  }
  Descriptor operation(names.operation);
  operation.set(names.x, x.descriptor)
      .set(names.filters, filters.descriptor)
      .set(names.y, y.descriptor)
      .set(names.how, graph.keep(Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
                                     .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE,
                                          cudnn_type_of(compute_type(dtype)))
                                     .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE,
                                          CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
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
    operation.set(names.alpha, type, one).set(names.beta, type, decltype(one){});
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
        (attends(call) ? describe_attention : describe_convolution)(*graph_, call);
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
  if ((attends(call) && !suits_cudnn(call)) || !has_cudnn()) return nullptr;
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
