#pragma once

#include "ir/analysis.hpp"

namespace strida::detail::codegen {

/// What the choice of `RowGroups` needs to know of a kernel.
struct RowNeeds {
  RowNeeds(const Kernel& kernel, const Analysis& analysis);

  bool scans;
  bool revisits;              ///< It sweeps a row more than once.
  bool each_element;          ///< It stores at every point.
  int point_bytes = 0;        ///< Loaded at one point, by loads that differ from row to row.
  int shared_loads = 0;       ///< How many others there are.
  int accumulator_bytes = 0;  ///< Of the largest.
  int work = 0;
  /// It is a scan that needs its loads only for its terms, and has no position or mask.
  bool only_scans_loads = false;
  /// It looks for the positions of extremes, among values that come from shared loads alone.
  bool searches_pairs = false;
};

}  // namespace strida::detail::codegen
