#pragma once

#include "backends/cpu/interpreter/thunk.hpp"

namespace strida::detail::cpu {

/// As `thunk_for`, but a large stencil that pads or wraps has a kernel for its interior, which
/// reads memory where it lies, and one for each side of its border.
std::unique_ptr<CpuThunk> thunk_for_grid(const Kernel& kernel);

}  // namespace strida::detail::cpu
