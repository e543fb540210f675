// Unroll and jam: one point of the new kernel does the work of several, and does only once what
// they have in common.
#pragma once

#include "ir/kernel.hpp"

namespace strida::detail {

/// Whether the points that become one are neighbours, or lie one in each equal part of their axis.
enum class Spacing : bool { Apart, Adjacent };

/// Where the copies do not divide an outer axis, some points are done twice, so the kernel must not
/// work in place. They must divide a reduced one. Masks that become constant are folded away. With
/// `Spacing::Adjacent` the axes keep their order.
Kernel unrolled(const Kernel& kernel, size_t axis, int64_t count, Spacing spacing = Spacing::Apart);

}  // namespace strida::detail
