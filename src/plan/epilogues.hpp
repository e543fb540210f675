#pragma once

#include "plan/lower.hpp"

namespace strida::detail {

/// A graph's roots, with each matrix product and the element-wise work after it as one call, where
/// the device gains from that and only the last value is of use. Nothing if there is no such call.
Values with_epilogues(const LoweredGraph& graph, std::span<const Output> outputs,
                      const DeviceInfo& device);

}  // namespace strida::detail
