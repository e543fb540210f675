// cuDNN's graphs of operations, through its C interface, and the plans that it makes of them.
#pragma once

#include <cudnn_graph.h>

#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "backends/cuda/driver.hpp"
#include "ir/library/call.hpp"

namespace strida::detail::cuda {

using Notes = std::vector<cudnnBackendNumericalNote_t>;

/// It is loaded to find out.
bool has_cudnn();
cudnnHandle_t open_cudnn();

/// One of cuDNN's objects. After an attribute that it refuses, `finish` gives false.
class Descriptor {
 public:
  explicit Descriptor(cudnnBackendDescriptorType_t type);

  template <class T>
  Descriptor& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                  const T& value) {
    return set(name, type, &value, 1);
  }
  Descriptor& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                  const void* values, size_t count);
  Descriptor& set(cudnnBackendAttributeName_t name, std::span<const int64_t> values) {
    return set(name, CUDNN_TYPE_INT64, values.data(), values.size());
  }
  Descriptor& set(cudnnBackendAttributeName_t name, const Descriptor& other) {
    return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, other.get());
  }
  bool finish();

  /// Reads up to `most` values, and gives how many there are.
  int64_t read(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, void* values,
               int64_t most) const;
  cudnnBackendDescriptor_t get() const { return handle_.get(); }

 private:
  std::shared_ptr<std::remove_pointer_t<cudnnBackendDescriptor_t>> handle_;
  bool is_sound_ = true;
};

class CudnnGraph {
 public:
  /// A value in the graph.
  struct Value {
    Descriptor descriptor;
    Shape shape;
    Strides strides;
  };

  /// The buffers must be added in the order in which `run` gets them.
  Value buffer(DType dtype, const Shape& shape, const Strides& strides);
  Value number(float value);
  Value number(std::int32_t value);
  /// One that is never stored.
  Value inner(const Shape& shape, cudnnDataType_t type = CUDNN_DATA_FLOAT);

  void multiply(const Value& a, const Value& b, const Value& product);
  /// Of one to three operands, with the shape of the first. The axis is for an index.
  Value pointwise(cudnnPointwiseMode_t mode, std::initializer_list<Value> operands,
                  cudnnDataType_t type = CUDNN_DATA_FLOAT, int64_t axis = -1);
  void pointwise_into(const Value& result, cudnnPointwiseMode_t mode,
                      std::initializer_list<Value> operands,
                      cudnnDataType_t type = CUDNN_DATA_FLOAT, int64_t axis = -1);
  /// With its last two axes swapped.
  Value transposed(const Value& x, cudnnDataType_t type);
  Value reduce_rows(cudnnReduceTensorOp_t mode, const Value& x);
  /// Finishes an operation and adds it.
  void add(Descriptor operation);
  /// Finishes a part of one.
  const Descriptor& keep(Descriptor part);

  /// Takes the first of cuDNN's engines that has none of these notes. False if there is none.
  bool plan(cudnnHandle_t handle, std::span<const cudnnBackendNumericalNote_t> unwanted);
  size_t workspace_bytes() const { return workspace_bytes_; }
  /// The workspace follows the buffers.
  void run(cudnnHandle_t handle, CUstream stream, std::byte* const* buffers);

 private:
  Value tensor(cudnnDataType_t type, const Shape& shape, const Strides& strides,
               std::optional<cudnnBackendAttributeName_t> flag);
  Value by_value(cudnnDataType_t type, std::uint32_t bits);

  bool is_sound_ = true;
  int64_t next_id_ = 1;
  std::deque<Descriptor> kept_;
  std::vector<cudnnBackendDescriptor_t> operations_;
  std::vector<int64_t> buffer_ids_;
  std::vector<int64_t> number_ids_;
  std::vector<std::uint32_t> numbers_;
  size_t workspace_bytes_ = 0;
};

cudnnDataType_t cudnn_type_of(DType dtype);

}  // namespace strida::detail::cuda
