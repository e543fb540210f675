#include "ir/analysis.hpp"

#include <algorithm>
#include <cmath>

namespace strida::detail {

Analysis::Analysis(const Kernel& kernel) : kernel_(kernel), reduced_(kernel.reduced_axes()) {
  const size_t rank = kernel.rank();
  for (const IndexExpr& expr : kernel.index_exprs) {
    AxisMask axes = index_axes(expr.guard);
    for (const AffineExpr::Term& term : expr.sum.terms) axes |= index_axes_[term.expr];
    for (size_t axis = 0; axis < rank; ++axis) {
      auto slope = static_cast<double>(expr.sum.axes[axis]);
      if (slope != 0) axes |= axis_bit(axis);
      // A quotient or a ramp that a sum subtracts from its own operand makes a remainder or a
      // clamp, which mostly moves with that operand. So only a term that stands alone counts.
      for (const AffineExpr::Term& term : expr.sum.terms) {
        if (slope != 0) break;
        slope = static_cast<double>(term.coefficient) * slopes_[term.expr * rank + axis];
      }
      slopes_.push_back(slope);
    }
    index_axes_.push_back(axes);
  }

  for (const Instruction& instruction : kernel.instructions) {
    AxisMask axes = access_axes(instruction.access);
    for (const int operand : instruction.operands) {
      if (operand != absent) axes |= value_axes_[operand];
    }
    if (instruction.type == Instruction::Type::Position) axes = index_axes_[instruction.item];
    if (instruction.has_reducer() || instruction.type == Instruction::Type::Call)
      axes = axis_bit(rank) - 1;
    if (instruction.type == Instruction::Type::Reduce) axes &= ~reduced_;
    if (instruction.type == Instruction::Type::Load) accesses_.push_back(instruction.access);
    value_axes_.push_back(axes);
  }
  for (const Store& store : kernel.stores) accesses_.push_back(store.access);
}

AxisMask Analysis::irregular_axes(const Access& access) const {
  AxisMask axes = index_axes(access.mask);
  for (const AffineExpr::Term& term : kernel_.offset_of(access).terms)
    axes |= index_axes_[term.expr];
  return axes;
}

double Analysis::stride(const Access& access, size_t axis) const {
  return slopes_[access.offset * kernel_.rank() + axis];
}

int Analysis::fastest_axis(const Access& access, AxisMask candidates) const {
  int fastest = absent;
  double shortest = INFINITY;
  for (size_t axis = 0; axis < kernel_.rank(); ++axis) {
    const double length = std::abs(stride(access, axis));
    if (contains(candidates, axis) && length != 0 && length <= shortest) {
      shortest = length;
      fastest = static_cast<int>(axis);
    }
  }
  return fastest;
}

double Analysis::bytes(const Access& access) const {
  double points = 1;
  for (size_t axis = 0; axis < kernel_.rank(); ++axis) {
    if (contains(index_axes_[access.offset], axis)) {
      points *= static_cast<double>(kernel_.extents[axis]);
    }
  }
  const Interval range = kernel_.index_exprs[access.offset].range;
  return std::min(points, static_cast<double>(range.high - range.low) + 1) *
         size_of(kernel_.dtype_of(access));
}

const Access& Analysis::largest_access() const {
  return *std::ranges::max_element(accesses_, {},
                                   [&](const Access& access) { return bytes(access); });
}

bool Analysis::fits_32_bits() const {
  constexpr int64_t limit = (int64_t{1} << 31) - (1 << 20);
  return product(kernel_.extents) < limit &&
         std::all_of(
             kernel_.index_exprs.begin(), kernel_.index_exprs.end(), [](const IndexExpr& expr) {
               return expr.range.low > -limit && expr.range.high < limit && expr.bound < limit;
             });
}

bool Analysis::rows_are_dense() const {
  if (kernel_.outer_rank == 0) return true;
  double balance = 0;
  for (const Access& access : accesses_) {
    const int axis = fastest_axis(access);
    if (axis == absent) continue;
    // Overlapping windows are as dense across as along, and across is the longer way.
    const int across = fastest_axis(access, ~reduced_);
    const bool is_across = across != absent &&
                           std::abs(stride(access, across)) == std::abs(stride(access, axis)) &&
                           kernel_.extents[across] >= kernel_.extents[axis];
    // So are rows that come in pieces of less than 32 bytes, with the next row's right behind.
    const double piece =
        std::abs(stride(access, axis)) * static_cast<double>(kernel_.extents[axis]);
    const bool is_in_pieces = across != absent && std::abs(stride(access, across)) == piece &&
                              piece * size_of(kernel_.dtype_of(access)) < 32 &&
                              kernel_.extents[axis] < kernel_.row_length() &&
                              kernel_.extents[across] >= 8;
    balance += is_across || is_in_pieces ? -bytes(access) : bytes(access);
  }
  return balance >= 0;
}

bool stores_each_element(const Kernel& kernel, const Analysis& analysis) {
  return !analysis.is_per_row(kernel.stores.front());
}

bool revisits_rows(const Kernel& kernel, const Analysis& analysis) {
  // The last stage sweeps only if it stores each element.
  return stages_of(kernel, analysis).size() > (stores_each_element(kernel, analysis) ? 1 : 2);
}

std::vector<Access> lookups_of(const Kernel& kernel) {
  std::vector<Access> lookups;
  for (int i = 0; i < std::ssize(kernel.index_exprs); ++i) {
    const IndexExpr& expr = kernel.index_exprs[i];
    if (expr.type == IndexExpr::Type::Lookup) lookups.push_back({expr.buffer, i, expr.guard});
  }
  return lookups;
}

size_t argument_bytes(const Kernel& kernel) {
  constexpr size_t schedule_words = 16;
  constexpr size_t words_for_division = 3;
  size_t words = schedule_words + words_for_division * kernel.rank();
  for (const IndexExpr& expr : kernel.index_exprs) {
    words += 1 + expr.sum.terms.size() + (expr.bound != 0 ? words_for_division : 0);
    words += std::ranges::count_if(expr.sum.axes, [](int64_t step) { return step != 0; });
  }
  const size_t word_bytes = Analysis(kernel).fits_32_bits() ? 4 : 8;
  size_t bytes = words * word_bytes + sizeof(void*) * kernel.buffers.size();
  for (const Instruction& step : kernel.instructions) {
    if (step.type == Instruction::Type::Argument) bytes += size_of(step.dtype);
  }
  return bytes;
}

int scan_of(const Kernel& kernel) {
  for (size_t i = 0; i < kernel.instructions.size(); ++i) {
    if (kernel.instructions[i].type == Instruction::Type::Scan) return static_cast<int>(i);
  }
  return absent;
}

std::vector<Stage> stages_of(const Kernel& kernel, const Analysis& analysis) {
  const int count = static_cast<int>(kernel.instructions.size());
  std::vector<size_t> sweeps_before(count, 0);
  std::vector<Stage> stages(1);
  for (int i = 0; i < count; ++i) {
    const Instruction& instruction = kernel.instructions[i];
    size_t& sweeps = sweeps_before[i];
    for (const int operand : instruction.operands) {
      if (operand != absent) sweeps = std::max(sweeps, sweeps_before[operand]);
    }
    if (instruction.type == Instruction::Type::Reduce) {
      stages[sweeps++].reductions.push_back(i);
      stages.resize(std::max(stages.size(), sweeps + 1));
    } else if (kernel.has_reduced_axes() && analysis.is_per_row(i)) {
      stages[sweeps].row_values.push_back(i);
    }
  }

  for (Stage& stage : stages) {
    std::vector<bool> needed(count, false);
    const auto need_operands = [&](int instruction) {
      for (const int operand : kernel.instructions[instruction].operands) {
        if (operand != absent) needed[operand] = true;
      }
      if (kernel.instructions[instruction].type == Instruction::Type::Call) {
        std::fill_n(needed.begin(), instruction, true);
      }
    };
    for (const int reduction : stage.reductions) need_operands(reduction);
    if (&stage == &stages.back()) {
      for (const Store& store : kernel.stores) needed[store.value] = true;
    }
    for (int i = count; i-- > 0;) {
      if (!needed[i] || (kernel.has_reduced_axes() && analysis.is_per_row(i))) continue;
      need_operands(i);
      stage.element_values.push_back(i);
    }
    std::reverse(stage.element_values.begin(), stage.element_values.end());
  }
  return stages;
}

bool only_folds(const Kernel& kernel, const Analysis& analysis) {
  const auto is_special = [](const Instruction& step) {
    return step.has_reducer() && (is_positional(step.reducer) || is_complex(step.dtype));
  };
  return !stores_each_element(kernel, analysis) && !revisits_rows(kernel, analysis) &&
         std::ranges::none_of(kernel.instructions, is_special);
}

}  // namespace strida::detail
