// A matrix of integers, perhaps packed and scaled, that weighs a wider vector.
#pragma once

#include "ir/jam.hpp"

namespace strida::detail {

/// If the last axis of a sum runs over the few fields that each element of such a matrix packs, as
/// by a broadcast against their shifts: a kernel whose every point does all of them.
std::optional<Kernel> jam_fields(const Kernel& kernel);

/// If the kernel is that: one whose every point does a few rows, which share the vector's loads.
/// On a GPU it also does two words of each, and scales their sum and not each weight.
std::optional<Kernel> jam_weights(const Kernel& kernel, JamFor device);

}  // namespace strida::detail
