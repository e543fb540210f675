#include "ir/unroll.hpp"

#include <algorithm>
#include <span>

#include "ir/rebuilder.hpp"
#include "ir/simplify.hpp"

namespace strida::detail {
namespace {

using Copies = std::vector<Rebuilder::Copy>;

Copies copies_apart(Rebuilder& builder, size_t axis, int64_t length) {
  const int64_t extent = builder.result().extents[axis];
  Copies copies;
  for (int64_t first = 0; first < length; first += extent) {
    copies.push_back(builder.start_copy([&](AffineExpr& sum) {
      sum.constant =
          wrapping_add_product(sum.constant, std::min(first, length - extent), sum.axes[axis]);
    }));
  }
  return copies;
}

Copies adjacent_copies(Rebuilder& builder, size_t axis, int64_t length, int64_t count) {
  int overhang = absent;  // How far the last points must move back to fit.
  if (length % count != 0) {
    IndexExpr ramp = {.type = IndexExpr::Type::Ramp,
                      .sum = {count - length, filled(builder.result().rank(), 0), {}},
                      .range = {count - length, count}};
    ramp.sum.axes[axis] = count;
    overhang = builder.intern(ramp);
  }
  Copies copies;
  for (int64_t shift = 0; shift < count; ++shift) {
    copies.push_back(builder.start_copy([&](AffineExpr& sum) {
      int64_t& stride = sum.axes[axis];
      sum.constant = wrapping_add_product(sum.constant, shift, stride);
      if (overhang != absent && stride != 0) sum.terms.push_back({overhang, -stride});
      stride = wrapping_product(stride, count);
    }));
  }
  return copies;
}

/// One reduction, of the copies' terms combined; or just those, if they are all that it has.
void add_joined(Rebuilder& builder, Copies& copies, Instruction reduction) {
  int all = absent;
  for (const Rebuilder::Copy& copy : copies) {
    const int term = copy.values[reduction.operands[0]];
    all = all == absent ? term
                        : builder.intern({.type = Instruction::Type::Apply,
                                          .dtype = reduction.dtype,
                                          .op = combiner(reduction.reducer),
                                          .operands = {all, term, absent}});
  }
  reduction.operands[0] = all;
  if (builder.result().row_length() > 1) all = builder.intern(reduction);
  for (Rebuilder::Copy& copy : copies) copy.values.push_back(all);
}

}  // namespace

Kernel unrolled(const Kernel& kernel, size_t axis, int64_t count, Spacing spacing) {
  const int64_t length = kernel.extents[axis];
  Shape extents = kernel.extents;
  extents[axis] = ceil_div(length, count);
  Rebuilder builder(kernel, extents);
  Copies copies = spacing == Spacing::Apart ? copies_apart(builder, axis, length)
                                            : adjacent_copies(builder, axis, length, count);
  const bool is_reduced = axis >= kernel.outer_rank;
  for (const Instruction& step : kernel.instructions) {
    if (step.has_reducer() && is_reduced) {
      add_joined(builder, copies, step);
    } else {
      for (Rebuilder::Copy& copy : copies) builder.add(copy, step);
    }
  }
  for (const Rebuilder::Copy& copy : std::span(copies).first(is_reduced ? 1 : copies.size()))
    builder.add_stores(copy);
  Kernel result = builder.finish();
  spacing == Spacing::Apart ? arrange_axes(result) : merge_axes(result);
  return result;
}

}  // namespace strida::detail
