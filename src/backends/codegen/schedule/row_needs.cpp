#include "backends/codegen/schedule/row_needs.hpp"

#include <algorithm>

#include "ir/cost.hpp"

namespace strida::detail::codegen {
namespace {

bool are_loads_only_scanned(const Kernel& kernel, const Analysis& analysis) {
  using Type = Instruction::Type;
  std::vector<bool> needs_a_load;
  const auto does = [&](int value) { return value != absent && needs_a_load[value]; };
  for (int value = 0; const Instruction& step : kernel.instructions) {
    const bool varies = !analysis.is_per_row(value++);
    if (step.type == Type::Reduce ||
        (varies && (step.type == Type::Position || step.access.mask != absent)))
      return false;
    needs_a_load.push_back(step.type == Type::Apply ? std::ranges::any_of(step.operands, does)
                                                    : step.type == Type::Load && varies);
  }
  return std::ranges::none_of(kernel.stores, does, &Store::value);
}

}  // namespace

RowNeeds::RowNeeds(const Kernel& kernel, const Analysis& analysis)
    : scans(scan_of(kernel) != absent),
      revisits(revisits_rows(kernel, analysis)),
      each_element(stores_each_element(kernel, analysis)) {
  const double largest = analysis.bytes(analysis.largest_access());
  Cost cost;
  bool searches = false;
  bool is_given_positions = false;
  for (int value = 0; value < std::ssize(kernel.instructions); ++value) {
    const Instruction& step = kernel.instructions[value];
    if (step.has_reducer()) {
      const int bytes = size_of(kernel.instructions[step.operands[0]].dtype);
      accumulator_bytes = std::max(accumulator_bytes, is_positional(step.reducer) ? 16 : bytes);
      searches |= is_positional(step.reducer);
      is_given_positions |= step.operands[1] != absent;
    }
    if (analysis.is_per_row(value)) continue;
    // What many rows share is in the cache.
    const bool is_shared = step.type == Instruction::Type::Load && kernel.outer_rank > 0 &&
                           ((analysis.value_axes(value) & ~kernel.reduced_axes()) == 0 ||
                            (!each_element && 64 * analysis.bytes(step.access) <= largest));
    if (is_shared) ++shared_loads;
    if (!is_shared) cost += step;
  }
  point_bytes = std::max(cost.bytes, 1);
  work = cost.arithmetic;
  only_scans_loads = scans && are_loads_only_scanned(kernel, analysis);
  searches_pairs = searches && !is_given_positions && cost.loads == 0 && !each_element && !revisits;
}

}  // namespace strida::detail::codegen
