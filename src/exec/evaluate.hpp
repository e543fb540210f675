#pragma once

#include <span>

#include "plan/plan.hpp"

namespace strida::detail {

/// Queues the kernels that write the outputs, which are on this device and not empty. Plans are
/// cached, so a repeated call costs one walk over the graph and a look-up. In a trace it only
/// records them.
void evaluate(Backend& backend, std::span<const Output> outputs);

}  // namespace strida::detail
