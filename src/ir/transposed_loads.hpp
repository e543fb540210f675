#pragma once

#include "ir/analysis.hpp"

namespace strida::detail {

/// How a device's memory forgives a load that is not contiguous.
struct Fetch {
  /// Neighbours up to this many elements apart share their cache lines anyway.
  double free_stride = 4;
  /// A contiguous last axis of fewer bytes does not hide a transpose of the axes above it.
  int line_bytes = 0;
};

/// The axis along which a load is contiguous, if it is transposed: if it would waste most of what
/// it fetches, going along the kernel's last axis. Else `absent`.
int transposed_axis(const Kernel& kernel, const Analysis& analysis, const Access& load,
                    Fetch fetch = {});

}  // namespace strida::detail
