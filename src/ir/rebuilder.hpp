// Builds a kernel from copies of another, each moved to points of its own. What the copies have in
// common is there once, and what no longer varies over the new box is folded away.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "ir/kernel.hpp"

namespace strida::detail {

/// The least and the greatest value of a sum with no terms, over a box of points.
std::pair<Int128, Int128> bounds_of(const AffineExpr& sum, const Shape& extents);

class Rebuilder {
 public:
  /// The new numbers of the source's index expressions and instructions.
  struct Copy {
    std::vector<int> indices;
    std::vector<int> values;
  };

  Rebuilder(const Kernel& source, const Shape& extents);

  /// Adds all the index expressions. `move` rewrites each sum for the new coordinates.
  Copy start_copy(const std::function<void(AffineExpr&)>& move);
  /// Adds the copy's next instruction.
  void add(Copy& copy, Instruction step);
  void add_stores(const Copy& copy);

  int intern(const Instruction& step);
  int intern(const IndexExpr& expr);

  const Kernel& result() const { return result_; }
  Kernel finish();

 private:
  /// A mask that holds nowhere. One that holds everywhere is `absent`.
  static constexpr int nowhere = -2;

  int add_mask(const IndexExpr& mask);
  std::optional<AffineExpr> linear_form(const IndexExpr& expr) const;
  int add_folded(const Instruction& step);

  const Kernel& source_;
  bool folds_masks_;
  Kernel result_;
  std::map<std::vector<int64_t>, int> indices_;
  std::map<Instruction, int> values_;
};

}  // namespace strida::detail
