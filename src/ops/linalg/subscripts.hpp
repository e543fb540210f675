// Reading the subscripts of `einsum`.
#pragma once

#include <bitset>
#include <string>
#include <string_view>
#include <vector>

#include <strida/shape.hpp>

namespace strida::detail {

/// A letter's code; or for an axis of an ellipsis, how many of those come after it.
using Label = unsigned char;
using Labels = std::vector<Label>;
using LabelSet = std::bitset<128>;

struct Subscripts {
  std::vector<Labels> operands;  ///< One label for each axis.
  Labels result;
};

/// For operands of these shapes. Throws a `ShapeError` that says what is wrong.
Subscripts parse_subscripts(std::string_view source, const std::vector<Shape>& shapes);

/// For messages.
std::string name_of_label(Label label);

}  // namespace strida::detail
