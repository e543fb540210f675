#pragma once

#include "backends/cpu/schedule/bytecode.hpp"

namespace strida::detail::cpu {

/// Gives each step, staged load and accumulator its place in the scratch memory. A register is
/// reused as soon as its value is dead, so that long bytecode stays in the first-level cache.
void allocate_registers(Bytecode& code);

}  // namespace strida::detail::cpu
