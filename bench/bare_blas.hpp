#pragma once

#include <functional>

#include "trial.hpp"

namespace bench {

/// One call of OpenBLAS or cuBLAS that does a trial's product of two row-major float32 matrices.
/// Null for a stack of them, and where there is no such library.
std::function<void()> bare_blas(const Trial& trial);

}  // namespace bench
