#include <cmath>
#include <complex>
#include <ostream>

#include <strida/creation.hpp>
#include <strida/inspect.hpp>
#include <strida/reduction.hpp>

#include "core/text.hpp"
#include "ops/convert.hpp"

namespace strida {

using namespace detail;

namespace {

/// In float64. That of two integers is rounded only once.
Expr distance_between(const Tensor& x, const Tensor& y) {
  if (!is_inexact(x.dtype()) && !is_inexact(y.dtype())) {
    const auto bits = [](const Expr& own) { return astype(own, DType::UInt64); };
    const Expr wrapped = where(x < y, bits(y) - bits(x), bits(x) - bits(y));
    return where((x < 0) == (y < 0), astype(wrapped, DType::Float64),
                 abs(astype(x, DType::Float64) - astype(y, DType::Float64)));
  }
  const Expr apart = abs(astype(x, double_type(x.dtype())) - astype(y, double_type(y.dtype())));
  return where((x == y) | (isnan(x) & isnan(y)), 0, where(isnan(apart), INFINITY, apart));
}

Scalar element_of(const Tensor& x, const IntList& indices) {
  if (is_complex(x.dtype())) return x.at<std::complex<double>>(indices);
  if (is_floating(x.dtype())) return x.at<double>(indices);
  return is_signed(x.dtype()) ? Scalar(x.at<int64_t>(indices)) : x.at<uint64_t>(indices);
}

}  // namespace

bool functions::allclose(const Expr& x, const Expr& y, double rtol, double atol, bool equal_nan) {
  return all(isclose(x, y, rtol, atol, equal_nan)).item<bool>();
}

Comparison functions::compare(const Expr& actual, const Expr& expected, double rtol, double atol) {
  check_numeric("compare", std::max(actual.dtype(), expected.dtype()));
  if (actual.shape() != expected.shape())
    fail<ShapeError>("compare", "shapes ", actual.shape(), " and ", expected.shape(), " differ");
  Comparison found = {.size = actual.size()};
  if (found.size == 0) return found;
  const Tensor x = asarray(actual, Device());
  const Tensor y = asarray(expected, Device());
  const Expr distance = distance_between(x, y);
  const bool are_whole = !is_inexact(x.dtype()) && !is_inexact(y.dtype());
  const Expr differs = are_whole ? distance > atol : !isclose(x, y, rtol, atol, true);
  found.differing = count_nonzero(differs).item<int64_t>();
  const Expr ranked = found.differing > 0 ? where(differs, distance, -1) : distance;
  found.where = Layout(x.shape()).indices_of(argmax(ranked).item<int64_t>());
  found.worst = distance.at<double>(found.where);
  found.actual = element_of(x, found.where);
  found.expected = element_of(y, found.where);
  return found;
}

std::ostream& operator<<(std::ostream& out, const Comparison& found) {
  out << text(found.differing, " of ", found.size, " elements differ");
  if (found.worst == 0) return out;
  return out << text("; the worst is at ", found.where, ": ", to_string(found.actual), " for ",
                     to_string(found.expected), ", off by ", format_number(found.worst));
}

}  // namespace strida
