#pragma once

#include <span>
#include <string>

#include "graph/node.hpp"

namespace strida::detail {

/// A graph with a line for each node, in the order of `post_order`.
std::string print(std::span<const Node* const> roots);

}  // namespace strida::detail
