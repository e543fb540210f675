// Forward mode and batching: each plays a tape once, with more to each assignment.
#pragma once

#include "transforms/tape.hpp"

namespace strida::detail::transforms {

using Tensors = std::vector<Tensor>;

/// Gives the tape's results, and then the tangent of each.
Tensors play_with_tangents(const Tape& tape, const Tensors& arguments, const Tensors& tangents);

/// Gives the tape's results for each slice along the arguments' first axis.
Tensors play_batched(const Tape& tape, const Tensors& arguments);

}  // namespace strida::detail::transforms
