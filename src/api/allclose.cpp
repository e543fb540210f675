#include <strida/reduction.hpp>

namespace strida {

bool functions::allclose(const Expr& x, const Expr& y, double rtol, double atol, bool equal_nan) {
  return all(isclose(x, y, rtol, atol, equal_nan)).item<bool>();
}

}  // namespace strida
