#include "backends/cpu/schedule/complex_products.hpp"

#include <algorithm>

#include "ir/simplify.hpp"

namespace strida::detail::cpu {

void join_complex_products(Kernel& kernel) {
  using Pair = std::pair<int, int>;
  constexpr Pair no_pair = {absent, absent};
  const auto operands = [&](int value, ScalarOp op) {
    if (value == absent) return no_pair;
    const Instruction& step = kernel.instructions[value];
    return step.type == Instruction::Type::Apply && step.op == op
               ? Pair{step.operands[0], step.operands[1]}
               : no_pair;
  };
  // The complex values of which a product has these parts.
  const auto factors = [&](int value, ScalarOp first_part, ScalarOp second_part) {
    const auto [x, y] = operands(value, ScalarOp::Multiply);
    return Pair{operands(x, first_part).first, operands(y, second_part).first};
  };
  bool has_changed = false;
  for (int value = 0; value < std::ssize(kernel.instructions); ++value) {
    const auto [re, im] = operands(value, ScalarOp::Complex);
    const auto [reals, imaginaries] = operands(re, ScalarOp::Subtract);
    const auto [first_mixed, second_mixed] = operands(im, ScalarOp::Add);
    const Pair both = factors(reals, ScalarOp::Real, ScalarOp::Real);
    if (std::min(both.first, both.second) == absent ||
        factors(imaginaries, ScalarOp::Imag, ScalarOp::Imag) != both ||
        factors(first_mixed, ScalarOp::Real, ScalarOp::Imag) != both ||
        factors(second_mixed, ScalarOp::Imag, ScalarOp::Real) != both)
      continue;
    kernel.instructions[value].op = ScalarOp::Multiply;
    kernel.instructions[value].operands = {both.first, both.second, absent};
    has_changed = true;
  }
  if (has_changed) remove_dead_code(kernel);
}

}  // namespace strida::detail::cpu
