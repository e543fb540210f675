// Reducing long rows with a state, such as a mean and the squares about it, in one read of memory.
// One kernel sweeps chunks that stay on chip, and stores the state of each. Others join those.
#pragma once

#include "ops/reduce/reduced_axes.hpp"

namespace strida::detail {

/// Some of a value, in the dtype that it is computed in, with one of its reduced axes cut in two.
class Chunks {
 public:
  Chunks(Expr elements, AxisMask within, AxisMask across, Shape kept);

  const Expr& elements() const { return elements_; }
  int64_t length() const { return within_.count(); }

  /// Reduces each chunk. The planner computes such values in one kernel only if nothing else that
  /// is stored comes between them, so a formula should mention them all before what follows from
  /// them.
  Expr fold_each(Reducer reducer, const Expr& x) const { return within_.fold(reducer, x); }
  /// Reduces a value of each chunk to one of each row.
  Expr join(Reducer reducer, const Expr& states) const;
  /// A value of each row, in a shape that broadcasts with the chunks'.
  Expr spread(const Expr& rows) const { return reshape(rows, across_.kept_shape()); }

 private:
  Expr elements_;
  ReducedAxes within_;
  ReducedAxes across_;
  Shape kept_;
};

/// The whole chunks of a value, and then any that is left of each row. There are none if its rows
/// fit on chip as they are, or if all of it stays in the cache.
std::vector<Chunks> chunks_of(const Expr& x, const ReducedAxes& axes);

/// Joins what `state(chunks)` gives for each of them.
template <class State>
Expr join_chunks(const std::vector<Chunks>& all, Reducer reducer, const State& state) {
  const Expr whole = all[0].join(reducer, state(all[0]));
  if (all.size() == 1) return whole;
  return primitive(combiner(reducer), whole.dtype(), whole, all[1].join(reducer, state(all[1])));
}

}  // namespace strida::detail
