#pragma once

#include "graph/key.hpp"
#include "graph/op_def.hpp"

namespace strida::detail {

/// Joins a matrix product and the few steps after it, such as a scale, a bias, a residual or a
/// ReLU, into one call, where the device has that and only the last step's value is of use.
void absorb_epilogues(Values& roots, std::span<const Output> outputs, const DeviceInfo& device);

}  // namespace strida::detail
