// What back ends and the planner need to know about a kernel.
#pragma once

#include <span>
#include <vector>

#include "ir/kernel.hpp"

namespace strida::detail {

/// Which axes each index expression and instruction varies along, and how fast.
class Analysis {
 public:
  explicit Analysis(const Kernel& kernel);

  /// The axes that an index expression depends on; none for `absent`.
  AxisMask index_axes(int expr) const { return expr == absent ? 0 : index_axes_[expr]; }
  AxisMask access_axes(const Access& access) const {
    return index_axes(access.offset) | index_axes(access.mask);
  }
  AxisMask value_axes(int instruction) const { return value_axes_[instruction]; }
  /// Whether a value is the same all along a row.
  bool is_per_row(int instruction) const { return (value_axes_[instruction] & reduced_) == 0; }

  /// Whether a store happens once for each row of a kernel that has reduced axes.
  bool is_per_row(const Store& store) const {
    return reduced_ != 0 && (access_axes(store.access) & reduced_) == 0;
  }

  /// The axes along which an access is not evenly strided, or its mask changes.
  AxisMask irregular_axes(const Access& access) const;
  /// The typical distance between neighbours along an axis, in elements. It is exact for a regular
  /// axis, and guides the choice of a schedule for the others.
  double stride(const Access& access, size_t axis) const;
  /// The axis among `candidates` with the shortest stride other than 0, or `absent`.
  int fastest_axis(const Access& access, AxisMask candidates = ~AxisMask{0}) const;
  /// About how many different bytes an access touches.
  double bytes(const Access& access) const;

  /// Every load, then every store.
  const std::vector<Access>& accesses() const { return accesses_; }
  std::span<const Access> loads() const {
    return std::span(accesses_).first(accesses_.size() - kernel_.stores.size());
  }
  /// The one that touches the most bytes.
  const Access& largest_access() const;
  /// Whether every index expression fits in a signed 32-bit integer, with room for a block's
  /// overhang.
  bool fits_32_bits() const;
  /// Whether neighbouring elements lie along a reduced axis rather than along an outer one.
  bool rows_are_dense() const;

 private:
  const Kernel& kernel_;
  AxisMask reduced_;
  std::vector<AxisMask> index_axes_;
  std::vector<AxisMask> value_axes_;
  std::vector<double> slopes_;  ///< For each index expression, one for each axis.
  std::vector<Access> accesses_;
};

/// One sweep along each row, after the per-row work that has become possible.
struct Stage {
  /// Per-row instructions to evaluate first.
  std::vector<int> row_values;
  /// The sweep's per-element instructions. One that an earlier sweep also needs is listed again.
  std::vector<int> element_values;
  /// The `Reduce` instructions that the sweep accumulates.
  std::vector<int> reductions;
};

/// Orders a kernel's instructions into sweeps. The last stage has no reductions and does the
/// stores: in its sweep, but for those that are per row.
std::vector<Stage> stages_of(const Kernel& kernel, const Analysis& analysis);

/// Whether each point has a store of its own, rather than only each row.
bool stores_each_element(const Kernel& kernel, const Analysis& analysis);

/// Whether a kernel with reduced axes sweeps each row more than once.
bool revisits_rows(const Kernel& kernel, const Analysis& analysis);

/// What a kernel reads of index tensors. An access's `offset` is its `Lookup` index expression.
std::vector<Access> lookups_of(const Kernel& kernel);

/// The most that a generated kernel's parameters could take.
size_t argument_bytes(const Kernel& kernel);

/// The kernel's `Scan` instruction, of which there is at most one, or `absent`.
int scan_of(const Kernel& kernel);

/// Whether its reductions only fold their rows once, in any order.
bool only_folds(const Kernel& kernel, const Analysis& analysis);

}  // namespace strida::detail
