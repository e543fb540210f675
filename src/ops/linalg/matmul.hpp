#pragma once

#include <strida/contraction.hpp>

#include "ops/parts.hpp"

namespace strida::detail {

/// The sum over some axes in the value's own dtype. For bools, whether any is true.
Expr total(const Expr& x, const AxisSet& axes);

}  // namespace strida::detail
