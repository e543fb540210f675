#include <strida/reduction.hpp>

#include "ops/convert.hpp"

namespace strida {

using namespace detail;

namespace functions {

Expr isclose(const Expr& x, const Expr& y, double rtol, double atol, bool equal_nan) {
  broadcast("isclose", x.shape(), y.shape());
  const NodeRef operands[] = {Expr(x).take_node(), Expr(y).take_node()};
  const DType dtype = common_dtype("isclose", operands, true);
  // The operands are compared as any are, but the tolerance is not rounded.
  const auto compared = [&](const Expr& own) {
    return promote("isclose", own.node().is_number() ? cast("isclose", own, dtype) : rounded(own),
                   compute_type(dtype));
  };
  const Expr a = compared(x);
  const Expr b = compared(y);
  const Expr close = ((abs(a - b) <= atol + rtol * abs(b)) & isfinite(b)) | (a == b);
  return equal_nan ? close | (isnan(a) & isnan(b)) : close;
}

}  // namespace functions
}  // namespace strida
