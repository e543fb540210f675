#include "backends/cpu/interpreter/addressing.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace strida::detail::cpu {
namespace {

/// Runs shorter than this are better taken as that many interleaved long ones.
constexpr int64_t longest_period = 32;

/// How many steps of `slope` from `value`, itself included, stay within [low, high].
int64_t steps_within(int64_t value, int64_t slope, int64_t low, int64_t high) {
  if (slope == 0) return INT64_MAX;
  // Unsigned, because a point that a mask excludes may have any value.
  const uint64_t room = slope > 0 ? static_cast<uint64_t>(high) - static_cast<uint64_t>(value)
                                  : static_cast<uint64_t>(value) - static_cast<uint64_t>(low);
  const uint64_t pace = slope > 0 ? static_cast<uint64_t>(slope) : 0 - static_cast<uint64_t>(slope);
  return static_cast<int64_t>(std::min<uint64_t>(pace == 1 ? room : room / pace, INT64_MAX - 1)) +
         1;
}

/// Zeros the part of a register from `first` up to `last` along one of its axes.
void clear_slab(const Mover& mover, const Box& box, size_t which, int64_t first, int64_t last,
                std::byte* out) {
  alignas(16) static constexpr std::byte zero[16] = {};
  const Box::Axis& axis = box.axes[which];
  const int64_t pitch = axis.extent * axis.stride;
  if (first == last) return;
  std::byte* const start = out + first * axis.stride * mover.size();
  const int64_t length = (last - first) * axis.stride;
  if (pitch == box.count) {
    std::memset(start, 0, length * mover.size());
  } else {
    mover.copy(start, zero, Plane{box.count / pitch, length, pitch, 1, 0, 0});
  }
}

}  // namespace

Addressing::Addressing(const Kernel& kernel, const Analysis& analysis, int offset, int mask)
    : strides_(filled(kernel.rank(), 0)),
      irregular_(analysis.index_axes(mask)),
      periods_(filled(kernel.rank(), 1)) {
  IndexExpr last;
  last.sum.axes = strides_;
  if (offset != absent) last = kernel.index_exprs[offset];
  constant_ = last.sum.constant;
  strides_ = last.sum.axes;
  is_plain_ = mask == absent && last.sum.terms.empty();
  is_masked_ = mask != absent;

  std::vector<int> numbers(kernel.index_exprs.size(), absent);
  const auto add = [&](const auto& self, int number) -> int {
    if (number == absent || numbers[number] != absent)
      return number == absent ? absent : numbers[number];
    IndexExpr expr = kernel.index_exprs[number];
    expr.guard = self(self, expr.guard);
    for (AffineExpr::Term& term : expr.sum.terms) term.expr = self(self, term.expr);
    AxisMask axes = 0;
    for (size_t axis = 0; axis < kernel.rank(); ++axis)
      axes |= expr.sum.axes[axis] != 0 ? axis_bit(axis) : 0;
    for (const AffineExpr::Term& term : expr.sum.terms) axes |= index_axes_[term.expr];
    for (size_t axis = 0; expr.type == IndexExpr::Type::Quotient && axis < periods_.size();
         ++axis) {
      if (!contains(axes, axis) || expr.bound > longest_period) continue;
      const int64_t period = std::lcm(periods_[axis], expr.bound);
      if (period <= longest_period) periods_[axis] = period;
    }
    index_exprs_.push_back(std::move(expr));
    index_axes_.push_back(axes);
    return numbers[number] = static_cast<int>(index_exprs_.size()) - 1;
  };
  add(add, mask);
  for (AffineExpr::Term& term : last.sum.terms) {
    irregular_ |= analysis.index_axes(term.expr);
    term.expr = add(add, term.expr);
  }
  index_exprs_.push_back(std::move(last));
}

bool Addressing::locate_slowly(const IntList& point, int64_t& offset) const {
  const Run run = run_from(point, 0, 0, 1, 0);
  offset = run.offset;
  return run.valid;
}

Addressing::Run Addressing::run_from(const IntList& point, size_t axis, int64_t step, int64_t most,
                                     AxisMask ignored) const {
  struct Line {
    int64_t value;
    int64_t slope;
  };
  SmallVector<Line, 24> lines;
  for (const IndexExpr& expr : index_exprs_) {
    if (expr.type == IndexExpr::Type::InRange && (index_axes_[lines.size()] & ignored) != 0) {
      lines.push_back({});
      continue;
    }
    int64_t value = expr.sum.constant;
    int64_t slope = step == 0 ? 0 : wrapping_product(expr.sum.axes[axis], step);
    for (size_t i = 0; i < point.size(); ++i) {
      value = wrapping_add_product(value, expr.sum.axes[i], point[i]);
    }
    for (const AffineExpr::Term& term : expr.sum.terms) {
      value = wrapping_add_product(value, term.coefficient, lines[term.expr].value);
      slope = wrapping_add_product(slope, term.coefficient, lines[term.expr].slope);
    }
    const int64_t bound = expr.bound;
    if (expr.type == IndexExpr::Type::Quotient) {
      const bool is_linear = slope == 0 || slope % bound == 0;
      if (!is_linear)
        most = std::min(most, steps_within(floor_mod(value, bound), slope, 0, bound - 1));
      value = floor_div(value, bound);
      slope = is_linear && slope != 0 ? slope / bound : 0;
    } else if (expr.type == IndexExpr::Type::Ramp && value < 0) {
      most = std::min(most, steps_within(value, slope, INT64_MIN, -1));
      value = slope = 0;
    } else if (expr.type == IndexExpr::Type::Ramp) {
      most = std::min(most, steps_within(value, slope, 0, INT64_MAX));
    } else if (expr.type == IndexExpr::Type::InRange && (value < 0 || value >= bound)) {
      // Every `InRange` here is a part of the one mask.
      most = std::min(most, value < 0 ? steps_within(value, slope, INT64_MIN, -1)
                                      : steps_within(value, slope, bound, INT64_MAX));
      return {most, false, 0, 0};
    } else if (expr.type == IndexExpr::Type::InRange) {
      most = std::min(most, steps_within(value, slope, 0, bound - 1));
    }
    lines.push_back({value, slope});
  }
  return {most, true, lines.back().value, most > 1 ? lines.back().slope : 0};
}

void Addressing::find_runs(IntList point, const Box::Axis& along, AxisMask ignored,
                           Runs& runs) const {
  const int64_t first = point[along.number];
  const int64_t period = periods_[along.number];
  for (int64_t phase = 0; phase < std::min(period, along.extent); ++phase) {
    for (int64_t i = phase; i < along.extent;) {
      point[along.number] = first + i;
      const int64_t left = along.extent - i;
      Run run = run_from(point, along.number, period, period == 1 ? left : ceil_div(left, period),
                         ignored);
      run.start = i;
      if (run.valid) runs.push_back(run);
      i += run.length * period;
    }
  }
}

bool Addressing::is_separable(AxisMask axes) const {
  return std::ranges::all_of(index_axes_,
                             [&](AxisMask own) { return std::popcount(own & axes) <= 1; });
}

void Addressing::gather_separately(const Mover& mover, const std::byte* base, const IntList& origin,
                                   const Box& box, AxisMask axes, std::byte* out) const {
  const auto clear = [&] { std::memset(out, 0, box.count * mover.size()); };
  const Run corner = run_from(origin, 0, 0, 1, axes);
  if (!corner.valid) return clear();
  // Each axis's runs, as a range of one list. A regular axis is a single run.
  Runs runs;
  SmallVector<size_t, 8> firsts;
  for (const Box::Axis& axis : box.axes) {
    firsts.push_back(runs.size());
    if (contains(axes, axis.number)) {
      find_runs(origin, axis, axes ^ axis_bit(axis.number), runs);
    } else {
      runs.push_back({axis.extent, true, corner.offset, strides_[axis.number]});
    }
    if (runs.size() == firsts.back()) return clear();
  }
  const auto is_unbroken = [&](const Box::Axis& axis) {
    return !contains(axes, axis.number) || periods_[axis.number] == 1;
  };
  if (runs.size() == box.axes.size() && std::ranges::all_of(box.axes, is_unbroken)) {
    for (size_t i = 0; i < runs.size(); ++i) {
      clear_slab(mover, box, i, 0, runs[i].start, out);
      clear_slab(mover, box, i, runs[i].start + runs[i].length, box.axes[i].extent, out);
    }
  } else if (is_masked_) {
    clear();
  }
  SmallVector<size_t, 8> chosen = firsts;
  firsts.push_back(runs.size());
  for (size_t carry = 1; carry > 0;) {
    Dimensions piece;
    int64_t at = 0;
    int64_t offset = corner.offset;
    for (size_t i = 0; i < chosen.size(); ++i) {
      const Box::Axis& axis = box.axes[i];
      const Run& run = runs[chosen[i]];
      piece.push_back({run.length,
                       axis.stride * (contains(axes, axis.number) ? periods_[axis.number] : 1),
                       run.slope});
      at += run.start * axis.stride;
      offset = wrapping_add_product(wrapping_add_product(offset, run.offset, 1), corner.offset, -1);
    }
    mover.copy(out + at * mover.size(), base + offset * mover.size(), piece);
    for (carry = chosen.size(); carry > 0 && ++chosen[carry - 1] == firsts[carry]; --carry) {
      chosen[carry - 1] = firsts[carry - 1];
    }
  }
}

template <class Visit>
void Addressing::for_each_run(const IntList& origin, const Box& box, const Box::Axis& along,
                              AxisMask looped, const Visit& visit) const {
  Runs runs;
  for_each_point(origin, box, looped, [&](const IntList& point, int64_t start) {
    runs.clear();
    find_runs(point, along, 0, runs);
    for (const Run& run : runs)
      visit(start + run.start * along.stride, along.stride * periods_[along.number], run);
  });
}

void Addressing::gather(const Mover& mover, const std::byte* base, const IntList& origin,
                        const Box& box, std::byte* out) const {
  const int size = mover.size();
  AxisMask axes = 0;
  for (const Box::Axis& axis : box.axes) axes |= axis_bit(axis.number) & irregular_;
  if (is_separable(axes)) {
    gather_separately(mover, base, origin, box, axes, out);
    return;
  }
  if (is_masked_) std::memset(out, 0, box.count * size);
  // Runs go along the longest irregular axis, and carry the regular axes with them.
  const Box::Axis* along = nullptr;
  for (const Box::Axis& axis : box.axes) {
    if (!contains(irregular_, axis.number)) continue;
    if (along == nullptr || 2 * axis.extent >= along->extent) along = &axis;
  }
  Dimensions piece;
  size_t run_axis = 0;
  for (const Box::Axis& axis : box.axes) {
    if (&axis == along) run_axis = piece.size();
    if (&axis == along || !contains(irregular_, axis.number)) {
      piece.push_back({axis.extent, axis.stride, strides_[axis.number]});
    }
  }
  for_each_run(origin, box, *along, irregular_ & ~axis_bit(along->number),
               [&](int64_t at, int64_t stride, const Run& run) {
                 piece[run_axis] = {run.length, stride, run.slope};
                 mover.copy(out + at * size, base + run.offset * size, piece);
               });
}

void Addressing::enumerate(const IntList& origin, const Box& box, int64_t* out) const {
  if (box.axes.empty()) {
    locate(origin, *out);
    return;
  }
  const Box::Axis& along = *std::ranges::max_element(box.axes, {}, &Box::Axis::extent);
  const auto fill = [&](int64_t at, int64_t stride, const Run& run) {
    for (int64_t i = 0, length = run.length, offset = run.offset, slope = run.slope; i < length;
         ++i)
      out[at + i * stride] = wrapping_add_product(offset, i, slope);
  };
  if (!is_plain_) return for_each_run(origin, box, along, ~axis_bit(along.number), fill);
  for_each_point(origin, box, ~axis_bit(along.number), [&](const IntList& point, int64_t start) {
    Run run = {along.extent, true, 0, strides_[along.number]};
    locate(point, run.offset);
    fill(start, along.stride, run);
  });
}

}  // namespace strida::detail::cpu
