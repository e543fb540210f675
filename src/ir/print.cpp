#include "ir/print.hpp"

#include <algorithm>
#include <span>

#include "core/text.hpp"

namespace strida::detail {
namespace {

std::string print(const AffineExpr& sum) {
  std::string out;
  const auto add = [&](int64_t coefficient, const std::string& variable) {
    if (coefficient != 0)
      out += text(" + ", coefficient == 1 ? "" : text(coefficient, " "), variable);
  };
  for (size_t axis = 0; axis < sum.axes.size(); ++axis) add(sum.axes[axis], text("a", axis));
  for (const AffineExpr::Term& term : sum.terms) add(term.coefficient, text("f", term.expr));
  if (sum.constant != 0 || out.empty()) out += text(" + ", sum.constant);
  return out.substr(3);
}

std::string condition(int mask) { return mask == absent ? "" : text(" if f", mask); }

std::string print(const IndexExpr& expr) {
  const std::string sum = print(expr.sum);
  switch (expr.type) {
    case IndexExpr::Type::Linear: return sum;
    case IndexExpr::Type::Quotient: return text("(", sum, ") / ", expr.bound);
    case IndexExpr::Type::Ramp: return text("max(", sum, ", 0)");
    case IndexExpr::Type::InRange:
      return text("0 <= ", sum, " < ", expr.bound, condition(expr.guard));
    default: return text("b", expr.buffer, "[", sum, "] of ", expr.bound, condition(expr.guard));
  }
}

std::string print(const Access& access) {
  return text("b", access.buffer, "[f", access.offset, "]", condition(access.mask));
}

std::string print(const Instruction& instruction) {
  std::string operands;
  for (const int operand : instruction.operands) {
    if (operand != absent) operands += text(" v", operand);
  }
  switch (instruction.type) {
    case Instruction::Type::Load: return print(instruction.access);
    case Instruction::Type::Argument: return text("argument ", instruction.item);
    case Instruction::Type::Literal: return text("bits ", instruction.bits);
    case Instruction::Type::Position: return text("f", instruction.item);
    case Instruction::Type::Apply: return info(instruction.op).name + operands;
    case Instruction::Type::Reduce: return name_of(instruction.reducer) + operands;
    case Instruction::Type::Scan:
      return text("cumulative_", name_of(instruction.reducer), operands);
    default: return "call";
  }
}

}  // namespace

std::string print(const Kernel& kernel) {
  const std::span<const int64_t> extents(kernel.extents.data(), kernel.rank());
  std::string out = text("over ", Shape(extents.first(std::min(kernel.outer_rank, kernel.rank()))));
  if (kernel.has_reduced_axes()) out += text(" along ", Shape(extents.subspan(kernel.outer_rank)));
  out += kernel.in_place ? ", in place\n" : "\n";
  for (size_t i = 0; i < kernel.buffers.size(); ++i)
    out += text("  b", i, ": ", kernel.buffers[i].dtype, "\n");
  for (size_t i = 0; i < kernel.index_exprs.size(); ++i)
    out += text("  f", i, " = ", print(kernel.index_exprs[i]), "\n");
  for (size_t i = 0; i < kernel.instructions.size(); ++i) {
    const Instruction& instruction = kernel.instructions[i];
    out += text("  v", i, ": ", instruction.dtype, " = ", print(instruction), "\n");
  }
  for (const Store& store : kernel.stores)
    out += text("  ", print(store.access), " = v", store.value, "\n");
  return out;
}

}  // namespace strida::detail
