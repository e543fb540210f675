#include "ir/library/layers.hpp"

#include <algorithm>

#include "core/overlap.hpp"

namespace strida::detail {
namespace {

/// Tensor cores also need each row aligned, if its length allows that.
bool has_dense_rows(size_t /*buffer*/, const Operand& operand) {
  const Shape& shape = operand.layout.shape();
  const int size = size_of(operand.dtype);
  const bool may_align = is_half(operand.dtype) && shape[3] * size % tensor_core_bytes == 0;
  const int unit = may_align ? tensor_core_bytes : size;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t stride = operand.layout.strides()[axis];
    if (shape[axis] > 1 && (axis == 3 ? stride != 1 : stride < 0 || stride * size % unit != 0))
      return false;
  }
  return operand.misalignment % unit == 0;
}

bool is_dense_and_aligned(size_t /*buffer*/, const Operand& operand) {
  return operand.layout.is_contiguous(Order::RowMajor) &&
         operand.misalignment % tensor_core_bytes == 0;
}

bool has_distinct_rows(size_t buffer, const Operand& operand) {
  return is_dense_and_aligned(buffer, operand) ||
         (is_half(operand.dtype) && has_dense_rows(buffer, operand) &&
          !may_overlap_itself(operand.layout));
}

}  // namespace

constinit const LibraryOp attention_with_totals_op = {"attention", has_distinct_rows};
constinit const LibraryOp attention_backward_op = {"attention backward", has_distinct_rows};
constinit const LibraryOp attention_op = {"attention", has_dense_rows};
constinit const LibraryOp window_product_op = {
    "conv", [](size_t /*buffer*/, const Operand& /*operand*/) { return true; }};
constinit const LibraryOp convolution_op = {"conv", is_dense_and_aligned};

Attention::Attention(const LibraryCall& call)
    : options(unpack<AttentionSettings>(call.attributes)),
      batch(call.result().layout.shape()[0]),
      heads(call.result().layout.shape()[1]),
      heads_per_key(heads / call.operands[1].layout.shape()[1]),
      queries(call.result().layout.shape()[2]),
      keys(call.operands[1].layout.shape()[2]),
      depth(call.operands[1].layout.shape()[3]),
      value_depth(call.result().layout.shape()[3]),
      has_bias(call.operands.size() == 4) {
  for (const std::vector<Operand>* buffers : {&call.operands, &call.results}) {
    for (const Operand& buffer : *buffers) {
      std::array<int64_t, 3>& own = strides.emplace_back();
      for (size_t axis = 0; axis < own.size(); ++axis)
        own[axis] = buffer.layout.shape()[axis] == 1 ? 0 : buffer.layout.strides()[axis];
    }
  }
}

}  // namespace strida::detail
