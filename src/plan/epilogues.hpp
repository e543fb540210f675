#pragma once

#include "graph/key.hpp"
#include "graph/op_def.hpp"

namespace strida::detail {

/// Joins a matrix product and the element-wise work after it, such as a scale, a bias, an
/// activation and a residual, into one call, where the device gains from that and only the last
/// value is of use.
void absorb_epilogues(Values& roots, std::span<const Output> outputs, const DeviceInfo& device);

}  // namespace strida::detail
