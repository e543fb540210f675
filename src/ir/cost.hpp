// The one estimate of work, which the planner and every schedule weigh their choices by.
#pragma once

#include <algorithm>

#include "ir/kernel.hpp"

namespace strida::detail {

/// What it takes to compute one point. Work is counted in additions, as in the op table.
struct Cost {
  /// The work that one load is taken to equal.
  static constexpr int load = 4;

  Cost& operator+=(const Instruction& instruction) {
    constexpr int functor = 16;  // A guess that errs toward threads.
    if (instruction.type == Instruction::Type::Apply) arithmetic += info(instruction.op).cost;
    if (instruction.type == Instruction::Type::Call) arithmetic += functor;
    if (instruction.type != Instruction::Type::Load) return *this;
    ++loads;
    bytes += size_of(instruction.dtype);
    return *this;
  }

  /// With the loads.
  int work() const { return arithmetic + load * loads; }
  /// What its loads take on a GPU, where none has less than a word.
  int register_bytes() const { return std::max(bytes, 4 * loads); }

  int arithmetic = 0;
  int loads = 0;
  int bytes = 0;  ///< Loaded and stored.
};

inline Cost cost_of(const Kernel& kernel) {
  Cost cost;
  for (const Instruction& instruction : kernel.instructions) cost += instruction;
  for (const Store& store : kernel.stores) cost.bytes += size_of(kernel.dtype_of(store.access));
  return cost;
}

}  // namespace strida::detail
