// What a mask selects from a value, kept in the value's own shape, so that nothing needs to be
// counted.
#pragma once

#include <string_view>

#include <strida/expr.hpp>

namespace strida::detail {

/// The mask with axes of length 1 after its own, so that it broadcasts to a shape that it may
/// index. Throws `IndexError` if it may not.
Expr spread_mask(const Expr& mask, const Shape& shape);

/// `sum`, `prod`, `mean`, `var`, `std`, `max`, `min`, `all`, `any` or `count_nonzero` of `x(mask)`:
/// over all of that, or along its first axis. Where nothing is selected, `max` and `min` give the
/// ends of the dtype's range. Throws `TraceError` for another reduction.
Expr reduce_selected(std::string_view reduction, const Expr& x, const Expr& mask, bool over_all,
                     double correction);

/// Whether two graphs do the same to the same elements, as those were at the same time.
bool are_the_same_value(const Expr& a, const Expr& b);

}  // namespace strida::detail
