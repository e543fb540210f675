#include "backends/cpu/schedule/narrow_sums.hpp"

#include "ir/simplify.hpp"

namespace strida::detail::cpu {

void narrow_sums(Kernel& kernel) {
  bool has_changed = false;
  for (Instruction& sum : kernel.instructions) {
    if (sum.type != Instruction::Type::Reduce || sum.reducer != Reducer::Sum ||
        !is_integer(sum.dtype) || size_of(sum.dtype) != 8)
      continue;
    const Instruction& term = kernel.instructions[sum.operands[0]];
    if (term.type != Instruction::Type::Apply || term.op != ScalarOp::Cast) continue;
    const DType from = kernel.instructions[term.operands[0]].dtype;
    if (is_inexact(from) || size_of(from) > 2) continue;
    sum.operands[0] = term.operands[0];
    has_changed = true;
  }
  if (has_changed) remove_dead_code(kernel);
}

}  // namespace strida::detail::cpu
