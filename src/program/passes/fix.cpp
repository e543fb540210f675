// Numbers are arguments of a launch, so that one kernel serves them all. But a kernel that is bound
// by instructions has fewer if it knows them: a symmetric stencil's points then share products.
#include <algorithm>
#include <optional>

#include "core/text.hpp"
#include "ir/rebuilder.hpp"
#include "ir/verify.hpp"
#include "program/passes/passes.hpp"

namespace strida::detail::passes {
namespace {

/// The bits of each number, if they are known.
using KnownNumbers = std::vector<std::optional<uint64_t>>;

/// For each pattern, what all its statements agree on.
std::vector<KnownNumbers> steady_numbers(const Program& program) {
  std::vector<KnownNumbers> all(program.patterns.size());
  for (const Statement& statement : program.statements) {
    if (statement.pattern == absent) continue;
    const std::span<const Argument> numbers = program.numbers_of(statement);
    KnownNumbers& known = all[statement.pattern];
    for (size_t i = 0; i < numbers.size(); ++i) {
      if (i == known.size()) known.emplace_back(numbers[i].bits);
      if (numbers[i].number != absent || known[i] != numbers[i].bits) known[i].reset();
    }
  }
  return all;
}

/// A compiler may work out other functions of a known operand in another way, with other last bits.
bool is_exactly_rounded(ScalarOp op) {
  return op == ScalarOp::Add || op == ScalarOp::Subtract || op == ScalarOp::Multiply ||
         op == ScalarOp::And || op == ScalarOp::ShiftRight;
}

/// Gives how many of its operands have become literals.
int use_literals(Kernel& kernel, const KnownNumbers& arguments) {
  Rebuilder builder(kernel, kernel.extents);
  Rebuilder::Copy copy = builder.start_copy([](AffineExpr& /*sum*/) {});
  int count = 0;
  for (const Instruction& step : kernel.instructions) {
    if (step.type != Instruction::Type::Apply || !is_exactly_rounded(step.op)) {
      builder.add(copy, step);
      continue;
    }
    Instruction fixed = step;
    for (int& operand : std::span(fixed.operands).first(2)) {
      const Instruction& source = kernel.instructions[operand];
      operand = copy.values[operand];
      if (source.type != Instruction::Type::Argument || !arguments[source.item]) continue;
      operand = builder.intern({.type = Instruction::Type::Literal,
                                .dtype = source.dtype,
                                .bits = *arguments[source.item]});
      ++count;
    }
    copy.values.push_back(builder.intern(fixed));
  }
  builder.add_stores(copy);
  if (count > 0) kernel = builder.finish();
  return count;
}

}  // namespace

void fix_numbers(Program& program) {
  const std::vector<KnownNumbers> steady = steady_numbers(program);
  for (size_t i = 0; i < steady.size(); ++i) {
    for (Step& step : program.patterns[i].plan.steps) {
      auto* kernel = std::get_if<Kernel>(&step.work);
      if (kernel == nullptr || !program.backend->gains_from_literals(*kernel)) continue;
      KnownNumbers arguments;
      for (const auto& [number, bits] : step.arguments)
        arguments.push_back(number == absent ? bits : steady[i][number]);
      const int count = use_literals(*kernel, arguments);
      if (is_verifying()) verify(*kernel);
      if (count > 0)
        program.notes.push_back(
            text("fix: numbers were compiled into a kernel, in ", count, " places"));
    }
  }
}

}  // namespace strida::detail::passes
