#pragma once

#include <strida/expr.hpp>

namespace strida::detail {

/// For each number below `length`, the sum of the weights whose bin it is. The bins are 1-D and not
/// empty. The weights have their shape or are 0-d, and have the dtype of their sum.
Expr sum_in_bins(const Expr& bins, const Expr& weights, std::int64_t length);

}  // namespace strida::detail
