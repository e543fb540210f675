#pragma once

#include "backends/cpu/interpreter/thunk.hpp"

namespace strida::detail::cpu {

/// Null unless it is a large stencil that pads or wraps. That has a kernel for its interior, which
/// reads memory where it lies, and one for each side of its border.
std::unique_ptr<DescribedThunk> prepare_bordered(const Kernel& kernel);

}  // namespace strida::detail::cpu
