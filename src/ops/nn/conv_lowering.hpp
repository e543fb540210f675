// The op behind `conv` and `conv_transpose`. Its input is (batch, group, channel, lengths...), its
// filters are (group, output, channel, taps...) and its result is (batch, group, output,
// positions...).
#pragma once

#include <vector>

#include "graph/op_def.hpp"
#include "ir/library/layers.hpp"

namespace strida::detail {

using Walks = std::vector<Walk>;

struct ConvAttributes {
  ThreeWalks walks;
  ConvRole role;
  int precision;
};

ValueTypes infer_conv(Inputs inputs, const Attributes& attributes);
Values decompose_conv(const Node& node, Inputs inputs);
Values lower_conv(const Node& node, Inputs inputs, const DeviceInfo& device);

}  // namespace strida::detail
