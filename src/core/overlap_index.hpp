// Finding which of many views overlap another, without trying each.
#pragma once

#include <vector>

#include "core/overlap.hpp"

namespace strida::detail {

/// Rows of a tensor are told apart by their ranges of addresses. Columns have the same range, but
/// differ modulo the distance between rows. The index sorts by whichever separates its views best.
class OverlapIndex {
 public:
  /// None may be empty, and their layouts must outlive the index.
  explicit OverlapIndex(std::vector<Footprint> footprints);

  /// The positions, in rising order, of those that `may_overlap` a footprint.
  std::vector<size_t> overlapping(const Footprint& footprint) const;

 private:
  struct Item {
    Interval range;  ///< Of addresses, modulo the period if there is one.
    size_t position;
    /// The items are a binary search tree with its root in the middle. This is the highest end
    /// under this one.
    int64_t highest = 0;
  };

  std::vector<Item> sorted_by(int64_t period) const;
  int64_t link(size_t first, size_t last);
  void collect(size_t first, size_t last, Interval range, std::vector<size_t>& found) const;

  std::vector<Footprint> footprints_;
  int64_t period_ = 0;
  std::vector<Item> items_;
};

}  // namespace strida::detail
