// What the library needs of a `Layout` beyond its public methods.
#pragma once

#include <optional>

#include <strida/layout.hpp>

#include "core/arithmetic.hpp"

namespace strida::detail {

/// A range of integers with both ends included.
struct Interval {
  int64_t low = 0;
  int64_t high = 0;
  friend auto operator<=>(const Interval&, const Interval&) = default;
};

/// The least and the greatest offset of a layout that is not empty, relative to its own offset.
Interval reach(const Layout& layout);

/// The same elements under a checked shape of the same size, if strides can express that.
std::optional<Layout> reshaped(const Layout& layout, const Shape& shape);

/// Column-major for a layout that is dense in that order alone, else row-major.
Order order_of(const Layout& layout);

}  // namespace strida::detail
