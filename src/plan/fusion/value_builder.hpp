#pragma once

#include <map>
#include <vector>

#include "graph/node.hpp"
#include "ir/kernel.hpp"

namespace strida::detail {

/// Makes a kernel's instructions, sharing equal ones and dropping those that change nothing.
/// Each method gives the number of the instruction that holds the value.
class ValueBuilder {
 public:
  int load(DType dtype, const Access& access);
  /// A stored node's value, in its compute type.
  int load(const Node& node, const Access& access);
  int argument(DType dtype, int item);
  int literal(DType dtype, uint64_t bits);
  int position(DType dtype, int expr);
  int fold(Instruction::Type type, Reducer reducer, int operand);
  int apply(ScalarOp op, DType dtype, std::array<int, 3> operands);
  /// An `Apply` node's value, likewise.
  int apply(const Node& node, std::array<int, 3> operands);
  /// Converts, rounding once.
  int cast(int value, DType dtype);
  /// 1 for any byte but 0. Other libraries' bools may be any byte, and ops take only 0 and 1.
  int truth(int byte);
  /// `inside` where the mask holds, else `outside`, or 0 if that is `absent`.
  int select(int mask, int inside, int outside);

  std::vector<Instruction> take() { return std::move(instructions_); }

 private:
  int intern(const Instruction& instruction);
  bool is(int value, ScalarOp op) const;
  bool is_zero(int value) const;
  bool is_truth(int value) const;
  int operand_of(int value, size_t which = 0) const { return instructions_[value].operands[which]; }
  DType dtype_of(int value) const { return instructions_[value].dtype; }

  std::vector<Instruction> instructions_;
  std::map<Instruction, int> known_;
};

}  // namespace strida::detail
