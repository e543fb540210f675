// NumPy's rules for an index that has arrays in it.
#pragma once

#include <span>
#include <vector>

#include "ir/library/ops.hpp"
#include "ops/parts.hpp"

namespace strida::detail {

/// Whether an entry is an array of bools.
bool is_mask(const Subscript& entry);

/// Throws `IndexError` unless the mask fits a shape's axes from this one on.
void check_mask(const Shape& mask, const Shape& shape, size_t first_axis);

/// Such an index as a view, and then arrays of integers for some of the view's axes.
class AdvancedIndex {
 public:
  /// Gives a mask's `nonzero`, which is no value of a graph since it waits.
  using FindIndices = std::vector<Expr> (*)(const Expr& mask, const Expr& x);

  /// Throws `IndexError` for entries that do not fit, and `DTypeError` for an array of floats.
  AdvancedIndex(const Expr& x, std::span<const Subscript> entries, FindIndices find_indices);

  /// The view, in which the indexed axes lie side by side.
  const Expr& view() const { return view_; }
  ScatteredAxes axes() const { return axes_; }
  /// The row-major positions within those axes.
  Expr positions() const;
  Expr elements() const;

 private:
  Expr view_;
  ScatteredAxes axes_ = {.indexer = Indexer::Put};
  std::vector<Expr> arrays_;  ///< One for each of the indexed axes.
};

}  // namespace strida::detail
