#pragma once

#include <span>

#include "graph/node.hpp"

namespace strida::detail {

/// Throws an `Error` that names the first node that the planner could not take, and prints the
/// graph.
void verify(std::span<const Node* const> roots);

}  // namespace strida::detail
