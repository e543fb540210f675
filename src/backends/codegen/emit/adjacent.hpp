#pragma once

#include <span>
#include <vector>

#include "ir/kernel.hpp"

namespace strida::detail::codegen {

/// Accesses of one point that together are a vector, in the order of their addresses. It is
/// aligned, unless it has a reduction's narrow elements, which can be shifted into place.
using Adjacent = std::vector<size_t>;

/// The widest such vectors, by position in the list. No access is in two.
std::vector<Adjacent> find_adjacent(const Kernel& kernel, std::span<const Access> accesses);

/// Whether so many elements from there on are always aligned as one vector. Unlike a vector of
/// `Lanes`, it lies along no axis, so every step must be a whole one.
bool starts_a_vector(const Kernel& kernel, const Access& access, int width);

}  // namespace strida::detail::codegen
