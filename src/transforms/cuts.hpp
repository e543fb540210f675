#pragma once

#include "transforms/tape.hpp"

namespace strida::detail::transforms {

/// Gives each costly value in the assignments to some buffers an entry and a buffer of its own, so
/// that a backward pass can read it. Whatever is left in between is cheap to compute again.
void cut_at_costly_values(Tape& tape, const BufferSet& buffers);

bool is_scatter(const Node& value);

}  // namespace strida::detail::transforms
