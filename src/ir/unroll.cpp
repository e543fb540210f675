#include "ir/unroll.hpp"

#include <algorithm>
#include <map>
#include <span>

#include "ir/analysis.hpp"
#include "ir/simplify.hpp"

namespace strida::detail {
namespace {

class Unroller {
 public:
  Unroller(const Kernel& kernel, size_t axis, int64_t copies, Spacing spacing)
      : source_(kernel),
        axis_(axis),
        step_(spacing == Spacing::Adjacent ? copies : 1),
        folds_masks_(lookups_of(kernel).empty()),
        result_(kernel) {
    const int64_t length = kernel.extents[axis];
    const int64_t extent = result_.extents[axis] = ceil_div(length, copies);
    result_.index_exprs.clear();
    result_.instructions.clear();
    result_.stores.clear();
    if (spacing == Spacing::Apart) {
      for (int64_t first = 0; first < length; first += extent)
        copies_.push_back({std::min(first, length - extent)});
      return;
    }
    for (int64_t shift = 0; shift < copies; ++shift) copies_.push_back({shift});
    if (length % copies == 0) return;
    IndexExpr overhang = {.type = IndexExpr::Type::Ramp,
                          .sum = {copies - length, filled(kernel.rank(), 0), {}},
                          .range = {copies - length, copies}};
    overhang.sum.axes[axis] = copies;
    overhang_ = intern(overhang);
  }

  Kernel run() {
    const bool is_reduced = axis_ >= source_.outer_rank;
    for (Copy& copy : copies_) add_indices(copy);
    for (const Instruction& step : source_.instructions)
      step.has_reducer() && is_reduced ? add_joined(step) : add_copies(step);
    for (const Copy& copy : std::span(copies_).first(is_reduced ? 1 : copies_.size())) {
      for (const Store& store : source_.stores)
        result_.stores.push_back(
            {{store.access.buffer, copy.indices[store.access.offset]}, copy.values[store.value]});
    }
    remove_dead_code(result_);
    arrange_axes(result_);
    return std::move(result_);
  }

 private:
  /// A mask that holds nowhere. One that holds everywhere is `absent`.
  static constexpr int nowhere = -2;

  struct Copy {
    int64_t shift;
    std::vector<int> indices = {};
    std::vector<int> values = {};
  };

  static void renumber(int& item, const std::vector<int>& numbers) {
    item = item == absent ? absent : numbers[item];
  }

  void add_indices(Copy& copy) {
    for (IndexExpr expr : source_.index_exprs) {
      for (AffineExpr::Term& term : expr.sum.terms) renumber(term.expr, copy.indices);
      renumber(expr.guard, copy.indices);
      int64_t& stride = expr.sum.axes[axis_];
      expr.sum.constant = wrapping_add_product(expr.sum.constant, copy.shift, stride);
      if (overhang_ != absent && stride != 0) expr.sum.terms.push_back({overhang_, -stride});
      stride = result_.extents[axis_] == 1 ? 0 : wrapping_product(stride, step_);
      copy.indices.push_back(expr.type == IndexExpr::Type::InRange ? add_mask(expr) : intern(expr));
    }
  }

  int add_mask(const IndexExpr& mask) {
    if (mask.guard == nowhere) return nowhere;
    if (!folds_masks_ || !mask.sum.terms.empty()) return intern(mask);
    Int128 low = mask.sum.constant;
    Int128 high = low;
    for (size_t axis = 0; axis < result_.rank(); ++axis) {
      const Int128 reach = Int128{mask.sum.axes[axis]} * (result_.extents[axis] - 1);
      (reach < 0 ? low : high) += reach;
    }
    if (high < 0 || low >= mask.bound) return nowhere;
    return low >= 0 && high < mask.bound ? mask.guard : intern(mask);
  }

  void add_copies(const Instruction& original) {
    for (Copy& copy : copies_) {
      Instruction step = original;
      for (int& operand : step.operands) renumber(operand, copy.values);
      renumber(step.access.offset, copy.indices);
      renumber(step.access.mask, copy.indices);
      if (step.type == Instruction::Type::Position) renumber(step.item, copy.indices);
      copy.values.push_back(add_folded(step));
    }
  }

  int add_folded(const Instruction& step) {
    const auto literal = [&](uint64_t bits) {
      return intern({.type = Instruction::Type::Literal, .dtype = step.dtype, .bits = bits});
    };
    if (step.access.mask == nowhere) return literal(0);
    if (step.type == Instruction::Type::Position && step.item < 0)
      return literal(step.item == absent ? 1 : 0);
    if (step.type != Instruction::Type::Apply) return intern(step);
    const Instruction& first = result_.instructions[step.operands[0]];
    if (first.type != Instruction::Type::Literal) return intern(step);
    if (step.op == ScalarOp::Where) return step.operands[first.bits != 0 ? 1 : 2];
    return step.op == ScalarOp::Cast && first.bits == 0 ? literal(0) : intern(step);
  }

  /// One reduction, of the copies' terms combined; or just those, if they are all that it has.
  void add_joined(Instruction reduction) {
    int all = absent;
    for (const Copy& copy : copies_) {
      const int term = copy.values[reduction.operands[0]];
      all = all == absent ? term
                          : intern({.type = Instruction::Type::Apply,
                                    .dtype = reduction.dtype,
                                    .op = combiner(reduction.reducer),
                                    .operands = {all, term, absent}});
    }
    reduction.operands[0] = all;
    if (result_.row_length() > 1) all = intern(reduction);
    for (Copy& copy : copies_) copy.values.push_back(all);
  }

  int intern(const Instruction& step) {
    const auto [known, is_new] = values_.emplace(step, result_.instructions.size());
    if (is_new) result_.instructions.push_back(step);
    return known->second;
  }

  int intern(const IndexExpr& expr) {
    std::vector<int64_t> key = {static_cast<int64_t>(expr.type), expr.bound, expr.guard,
                                expr.buffer, expr.sum.constant};
    key.insert(key.end(), expr.sum.axes.begin(), expr.sum.axes.end());
    for (const AffineExpr::Term& term : expr.sum.terms)
      key.insert(key.end(), {term.expr, term.coefficient});
    const auto [known, is_new] = indices_.emplace(std::move(key), result_.index_exprs.size());
    if (is_new) result_.index_exprs.push_back(expr);
    Interval& range = result_.index_exprs[known->second].range;
    range = {std::min(range.low, expr.range.low), std::max(range.high, expr.range.high)};
    return known->second;
  }

  const Kernel& source_;
  size_t axis_;
  int64_t step_;  ///< Along the old axis, for a step along the new.
  bool folds_masks_;
  int overhang_ = absent;  ///< How far the last adjacent points must move back to fit.
  Kernel result_;
  std::vector<Copy> copies_;
  std::map<std::vector<int64_t>, int> indices_;
  std::map<Instruction, int> values_;
};

}  // namespace

Kernel unrolled(const Kernel& kernel, size_t axis, int64_t copies, Spacing spacing) {
  return Unroller(kernel, axis, copies, spacing).run();
}

}  // namespace strida::detail
