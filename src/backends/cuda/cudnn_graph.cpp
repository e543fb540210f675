#ifdef STRIDA_CUDNN_FOLDER
#include "backends/cuda/cudnn_graph.hpp"

#include <algorithm>
#include <bit>

#include "backends/cuda/places.hpp"

namespace strida::detail::cuda {
namespace {

struct Cudnn {
  explicit Cudnn(const std::string& name)
      : library("cuDNN", places_of(name, STRIDA_CUDNN_FOLDER, "cudnn")) {}

  SharedLibrary library;
  STRIDA_IMPORT(cudnnBackendCreateDescriptor);
  STRIDA_IMPORT(cudnnBackendDestroyDescriptor);
  STRIDA_IMPORT(cudnnBackendExecute);
  STRIDA_IMPORT(cudnnBackendFinalize);
  STRIDA_IMPORT(cudnnBackendGetAttribute);
  STRIDA_IMPORT(cudnnBackendSetAttribute);
  STRIDA_IMPORT(cudnnCreate);
  STRIDA_IMPORT(cudnnGetErrorString);
  STRIDA_IMPORT(cudnnSetStream);
};

const Cudnn* cudnn() {
  static const Cudnn* const found =
      load_optional<Cudnn>("STRIDA_CUDNN", text("libcudnn.so.", CUDNN_MAJOR));
  return found;
}

void require(cudnnStatus_t status) {
  if (status != CUDNN_STATUS_SUCCESS)
    fail<DeviceError>("cuDNN", cudnn()->cudnnGetErrorString(status));
}

bool has_any_note(const Descriptor& configuration,
                  std::span<const cudnnBackendNumericalNote_t> unwanted) {
  const Descriptor engine(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  cudnnBackendDescriptor_t handle = engine.get();
  configuration.read(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                     static_cast<void*>(&handle), 1);
  std::vector<cudnnBackendNumericalNote_t> notes(CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  notes.resize(engine.read(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                           notes.data(), std::ssize(notes)));
  return std::ranges::find_first_of(notes, unwanted) != notes.end();
}

/// The configurations that a heuristic proposes, best first.
std::vector<Descriptor> proposals_for(const Descriptor& graph, cudnnBackendHeurMode_t mode) {
  Descriptor heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristic.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
      .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
  if (!heuristic.finish()) return {};
  std::vector<Descriptor> all;
  std::vector<cudnnBackendDescriptor_t> handles(
      heuristic.read(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, nullptr, 0));
  for (cudnnBackendDescriptor_t& handle : handles)
    handle = all.emplace_back(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).get();
  const int64_t count = heuristic.read(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                                       static_cast<void*>(handles.data()), std::ssize(handles));
  all.erase(all.begin() + std::min(count, std::ssize(all)), all.end());
  return all;
}

}  // namespace

bool has_cudnn() { return cudnn() != nullptr; }

cudnnHandle_t open_cudnn() {
  cudnnHandle_t handle = nullptr;
  require(cudnn()->cudnnCreate(&handle));
  return handle;
}

cudnnDataType_t cudnn_type_of(DType dtype) {
  constexpr cudnnDataType_t types[] = {CUDNN_DATA_HALF, CUDNN_DATA_BFLOAT16, CUDNN_DATA_FLOAT,
                                       CUDNN_DATA_DOUBLE};
  return types[static_cast<size_t>(dtype) - static_cast<size_t>(DType::Float16)];
}

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) {
  cudnnBackendDescriptor_t made = nullptr;
  require(cudnn()->cudnnBackendCreateDescriptor(type, &made));
  handle_.reset(made, cudnn()->cudnnBackendDestroyDescriptor);
}

Descriptor& Descriptor::set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                            const void* values, size_t count) {
  is_sound_ =
      is_sound_ && cudnn()->cudnnBackendSetAttribute(get(), name, type, static_cast<int64_t>(count),
                                                     values) == CUDNN_STATUS_SUCCESS;
  return *this;
}

bool Descriptor::finish() {
  return is_sound_ && cudnn()->cudnnBackendFinalize(get()) == CUDNN_STATUS_SUCCESS;
}

int64_t Descriptor::read(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                         void* values, int64_t most) const {
  int64_t count = 0;
  return cudnn()->cudnnBackendGetAttribute(get(), name, type, most, &count, values) ==
                 CUDNN_STATUS_SUCCESS
             ? count
             : 0;
}

const Descriptor& CudnnGraph::keep(Descriptor part) {
  is_sound_ = is_sound_ && part.finish();
  return kept_.emplace_back(std::move(part));
}

void CudnnGraph::add(Descriptor operation) {
  operations_.push_back(keep(std::move(operation)).get());
}

CudnnGraph::Value CudnnGraph::tensor(cudnnDataType_t type, const Shape& shape,
                                     const Strides& strides,
                                     std::optional<cudnnBackendAttributeName_t> flag) {
  Descriptor made(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
  made.set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, type)
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, shape)
      .set(CUDNN_ATTR_TENSOR_STRIDES, strides)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, next_id_++)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, int64_t{16});
  if (flag) made.set(*flag, CUDNN_TYPE_BOOLEAN, true);
  return {keep(std::move(made)), shape, strides};
}

CudnnGraph::Value CudnnGraph::buffer(DType dtype, const Shape& shape, const Strides& strides) {
  buffer_ids_.push_back(next_id_);
  return tensor(cudnn_type_of(dtype), shape, strides, std::nullopt);
}

CudnnGraph::Value CudnnGraph::by_value(cudnnDataType_t type, std::uint32_t bits) {
  number_ids_.push_back(next_id_);
  numbers_.push_back(bits);
  return tensor(type, {1, 1, 1, 1}, {1, 1, 1, 1}, CUDNN_ATTR_TENSOR_IS_BY_VALUE);
}

CudnnGraph::Value CudnnGraph::number(float value) {
  return by_value(CUDNN_DATA_FLOAT, std::bit_cast<std::uint32_t>(value));
}
CudnnGraph::Value CudnnGraph::number(std::int32_t value) {
  return by_value(CUDNN_DATA_INT32, value);
}

CudnnGraph::Value CudnnGraph::inner(const Shape& shape, cudnnDataType_t type) {
  return tensor(type, shape, Layout(shape).strides(), CUDNN_ATTR_TENSOR_IS_VIRTUAL);
}

void CudnnGraph::multiply(const Value& a, const Value& b, const Value& product) {
  add(Descriptor(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
          .set(CUDNN_ATTR_OPERATION_MATMUL_ADESC, a.descriptor)
          .set(CUDNN_ATTR_OPERATION_MATMUL_BDESC, b.descriptor)
          .set(CUDNN_ATTR_OPERATION_MATMUL_CDESC, product.descriptor)
          .set(
              CUDNN_ATTR_OPERATION_MATMUL_DESC,
              keep(Descriptor(CUDNN_BACKEND_MATMUL_DESCRIPTOR)
                       .set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT))));
}

CudnnGraph::Value CudnnGraph::pointwise(cudnnPointwiseMode_t mode,
                                        std::initializer_list<Value> operands, cudnnDataType_t type,
                                        int64_t axis) {
  Value result = inner(operands.begin()->shape, type);
  pointwise_into(result, mode, operands, type, axis);
  return result;
}

void CudnnGraph::pointwise_into(const Value& result, cudnnPointwiseMode_t mode,
                                std::initializer_list<Value> operands, cudnnDataType_t type,
                                int64_t axis) {
  constexpr cudnnBackendAttributeName_t places[] = {CUDNN_ATTR_OPERATION_POINTWISE_XDESC,
                                                    CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                                                    CUDNN_ATTR_OPERATION_POINTWISE_TDESC};
  const bool is_exact = axis < 0 && (type == CUDNN_DATA_INT32 || type == CUDNN_DATA_BOOLEAN);
  Descriptor how(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
  how.set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
      .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE,
           is_exact ? type : CUDNN_DATA_FLOAT);
  if (axis >= 0) how.set(CUDNN_ATTR_POINTWISE_AXIS, CUDNN_TYPE_INT64, axis);
  Descriptor operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
  operation.set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, keep(std::move(how)))
      .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result.descriptor);
  for (size_t i = 0; i < operands.size(); ++i)
    operation.set(places[i], operands.begin()[i].descriptor);
  add(std::move(operation));
}

CudnnGraph::Value CudnnGraph::transposed(const Value& x, cudnnDataType_t type) {
  Shape shape = x.shape;
  Strides strides = x.strides;
  std::swap(shape[2], shape[3]);
  std::swap(strides[2], strides[3]);
  Value result = tensor(type, shape, strides, CUDNN_ATTR_TENSOR_IS_VIRTUAL);
  add(Descriptor(CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR)
          .set(CUDNN_ATTR_OPERATION_RESHAPE_XDESC, x.descriptor)
          .set(CUDNN_ATTR_OPERATION_RESHAPE_YDESC, result.descriptor));
  return result;
}

CudnnGraph::Value CudnnGraph::reduce_rows(cudnnReduceTensorOp_t mode, const Value& x) {
  Shape shape = x.shape;
  shape.back() = 1;
  Value result = inner(shape);
  add(Descriptor(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
          .set(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, x.descriptor)
          .set(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, result.descriptor)
          .set(
              CUDNN_ATTR_OPERATION_REDUCTION_DESC,
              keep(Descriptor(CUDNN_BACKEND_REDUCTION_DESCRIPTOR)
                       .set(CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, mode)
                       .set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE,
                            CUDNN_DATA_FLOAT))));
  return result;
}

bool CudnnGraph::plan(cudnnHandle_t handle, std::span<const cudnnBackendNumericalNote_t> unwanted) {
  if (!is_sound_) return false;
  const Descriptor& graph =
      keep(Descriptor(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
               .set(CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                    static_cast<const void*>(operations_.data()), operations_.size())
               .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle));
  if (!is_sound_) return false;
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    for (const Descriptor& configuration : proposals_for(graph, mode)) {
      if (has_any_note(configuration, unwanted)) continue;
      Descriptor made(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
      made.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration)
          .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle);
      if (!made.finish()) continue;
      made.read(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, &workspace_bytes_, 1);
      kept_.push_back(configuration);
      kept_.push_back(made);
      return true;
    }
  }
  return false;
}

void CudnnGraph::run(cudnnHandle_t handle, CUstream stream, std::byte* const* buffers) {
  std::vector<int64_t> ids = buffer_ids_;
  std::vector<void*> addresses(buffers, buffers + ids.size());
  ids.insert(ids.end(), number_ids_.begin(), number_ids_.end());
  for (std::uint32_t& bits : numbers_) addresses.push_back(&bits);
  Descriptor pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  pack.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
      .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
           static_cast<const void*>(addresses.data()), addresses.size())
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, buffers[buffer_ids_.size()]);
  if (!pack.finish()) fail<DeviceError>("cuDNN", "it refuses the buffers of its own plan");
  require(cudnn()->cudnnSetStream(handle, stream));
  require(cudnn()->cudnnBackendExecute(handle, kept_.back().get(), pack.get()));
}

}  // namespace strida::detail::cuda
#endif
