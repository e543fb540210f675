#include "plan/indexing/index_builder.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace strida::detail {
namespace {

/// Ranges saturate here. Beyond it a sum's coefficients may have wrapped, and say nothing.
constexpr int64_t unbounded = int64_t{1} << 62;

bool is_bounded(Interval range) { return range.low > -unbounded && range.high < unbounded; }

Interval add_ranges(Interval a, Interval b, int64_t factor) {
  const Int128 first = Int128{factor} * b.low;
  const Int128 last = Int128{factor} * b.high;
  const Int128 low = a.low + std::min(first, last);
  const Int128 high = a.high + std::max(first, last);
  if (!is_bounded(a) || !is_bounded(b) || low <= -unbounded || high >= unbounded) {
    return {-unbounded, unbounded};
  }
  return {static_cast<int64_t>(low), static_cast<int64_t>(high)};
}

/// Both ranges hold. If they do not meet, the coordinate is never used and either will do.
Interval tighter(Interval a, Interval b) {
  const Interval both = {std::max(a.low, b.low), std::min(a.high, b.high)};
  return both.low <= both.high ? both : b;
}

Interval value_range(const IndexExpr& expr) {
  const Interval range = expr.range;
  if (expr.type == IndexExpr::Type::Quotient) {
    return {range.low / expr.bound, range.high / expr.bound};
  }
  return {0, expr.type == IndexExpr::Type::Lookup ? expr.bound : range.high};
}

/// The quotient, if it is the same all over the range.
std::optional<int64_t> fixed_quotient(Interval range, int64_t divisor) {
  const int64_t first = floor_div(range.low, divisor);
  if (!is_bounded(range) || first != floor_div(range.high, divisor)) return std::nullopt;
  return first;
}

bool is_constant(const AffineExpr& sum) { return sum.axes.empty() && sum.terms.empty(); }

}  // namespace

void append_key(std::vector<int64_t>& key, const AffineExpr& sum) {
  key.insert(key.end(), {sum.constant, static_cast<int64_t>(sum.axes.size()),
                         static_cast<int64_t>(sum.terms.size())});
  key.insert(key.end(), sum.axes.begin(), sum.axes.end());
  for (const AffineExpr::Term& term : sum.terms)
    key.insert(key.end(), {term.expr, term.coefficient});
}

Coordinate IndexBuilder::add_axis(int64_t extent) {
  extents_.push_back(extent);
  return axis(extents_.size() - 1);
}

Coordinate IndexBuilder::axis(size_t number) const {
  AffineExpr sum;
  sum.axes.resize(number + 1);
  sum.axes.back() = 1;
  return from_sum(sum);
}

Coordinate IndexBuilder::constant(int64_t value) {
  Coordinate x;
  x.sum.constant = value;
  x.range = {value, value};
  return x;
}

Coordinate IndexBuilder::from_sum(AffineExpr sum) const {
  while (!sum.axes.empty() && sum.axes.back() == 0) sum.axes.pop_back();
  Interval range = add_ranges({}, {1, 1}, sum.constant);
  for (size_t i = 0; i < sum.axes.size(); ++i) {
    range = add_ranges(range, {0, extents_[i] - 1}, sum.axes[i]);
  }
  for (const AffineExpr::Term& term : sum.terms) {
    range = add_ranges(range, value_range(index_exprs_[term.expr]), term.coefficient);
  }
  return {std::move(sum), range};
}

Coordinate IndexBuilder::add(const Coordinate& a, const Coordinate& b, int64_t factor) const {
  AffineExpr sum;
  sum.constant = wrapping_add_product(a.sum.constant, factor, b.sum.constant);
  sum.axes = a.sum.axes;
  sum.axes.resize(std::max(a.sum.axes.size(), b.sum.axes.size()));
  for (size_t i = 0; i < b.sum.axes.size(); ++i) {
    sum.axes[i] = wrapping_add_product(sum.axes[i], factor, b.sum.axes[i]);
  }
  std::map<int, int64_t> terms;
  for (const AffineExpr::Term& term : a.sum.terms) terms[term.expr] = term.coefficient;
  for (const AffineExpr::Term& term : b.sum.terms) {
    terms[term.expr] = wrapping_add_product(terms[term.expr], factor, term.coefficient);
  }
  for (const auto& [expr, coefficient] : terms) {
    if (coefficient != 0) sum.terms.push_back({expr, coefficient});
  }
  Coordinate result = from_sum(std::move(sum));
  result.range = tighter(add_ranges(a.range, b.range, factor), result.range);
  return result;
}

Coordinate IndexBuilder::confine(Coordinate x, int64_t length) {
  if (length == 1) return constant(0);
  x.range = tighter(x.range, {0, length - 1});
  return x;
}

IndexBuilder::Parts IndexBuilder::separate(const AffineExpr& sum, int64_t divisor) const {
  AffineExpr multiple;
  AffineExpr rest;
  rest.constant = sum.constant;
  for (const int64_t coefficient : sum.axes) {
    const bool divides = coefficient % divisor == 0;
    multiple.axes.push_back(divides ? coefficient / divisor : 0);
    rest.axes.push_back(divides ? 0 : coefficient);
  }
  for (const AffineExpr::Term& term : sum.terms) {
    if (term.coefficient % divisor == 0) {
      multiple.terms.push_back({term.expr, term.coefficient / divisor});
    } else {
      rest.terms.push_back(term);
    }
  }
  return {from_sum(std::move(multiple)), from_sum(std::move(rest))};
}

std::optional<Coordinate> IndexBuilder::simplify_quotient(const Coordinate& x, int64_t divisor,
                                                          std::optional<Split>* split) {
  if (!is_bounded(from_sum(x.sum).range)) return std::nullopt;
  // (d*a + b) / d is a + b / d.
  const Parts parts = separate(x.sum, divisor);
  if (!is_constant(parts.multiple.sum) &&
      (parts.rest.sum.terms.empty() || fixed_quotient(parts.rest.range, divisor))) {
    return add(parts.multiple, quotient(parts.rest, divisor, split));
  }
  // (g*a + b) / (g*k) is a / k, where b is too small to carry into g.
  for (const int64_t coefficient : x.sum.axes) {
    const int64_t unit = std::abs(coefficient);
    if (unit <= 1 || unit >= divisor || divisor % unit != 0) continue;
    const Parts coarse = separate(x.sum, unit);
    if (const auto carry = fixed_quotient(coarse.rest.range, unit)) {
      return quotient(shift(coarse.multiple, *carry), divisor / unit, split);
    }
  }
  return std::nullopt;
}

Coordinate IndexBuilder::quotient(const Coordinate& x, int64_t divisor,
                                  std::optional<Split>* split) {
  if (divisor == 1) return x;
  if (const auto fixed = fixed_quotient(x.range, divisor)) return constant(*fixed);
  const Interval range = {floor_div(x.range.low, divisor), floor_div(x.range.high, divisor)};
  if (auto simpler = simplify_quotient(x, divisor, split)) {
    simpler->range = tighter(simpler->range, range);
    return *simpler;
  }
  if (split != nullptr && x.sum.terms.empty() && std::has_single_bit(axes_of(x)) &&
      std::abs(x.sum.axes.back()) == 1) {
    const size_t only = x.sum.axes.size() - 1;
    const int64_t first = from_sum(x.sum).range.low;
    if (extents_[only] > divisor && extents_[only] % divisor == 0 && first % divisor == 0) {
      *split = Split{only, divisor};
    }
  }
  // Back ends divide only what is not negative.
  const Coordinate raised = shift(x, -range.low * divisor);
  return shift(value_of(intern(IndexExpr::Type::Quotient, raised, divisor)), range.low);
}

Coordinate IndexBuilder::remainder(const Coordinate& x, const Coordinate& quotient,
                                   int64_t divisor) const {
  return confine(add(x, quotient, -divisor), divisor);
}

Coordinate IndexBuilder::ramp(const Coordinate& x) {
  if (x.range.low >= 0) return x;
  if (x.range.high <= 0) return constant(0);
  return value_of(intern(IndexExpr::Type::Ramp, x));
}

Coordinate IndexBuilder::lookup(int vertex, const Coordinate& offset, int64_t length, int guard,
                                Indexer indexer) {
  const int expr = intern(IndexExpr::Type::Lookup, offset, length, guard, vertex);
  index_exprs_[expr].indexer = indexer;
  return value_of(expr);
}

int IndexBuilder::within(const Coordinate& x, int64_t bound, int guard) {
  if (guard == never || x.range.high < 0 || x.range.low >= bound) return never;
  if (x.range.low >= 0 && x.range.high < bound) return guard;
  return intern(IndexExpr::Type::InRange, x, bound, guard);
}

int IndexBuilder::linear(const Coordinate& x) { return intern(IndexExpr::Type::Linear, x); }

int IndexBuilder::intern(IndexExpr::Type type, const Coordinate& x, int64_t bound, int guard,
                         int vertex) {
  std::vector<int64_t> key = {static_cast<int64_t>(type), bound, guard, vertex};
  append_key(key, x.sum);
  // A quotient's or a ramp's range feeds later simplifications, and holds only under its own mask.
  if (type == IndexExpr::Type::Quotient || type == IndexExpr::Type::Ramp) {
    key.insert(key.end(), {x.range.low, x.range.high});
  }
  const auto [place, is_new] =
      known_.emplace(std::move(key), static_cast<int>(index_exprs_.size()));
  if (is_new) {
    index_exprs_.push_back({type, x.sum, bound, guard, x.range, vertex});
    index_axes_.push_back(axes_of(x));
  }
  Interval& range = index_exprs_[place->second].range;
  range = {std::min(range.low, x.range.low), std::max(range.high, x.range.high)};
  return place->second;
}

Coordinate IndexBuilder::value_of(int expr) const {
  AffineExpr sum;
  sum.terms.push_back({expr, 1});
  return from_sum(sum);
}

AxisMask IndexBuilder::axes_of(const AffineExpr& sum) const {
  AxisMask axes = 0;
  for (size_t i = 0; i < sum.axes.size(); ++i) axes |= sum.axes[i] != 0 ? axis_bit(i) : 0;
  for (const AffineExpr::Term& term : sum.terms) axes |= index_axes_[term.expr];
  return axes;
}

double IndexBuilder::spread(const Coordinate& x) const {
  if (!x.sum.terms.empty()) return INFINITY;
  const Interval range = from_sum(x.sum).range;
  return static_cast<double>(range.high) - static_cast<double>(range.low) + 1;
}

int IndexBuilder::depth_of(int mask) const {
  int depth = 0;
  for (; mask != absent; mask = index_exprs_[mask].guard) ++depth;
  return depth;
}

std::vector<IndexExpr> IndexBuilder::index_exprs(const std::vector<size_t>& order) const {
  std::vector<IndexExpr> result = index_exprs_;
  for (IndexExpr& expr : result) {
    const IntList given = std::exchange(expr.sum.axes, {});
    for (const size_t from : order) expr.sum.axes.push_back(from < given.size() ? given[from] : 0);
  }
  return result;
}

}  // namespace strida::detail
