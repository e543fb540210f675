#include "ir/library/epilogue.hpp"

#include "ir/library/layers.hpp"
#include "ir/strided.hpp"

namespace strida::detail {
namespace {

bool suits_an_epilogue(size_t buffer, const Operand& operand) {
  const int size = size_of(operand.dtype);
  const int unit = is_half(operand.dtype) ? tensor_core_bytes : size;
  if (operand.misalignment % unit != 0) return false;
  if (buffer >= 2) return operand.layout.is_contiguous(Order::RowMajor);
  const Strides& strides = operand.layout.strides();
  return operand.layout.is_contiguous(Order::RowMajor) ||
         (is_blas_matrix(operand) &&
          (strides[0] == 1 ? strides[1] : strides[0]) * size % unit == 0);
}

}  // namespace

constinit const LibraryOp gemm_epilogue_op = {
    "matmul and epilogue", suits_an_epilogue, {absent, absent}, true};

bool Epilogue::may_have(ScalarOp op) {
  return op == ScalarOp::Add || op == ScalarOp::Subtract || op == ScalarOp::Multiply ||
         op == ScalarOp::Divide || op == ScalarOp::Maximum || op == ScalarOp::Minimum;
}

Epilogue::Epilogue(const LibraryCall& call) : product(call) {
  const auto options = unpack<EpilogueOptions>(call.attributes);
  product.op = &gemm_op;
  product.attributes = pack(options.product);
  product.operands = {call.operands[0], call.operands[1]};
  size_t numbers = 0;
  size_t buffers = 2;
  for (const EpilogueOptions::Step& step : options.steps) {
    if (step.operand == Operand::Number) {
      steps.push_back({step, numbers++, 0});
    } else if (step.operand != Operand::None) {
      steps.push_back({step, buffers, call.operands[buffers].misalignment});
      ++buffers;
    }
  }
}

Kernel Epilogue::as_kernel() const {
  const detail::Operand& result = product.result();
  const DType wide = compute_type(result.dtype);
  Kernel kernel;
  kernel.buffers.resize(product.operands.size(), {result.dtype});
  kernel.in_place = true;
  const auto add = [&](const Instruction& step) {
    kernel.instructions.push_back(step);
    return static_cast<int>(kernel.instructions.size()) - 1;
  };
  const auto apply = [&](ScalarOp op, DType dtype, int a, int b) {
    return add(
        {.type = Instruction::Type::Apply, .dtype = dtype, .op = op, .operands = {a, b, absent}});
  };
  const auto cast = [&](int value, DType dtype) {
    return wide == result.dtype ? value : apply(ScalarOp::Cast, dtype, value, absent);
  };
  const auto load = [&](const Access& access) {
    return cast(add({.type = Instruction::Type::Load, .dtype = result.dtype, .access = access}),
                wide);
  };
  const Buffer buffer = {result.dtype, result.misalignment};
  std::vector<int> operands;
  for (const Step& step : steps) {
    const Shape& shape = result.layout.shape();
    operands.push_back(step.operand == Operand::Number
                           ? add({.type = Instruction::Type::Argument,
                                  .dtype = wide,
                                  .item = kernel.argument_count++})
                           : load(add_strided_buffer(
                                 kernel, {result.dtype, step.misalignment},
                                 Layout(shape, {step.operand == Operand::Row ? 0 : shape[1], 1}))));
  }
  const Access place = add_strided_buffer(kernel, buffer, result.layout);
  int value = load(place);
  for (size_t i = 0; i < steps.size(); ++i) value = apply(steps[i].op, wide, value, operands[i]);
  kernel.stores = {{place, cast(value, result.dtype)}};
  return kernel;
}

}  // namespace strida::detail
