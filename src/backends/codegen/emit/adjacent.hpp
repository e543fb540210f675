#pragma once

#include <span>
#include <vector>

#include "ir/kernel.hpp"

namespace strida::detail::codegen {

/// Accesses of one point that together are an aligned vector, in the order of their addresses.
using Adjacent = std::vector<size_t>;

/// The widest such vectors, by position in the list. No access is in two.
std::vector<Adjacent> find_adjacent(const Kernel& kernel, std::span<const Access> accesses);

}  // namespace strida::detail::codegen
