// The cotangents of a tape's buffers, while a backward pass runs.
#pragma once

#include "ops/derivatives/transpose.hpp"
#include "transforms/player.hpp"

namespace strida::detail::transforms {

/// Each has its buffer's layout, so any view of the one is a view of the other. One that is zero
/// all over has no memory written, and the first sum into it is a plain store.
class Adjoints {
 public:
  explicit Adjoints(const Tape& tape) : tape_(tape), frame_(tape) {}

  bool is_zero(const View& taped) const { return !nonzero_.contains(tape_.buffer_of(taped)); }
  Expr value_of(const View& taped);
  /// A view of memory that has the values, even if they are zero.
  ViewRef stored(const View& taped);
  /// The same for all of a buffer, and for good: so a loop sees the same at each iteration.
  void store(int buffer);

  /// Undoes an assignment. Its targets' cotangents become zero, and each term is added to that of
  /// its own view. The terms may read the targets' cotangents, and no others.
  void pass_back(const Views& targets, std::vector<Write> terms,
                 std::vector<Transposed::Sparse> spills);

 private:
  Write sum_with(const Write& term);
  void add_spill(const Transposed::Sparse& sparse);
  /// The write that it needs, if any.
  std::optional<Write> clear(const View& target);
  bool can_replace(const Views& targets, const std::vector<Write>& terms) const;
  void replace(const Views& targets, const std::vector<Write>& terms, std::vector<Write> writes);

  const Tape& tape_;
  Frame frame_;
  BufferSet nonzero_;
};

}  // namespace strida::detail::transforms
