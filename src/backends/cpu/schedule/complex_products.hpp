#pragma once

#include "ir/kernel.hpp"

namespace strida::detail::cpu {

/// Makes one instruction of each product of two complex values that the kernel has whole. Taking
/// them apart and joining the result would be five passes over a block.
void join_complex_products(Kernel& kernel);

}  // namespace strida::detail::cpu
