// Finding memory for a library call's operands and its result, with no copy where strides will do.
#pragma once

#include <optional>

#include "plan/fusion/fusion.hpp"

namespace strida::detail {

/// For each vertex that is a leaf, the outputs whose targets may overlap it.
using Overwriters = std::vector<std::vector<size_t>>;

/// The step that writes a destination, if its vertex is a library call's result or a rearrangement
/// of one, and the library call can write there itself. It always can into its own temporary. An
/// operand that it cannot read where it lies comes from a temporary that has the vertex's number.
std::optional<Step> plan_call(const Dag& dag, Destination to, const Overwriters& overwriters);

}  // namespace strida::detail
