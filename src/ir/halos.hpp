// Loads that are one another shifted along an axis, as a stencil's are. If that is a block's
// outermost axis, one register with a few more rows serves them all.
#pragma once

#include <map>
#include <vector>

#include "ir/kernel.hpp"

namespace strida::detail {

struct Halo {
  /// At a point `shift` further along the axis, this gives what each load does.
  Access access;
  std::map<int, int64_t> shifts;  ///< By instruction. The least is 0.
  int64_t rows = 0;               ///< The greatest.
};

/// The groups of two or more such loads, apart from some. Their masks are added to the kernel.
std::vector<Halo> find_halos(Kernel& kernel, size_t axis, const std::vector<int>& apart = {});

}  // namespace strida::detail
