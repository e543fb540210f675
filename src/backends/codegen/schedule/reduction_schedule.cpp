// A reduction or a scan is one launch, unless its rows are split among blocks. Then one launch
// folds each chunk, and an ordinary kernel over those partial results joins them. Or the
// blocks of a scan look back for the totals before their own.
#include <algorithm>

#include "backends/codegen/emit/reducer_code.hpp"
#include "backends/codegen/emit/reduction_code.hpp"
#include "backends/codegen/schedule/schedules.hpp"
#include "core/text.hpp"
#include "ir/simplify.hpp"
#include "ir/verify.hpp"

namespace strida::detail::codegen {
namespace {

/// The kernel with its rows replaced by their splits, and one more index expression: the offset in
/// a workspace.
Kernel over_splits(Kernel kernel, int64_t splits) {
  const int64_t rows = kernel.row_count();
  kernel.extents.resize(kernel.outer_rank);
  for (IndexExpr& expr : kernel.index_exprs) {
    expr.sum.axes.resize(kernel.outer_rank);
    expr.sum.axes.push_back(0);
  }
  IndexExpr& offset = kernel.index_exprs.emplace_back();
  offset.sum.axes = Layout(kernel.extents).strides();
  offset.sum.axes.push_back(rows);
  offset.range = {0, rows * splits - 1};
  kernel.extents.push_back(splits);
  return kernel;
}

Instruction load_workspace(Kernel& kernel, DType dtype) {
  kernel.buffers.push_back({dtype});
  return {.type = Instruction::Type::Load,
          .dtype = dtype,
          .access = {static_cast<int>(kernel.buffers.size()) - 1,
                     static_cast<int>(kernel.index_exprs.size()) - 1}};
}

/// Reduces the partial results, and does whatever the kernel does after its reductions.
Kernel joining_kernel(const Kernel& original, int64_t splits) {
  Kernel kernel = over_splits(original, splits);
  kernel.instructions.clear();
  std::vector<int> renumbered;
  const auto add = [&](const Instruction& instruction) {
    kernel.instructions.push_back(instruction);
    return static_cast<int>(kernel.instructions.size()) - 1;
  };
  for (Instruction instruction : original.instructions) {
    if (instruction.has_reducer()) {
      instruction.operands[0] =
          add(load_workspace(kernel, original.instructions[instruction.operands[0]].dtype));
      if (is_positional(instruction.reducer))
        instruction.operands[1] = add(load_workspace(kernel, DType::Int64));
    } else {
      for (int& operand : instruction.operands)
        operand = operand == absent ? absent : renumbered[operand];
    }
    renumbered.push_back(add(instruction));
  }
  for (Store& store : kernel.stores) store.value = renumbered[store.value];
  remove_dead_code(kernel);
  return kernel;
}

/// Scans the partial results in place, which gives each split its starting value.
Kernel carrying_kernel(const Kernel& original, int64_t splits) {
  Instruction scan = original.instructions[scan_of(original)];
  scan.operands[0] = 0;
  Kernel kernel = over_splits(original, splits);
  kernel.instructions = {load_workspace(kernel, scan.dtype), scan};
  kernel.stores = {{kernel.instructions[0].access, 1}};
  kernel.in_place = true;
  remove_dead_code(kernel);
  return kernel;
}

}  // namespace

Generated generate_reduction(const Kernel& kernel, const Limits& limits) {
  const RowGroups groups(kernel, Analysis(kernel), limits, true);
  const int scan = scan_of(kernel);
  Generated result{.launches = {}, .workspace_bytes = {}, .schedule = groups.describe()};
  if (groups.splits == 1) {
    result.launches.push_back(write_reduction(kernel, groups, Part::Whole));
    return result;
  }

  if (groups.looks_back) {
    const int64_t words =
        groups.row_tiles * look_back_words(groups, kernel.instructions[scan].dtype);
    const auto workspace = static_cast<int>(kernel.buffers.size());
    return {{clearing(workspace, DType::UInt64, words, limits),
             write_reduction(kernel, groups, Part::Whole)},
            {words * sizeof(uint64_t)},
            text(result.schedule, ", split ", groups.splits, " ways, in one pass")};
  }

  Kernel reducing = kernel;
  if (scan != absent) reducing.instructions[scan].type = Instruction::Type::Reduce;
  result.launches.push_back(write_reduction(reducing, groups, Part::Partials));
  const Kernel second = (scan == absent ? joining_kernel : carrying_kernel)(kernel, groups.splits);
  if (is_verifying()) verify(second);
  result.launches.push_back(
      write_reduction(second, RowGroups(second, Analysis(second), limits, false), Part::Whole));
  if (scan != absent) result.launches.push_back(write_reduction(kernel, groups, Part::Whole));
  for (size_t i = kernel.buffers.size(); i < second.buffers.size(); ++i) {
    result.workspace_bytes.push_back(kernel.row_count() * groups.splits *
                                     size_of(second.buffers[i].dtype));
  }
  result.schedule +=
      text(", split ", groups.splits, " ways, in ", result.launches.size(), " launches");
  return result;
}

}  // namespace strida::detail::codegen
