// What the CPU's two orders for a stencil's steps share.
#pragma once

#include <vector>

#include "ir/kernel_loop.hpp"

namespace strida::detail::cpu {

/// What one core can keep: half of a recent second-level cache.
inline constexpr double kept_bytes = 640 << 10;

inline constexpr int64_t most_steps_in_a_round = 256;

/// How far each step of some iterations must stay behind the first, along an axis; and then the
/// furthest that any reads beyond that.
std::vector<int64_t> lags_of(const ByTile& order, size_t axis, int64_t iterations);

}  // namespace strida::detail::cpu
