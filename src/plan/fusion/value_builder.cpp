#include "plan/fusion/value_builder.hpp"

namespace strida::detail {

using Type = Instruction::Type;

int ValueBuilder::load(DType dtype, const Access& access) {
  return intern({.type = Type::Load, .dtype = dtype, .access = access});
}

int ValueBuilder::load(const Node& node, const Access& access) {
  const int loaded = load(stored_type(node), access);
  if (node.view && node.dtype == DType::Bool) return truth(loaded);
  return cast(loaded, compute_type(node.dtype));
}

int ValueBuilder::argument(DType dtype, int item) {
  return intern({.type = Type::Argument, .dtype = dtype, .item = item});
}

int ValueBuilder::literal(DType dtype, uint64_t bits) {
  return intern({.type = Type::Literal, .dtype = dtype, .bits = bits});
}

int ValueBuilder::position(DType dtype, int expr) {
  return intern({.type = Type::Position, .dtype = dtype, .item = expr});
}

int ValueBuilder::fold(Type type, Reducer reducer, int operand) {
  const DType dtype = is_positional(reducer) ? DType::Int64 : dtype_of(operand);
  return intern(
      {.type = type, .dtype = dtype, .reducer = reducer, .operands = {operand, absent, absent}});
}

int ValueBuilder::apply(ScalarOp op, DType dtype, std::array<int, 3> operands) {
  const int first = operands[0];
  if ((op == ScalarOp::Real || op == ScalarOp::Imag) && is(first, ScalarOp::Complex)) {
    return operand_of(first, op == ScalarOp::Real ? 0 : 1);
  }
  if (op == ScalarOp::Complex && is(first, ScalarOp::Real) && is(operands[1], ScalarOp::Imag) &&
      operand_of(first) == operand_of(operands[1])) {
    return operand_of(first);
  }
  if ((op == ScalarOp::And || op == ScalarOp::Or) && is_truth(first) && is_truth(operands[1])) {
    return truth(apply(op == ScalarOp::And ? ScalarOp::Minimum : op, dtype,
                       {operand_of(first), operand_of(operands[1]), absent}));
  }
  if (op == ScalarOp::Where && is_truth(first))
    operands[0] = operand_of(first);  // It takes any byte.
  return intern({.type = Type::Apply, .dtype = dtype, .op = op, .operands = operands});
}

int ValueBuilder::apply(const Node& node, std::array<int, 3> operands) {
  const DType dtype = compute_type(node.dtype);
  const int first = operands[0];
  if (node.op == ScalarOp::Promote) return cast(first, dtype);
  if (node.op == ScalarOp::Cast) return cast(cast(first, node.dtype), dtype);
  if (node.op == ScalarOp::Bitcast) {
    const int stored = cast(first, node.input(0).dtype);
    return cast(apply(ScalarOp::Bitcast, node.dtype, {stored, absent, absent}), dtype);
  }
  return apply(node.op, dtype, operands);
}

int ValueBuilder::cast(int value, DType dtype) {
  const DType from = dtype_of(value);
  if (from == dtype) return value;
  if (is_half(dtype) && from == DType::Float32) {
    if (is(value, ScalarOp::Cast) && dtype_of(operand_of(value)) == dtype) return operand_of(value);
  } else if (is_half(dtype) && from == DType::Float64) {
    value = apply(ScalarOp::NarrowToOdd, DType::Float32, {value, absent, absent});
  } else if (is_half(dtype) || (is_half(from) && dtype != DType::Float32)) {
    return cast(cast(value, DType::Float32), dtype);
  } else if (dtype == DType::Bool) {
    return apply(ScalarOp::NotEqual, dtype, {value, literal(from, 0), absent});
  }
  return apply(ScalarOp::Cast, dtype, {value, absent, absent});
}

// A minimum, since that stays within a chain of bools on the CPU where a comparison would not.
int ValueBuilder::truth(int byte) {
  return apply(ScalarOp::Minimum, DType::Bool, {byte, literal(DType::Bool, 1), absent});
}

bool ValueBuilder::is_truth(int value) const {
  return is(value, ScalarOp::Minimum) && dtype_of(value) == DType::Bool &&
         instructions_[operand_of(value, 1)].bits == 1;
}

int ValueBuilder::select(int mask, int inside, int outside) {
  const DType dtype = dtype_of(inside);
  if (outside == absent) outside = literal(dtype, 0);
  if (is_zero(outside)) {
    int source = inside;
    while (is(source, ScalarOp::Cast) || is_truth(source)) source = operand_of(source);
    if (instructions_[source].access.mask == mask) return inside;  // The load gives 0 there anyway.
  }
  return apply(ScalarOp::Where, dtype, {position(DType::Bool, mask), inside, outside});
}

int ValueBuilder::intern(const Instruction& instruction) {
  const auto [place, is_new] = known_.emplace(instruction, static_cast<int>(instructions_.size()));
  if (is_new) instructions_.push_back(instruction);
  return place->second;
}

bool ValueBuilder::is(int value, ScalarOp op) const {
  return instructions_[value].type == Type::Apply && instructions_[value].op == op;
}

bool ValueBuilder::is_zero(int value) const {
  return instructions_[value].type == Type::Literal && instructions_[value].bits == 0;
}

}  // namespace strida::detail
