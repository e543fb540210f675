#include "ir/simplify.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ir/analysis.hpp"
#include "ir/coalesce.hpp"

namespace strida::detail {
namespace {

/// Keeps the items that are marked live, and gives each one's new position.
template <class T>
std::vector<int> compact(std::vector<T>& items, const std::vector<bool>& live) {
  std::vector<int> positions(items.size(), absent);
  std::vector<T> kept;
  for (size_t i = 0; i < items.size(); ++i) {
    if (!live[i]) continue;
    positions[i] = static_cast<int>(kept.size());
    kept.push_back(std::move(items[i]));
  }
  items = std::move(kept);
  return positions;
}

template <class Visit>
void visit_indices_of(Instruction& instruction, const Visit& visit) {
  visit(instruction.access.offset);
  visit(instruction.access.mask);
  if (instruction.type == Instruction::Type::Position) visit(instruction.item);
}

template <class Visit>
void visit_indices_of(IndexExpr& expr, const Visit& visit) {
  visit(expr.guard);
  for (AffineExpr::Term& term : expr.sum.terms) visit(term.expr);
}

auto marker(std::vector<bool>& live) {
  return [&live](int item) {
    if (item != absent) live[item] = true;
  };
}

auto renumberer(std::vector<int> positions) {
  return [positions = std::move(positions)](int& item) {
    if (item != absent) item = positions[item];
  };
}

void reverse_axis(Kernel& kernel, size_t axis) {
  for (IndexExpr& expr : kernel.index_exprs) {
    int64_t& coefficient = expr.sum.axes[axis];
    expr.sum.constant =
        wrapping_add_product(expr.sum.constant, coefficient, kernel.extents[axis] - 1);
    coefficient = wrapping_product(coefficient, -1);
  }
}

/// Makes axis `i` what was axis `order[i]`. Axes that are left out vanish.
void select_axes(Kernel& kernel, const std::vector<size_t>& order) {
  const auto select = [&](IntList& list) {
    const IntList old = list;
    list.clear();
    for (const size_t axis : order) list.push_back(old[axis]);
  };
  select(kernel.extents);
  for (IndexExpr& expr : kernel.index_exprs) select(expr.sum.axes);
}

/// With no reducer left, the reduced axes are outer ones if the stores vary along them, and else
/// idle.
void release_reduced_axes(Kernel& kernel) {
  if (!kernel.has_reduced_axes() ||
      std::ranges::any_of(kernel.instructions, &Instruction::has_reducer))
    return;
  if (!stores_each_element(kernel, Analysis(kernel))) {
    std::vector<size_t> outer(kernel.outer_rank);
    std::iota(outer.begin(), outer.end(), 0);
    select_axes(kernel, outer);
  }
  kernel.outer_rank = kernel.rank();
}

}  // namespace

void remove_dead_code(Kernel& kernel) {
  std::vector<bool> live(kernel.instructions.size(), false);
  for (const Store& store : kernel.stores) live[store.value] = true;
  for (size_t i = live.size(); i-- > 0;) {
    if (live[i]) std::ranges::for_each(kernel.instructions[i].operands, marker(live));
  }
  const auto renumber_value = renumberer(compact(kernel.instructions, live));

  live.assign(kernel.index_exprs.size(), false);
  for (const Store& store : kernel.stores) live[store.access.offset] = true;
  for (Instruction& step : kernel.instructions) visit_indices_of(step, marker(live));
  for (size_t i = live.size(); i-- > 0;) {
    if (live[i]) visit_indices_of(kernel.index_exprs[i], marker(live));
  }
  const auto renumber_index = renumberer(compact(kernel.index_exprs, live));

  for (IndexExpr& expr : kernel.index_exprs) visit_indices_of(expr, renumber_index);
  for (Instruction& step : kernel.instructions) {
    for (int& operand : step.operands) renumber_value(operand);
    visit_indices_of(step, renumber_index);
  }
  for (Store& store : kernel.stores) {
    renumber_value(store.value);
    renumber_index(store.access.offset);
  }
  release_reduced_axes(kernel);
}

void sort_axes(Kernel& kernel) {
  const Analysis analysis(kernel);
  // The access that moves the most bytes decides; a store wins a tie.
  std::vector<Access> ranked(analysis.accesses().rbegin(), analysis.accesses().rend());
  if (kernel.has_reduced_axes()) {
    std::stable_sort(ranked.begin(), ranked.end(), [&](const Access& a, const Access& b) {
      return analysis.bytes(a) > analysis.bytes(b);
    });
  }
  std::vector<double> strides(kernel.rank(), 0);
  for (size_t axis = 0; axis < kernel.rank(); ++axis) {
    for (const Access& access : ranked) {
      if (strides[axis] == 0) strides[axis] = analysis.stride(access, axis);
    }
  }

  const bool order_matters =
      std::any_of(kernel.instructions.begin(), kernel.instructions.end(), [](const auto& step) {
        return step.type == Instruction::Type::Scan ||
               (step.has_reducer() && is_positional(step.reducer));
      });
  const size_t free_axes = order_matters ? kernel.outer_rank : kernel.rank();
  for (size_t axis = 0; axis < free_axes; ++axis) {
    if (strides[axis] < 0) reverse_axis(kernel, axis);
  }
  std::vector<size_t> order(kernel.rank());
  std::iota(order.begin(), order.end(), 0);
  const auto is_slower = [&](size_t a, size_t b) {
    return std::abs(strides[a]) > std::abs(strides[b]);
  };
  std::stable_sort(order.data(), order.data() + kernel.outer_rank, is_slower);
  std::stable_sort(order.data() + kernel.outer_rank, order.data() + free_axes, is_slower);
  // Where a scan's input is dense along another outer axis than its output, that one comes next to
  // last, so that neighbouring rows share what they read.
  const AxisMask outer = ~kernel.reduced_axes();
  for (size_t i = 1; kernel.outer_rank > 2 && scan_of(kernel) != absent && i < ranked.size(); ++i) {
    const int dense = analysis.fastest_axis(ranked[i]);
    const auto last = order.begin() + static_cast<std::ptrdiff_t>(kernel.outer_rank) - 1;
    if (dense == absent || !contains(outer, dense) || static_cast<size_t>(dense) == *last) continue;
    const auto place = std::find(order.begin(), last, dense);
    std::rotate(place, place + 1, last);
    break;
  }
  select_axes(kernel, order);
}

void merge_axes(Kernel& kernel) {
  const auto merged = coalesce(
      kernel.rank(), [&](size_t axis) { return kernel.extents[axis]; }, kernel.index_exprs.size(),
      [&](size_t expr, size_t axis) { return kernel.index_exprs[expr].sum.axes[axis]; },
      kernel.outer_rank);
  std::vector<size_t> kept;
  for (const MergedAxis axis : merged) {
    kept.push_back(axis.innermost);
    kernel.extents[axis.innermost] = axis.extent;
  }
  kernel.outer_rank = std::ranges::lower_bound(kept, kernel.outer_rank) - kept.begin();
  select_axes(kernel, kept);
}

void arrange_axes(Kernel& kernel) {
  sort_axes(kernel);
  merge_axes(kernel);
}

}  // namespace strida::detail
