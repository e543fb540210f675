// Padding and wrapping make a load irregular only near the edges of a grid. Away from them, the
// same kernel has plain strides.
#pragma once

#include <optional>

#include "ir/kernel.hpp"

namespace strida::detail {

/// A box of a kernel's points.
struct Region {
  IntList first;
  Shape extents;
};

/// The kernel on those points alone. Its axes are as they were, even if one is now of length 1.
Kernel restricted(const Kernel& kernel, const Region& region);

/// The box about the middle of an element-wise kernel in which every index is linear, if that has
/// nearly all of its points.
std::optional<Region> interior_of(const Kernel& kernel);

/// Boxes that make up the rest.
std::vector<Region> border_around(const Region& interior, const Shape& extents);

}  // namespace strida::detail
