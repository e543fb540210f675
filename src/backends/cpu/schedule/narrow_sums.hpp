#pragma once

#include "ir/kernel.hpp"

namespace strida::detail::cpu {

/// Lets a 64-bit sum of bools or of 8- or 16-bit integers take them as they are. Its operand is
/// then narrower than its result, and its loop adds many at twice their size before it widens
/// those.
void narrow_sums(Kernel& kernel);

}  // namespace strida::detail::cpu
