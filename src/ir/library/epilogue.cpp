#include "ir/library/epilogue.hpp"

#include <algorithm>

#include "core/affine_map.hpp"
#include "ir/library/layers.hpp"
#include "ir/strided.hpp"

namespace strida::detail {
namespace {

/// An instruction of an epilogue, with no padding.
struct PackedStep {
  uint64_t bits;
  DType dtype;
  std::array<int, 3> operands;
  Instruction::Type type;
  ScalarOp op;
  std::int16_t place;  ///< Of its number or its buffer.
};

bool suits_an_epilogue(size_t buffer, const Operand& operand) {
  const int size = size_of(operand.dtype);
  const int unit = is_half(operand.dtype) ? tensor_core_bytes : size;
  if (operand.misalignment % unit != 0) return false;
  if (operand.layout.is_contiguous(Order::RowMajor)) return true;
  if (buffer >= 2 || !is_blas_matrix(operand)) return false;
  // Tensor cores take lines that start at whole vectors, and go forwards.
  const Strides& strides = operand.layout.strides();
  const auto suits = [&](int64_t stride) { return stride >= 0 && stride * size % unit == 0; };
  return !is_half(operand.dtype) || (std::all_of(strides.begin(), strides.end() - 2, suits) &&
                                     suits(std::max(strides[-1], strides[-2])));
}

}  // namespace

constinit const LibraryOp gemm_epilogue_op = {
    "matmul and epilogue", suits_an_epilogue, {absent, absent}, true};

Attributes epilogue_attributes(GemmOptions product, std::span<const Instruction> steps) {
  Attributes words = pack(product);
  for (const Instruction& step : steps) {
    const int place = step.type == Instruction::Type::Load ? step.access.buffer : step.item;
    for (const int64_t word : pack(PackedStep{step.bits, step.dtype, step.operands, step.type,
                                              step.op, static_cast<std::int16_t>(place)}))
      words.push_back(word);
  }
  return words;
}

Epilogue::Epilogue(const LibraryCall& call)
    : product{&gemm_op,
              pack(unpack<GemmOptions>(call.attributes)),
              {call.operands[0], call.operands[1]},
              call.results} {
  const Operand& result = call.result();
  kernel.in_place = true;
  kernel.buffers.resize(2, {result.dtype});
  std::vector<Access> places(2);
  const auto add_buffer = [&](const Operand& own) {
    const AffineMap map = broadcast_map("matmul", own.layout.shape(), result.layout.shape());
    places.push_back(
        add_strided_buffer(kernel, {own.dtype, own.misalignment}, apply(map, own.layout)));
  };
  std::for_each(call.operands.begin() + 2, call.operands.end(), add_buffer);
  add_buffer(result);
  places[0] = places.back();

  const auto add = [&](const Instruction& step) {
    kernel.instructions.push_back(step);
    return static_cast<int>(kernel.instructions.size()) - 1;
  };
  const auto cast = [&](int from, DType dtype) {
    return kernel.instructions[from].dtype == dtype ? from
                                                    : add({.type = Instruction::Type::Apply,
                                                           .dtype = dtype,
                                                           .op = ScalarOp::Cast,
                                                           .operands = {from, absent, absent}});
  };
  std::vector<int> values;
  for (size_t at = product.attributes.size(); at < call.attributes.size();
       at += words_in<PackedStep>) {
    const auto packed = unpack<PackedStep>(call.attributes, at);
    Instruction step = {
        .type = packed.type, .dtype = packed.dtype, .op = packed.op, .bits = packed.bits};
    std::ranges::transform(packed.operands, step.operands.begin(), [&](int operand) {
      return operand == absent ? absent : values[operand];
    });
    if (step.type == Instruction::Type::Argument) {
      step.item = packed.place;
      kernel.argument_count = std::max(kernel.argument_count, step.item + 1);
    } else if (step.type == Instruction::Type::Load) {
      step.access = places[packed.place];
      step.dtype = kernel.dtype_of(step.access);
    }
    values.push_back(cast(add(step), packed.dtype));
    if (step.access == places[0]) sum = values.back();
  }
  value = values.back();
  kernel.stores = {{places[0], cast(value, result.dtype)}};
}

}  // namespace strida::detail
