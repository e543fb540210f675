#pragma once

#include "graph/key.hpp"
#include "graph/op_def.hpp"

namespace strida::detail {

/// Lets the library add a bias or a residual to a product of 16-bit floats, where only the rounded
/// sum is of use. The product would else go through memory in float32.
void absorb_epilogues(Values& roots, std::span<const Output> outputs, const DeviceInfo& device);

}  // namespace strida::detail
