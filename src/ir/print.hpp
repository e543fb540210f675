#pragma once

#include <string>

#include "ir/kernel.hpp"

namespace strida::detail {

/// A kernel with a line for each buffer `b`, index expression `f`, value `v` and store. Its axes
/// are `a`.
std::string print(const Kernel& kernel);

}  // namespace strida::detail
