// Choosing which two operands of a contraction to multiply next.
#pragma once

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "ops/linalg/subscripts.hpp"

namespace strida::detail {

using LabelLengths = std::array<std::int64_t, LabelSet().size()>;

/// The pairs to contract, in order. Each result takes the place of its first operand. Up to ten
/// operands, no order has fewer multiplications; more are first brought down to ten greedily.
std::vector<std::pair<size_t, size_t>> contraction_order(std::vector<LabelSet> operands,
                                                         const LabelSet& result,
                                                         const LabelLengths& lengths);

}  // namespace strida::detail
