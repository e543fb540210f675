#include "ir/rebuilder.hpp"

#include <algorithm>
#include <utility>

#include "ir/analysis.hpp"
#include "ir/simplify.hpp"

namespace strida::detail {
namespace {

void renumber(int& item, const std::vector<int>& numbers) {
  item = item == absent ? absent : numbers[item];
}

void add_multiple(AffineExpr& sum, const AffineExpr& part, int64_t factor) {
  sum.constant = wrapping_add_product(sum.constant, part.constant, factor);
  for (size_t axis = 0; axis < part.axes.size(); ++axis)
    sum.axes[axis] = wrapping_add_product(sum.axes[axis], part.axes[axis], factor);
}

}  // namespace

std::pair<Int128, Int128> bounds_of(const AffineExpr& sum, const Shape& extents) {
  Int128 low = sum.constant;
  Int128 high = low;
  for (size_t axis = 0; axis < extents.size(); ++axis)
    (sum.axes[axis] < 0 ? low : high) += Int128{sum.axes[axis]} * (extents[axis] - 1);
  return {low, high};
}

Rebuilder::Rebuilder(const Kernel& source, const Shape& extents)
    : source_(source), folds_masks_(lookups_of(source).empty()), result_(source) {
  result_.extents = extents;
  result_.index_exprs.clear();
  result_.instructions.clear();
  result_.stores.clear();
}

Rebuilder::Copy Rebuilder::start_copy(const std::function<void(AffineExpr&)>& move) {
  Copy copy;
  for (IndexExpr expr : source_.index_exprs) {
    const auto terms = std::exchange(expr.sum.terms, {});
    move(expr.sum);
    for (const AffineExpr::Term& term : terms) {
      const int number = copy.indices[term.expr];
      if (const std::optional<AffineExpr> linear = linear_form(result_.index_exprs[number])) {
        add_multiple(expr.sum, *linear, term.coefficient);
      } else {
        expr.sum.terms.push_back({number, term.coefficient});
      }
    }
    for (size_t axis = 0; axis < result_.rank(); ++axis) {
      if (result_.extents[axis] == 1) expr.sum.axes[axis] = 0;
    }
    renumber(expr.guard, copy.indices);
    copy.indices.push_back(expr.type == IndexExpr::Type::InRange ? add_mask(expr) : intern(expr));
  }
  return copy;
}

/// What a quotient or a ramp is, if it has no step or bend in the box.
std::optional<AffineExpr> Rebuilder::linear_form(const IndexExpr& expr) const {
  if (!expr.sum.terms.empty()) return std::nullopt;
  const auto [low, high] = bounds_of(expr.sum, result_.extents);
  if (expr.type == IndexExpr::Type::Ramp && (low >= 0 || high <= 0))
    return low >= 0 ? expr.sum : AffineExpr{};
  if (expr.type == IndexExpr::Type::Quotient && low >= 0 && low / expr.bound == high / expr.bound)
    return AffineExpr{static_cast<int64_t>(low / expr.bound), {}, {}};
  return std::nullopt;
}

int Rebuilder::add_mask(const IndexExpr& mask) {
  if (mask.guard == nowhere) return nowhere;
  if (!folds_masks_ || !mask.sum.terms.empty()) return intern(mask);
  const auto [low, high] = bounds_of(mask.sum, result_.extents);
  if (high < 0 || low >= mask.bound) return nowhere;
  return low >= 0 && high < mask.bound ? mask.guard : intern(mask);
}

void Rebuilder::add(Copy& copy, Instruction step) {
  for (int& operand : step.operands) renumber(operand, copy.values);
  renumber(step.access.offset, copy.indices);
  renumber(step.access.mask, copy.indices);
  if (step.type == Instruction::Type::Position) renumber(step.item, copy.indices);
  copy.values.push_back(add_folded(step));
}

int Rebuilder::add_folded(const Instruction& step) {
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

void Rebuilder::add_stores(const Copy& copy) {
  for (const Store& store : source_.stores) {
    result_.stores.push_back(
        {{store.access.buffer, copy.indices[store.access.offset]}, copy.values[store.value]});
  }
}

int Rebuilder::intern(const Instruction& step) {
  const auto [known, is_new] = values_.emplace(step, result_.instructions.size());
  if (is_new) result_.instructions.push_back(step);
  return known->second;
}

int Rebuilder::intern(const IndexExpr& expr) {
  std::vector<int64_t> key = {static_cast<int64_t>(expr.type), expr.bound, expr.guard, expr.buffer,
                              expr.sum.constant};
  key.insert(key.end(), expr.sum.axes.begin(), expr.sum.axes.end());
  for (const AffineExpr::Term& term : expr.sum.terms)
    key.insert(key.end(), {term.expr, term.coefficient});
  const auto [known, is_new] = indices_.emplace(std::move(key), result_.index_exprs.size());
  if (is_new) result_.index_exprs.push_back(expr);
  Interval& range = result_.index_exprs[known->second].range;
  range = {std::min(range.low, expr.range.low), std::max(range.high, expr.range.high)};
  return known->second;
}

Kernel Rebuilder::finish() {
  remove_dead_code(result_);
  return std::move(result_);
}

}  // namespace strida::detail
