// The derivatives of the special functions.
#include <algorithm>
#include <string_view>

#include <strida/special.hpp>

#include "ops/derivatives/tangents.hpp"
#include "ops/special/formula.hpp"

namespace strida::detail::formula {
namespace {

namespace fn = functions;
using namespace special;

/// A function's operands and result, and which operand it is differentiated by.
struct Site {
  const Expr& a;  ///< The first operand.
  const Expr& x;  ///< The last.
  const Expr& r;
  Inputs all;
  size_t by;
  int64_t order;

  bool by_last() const { return by + 1 == all.size(); }
};

/// Nothing where there is no closed form. The function's own formula is then differentiated.
using Slope = std::optional<Expr> (*)(const Site& at);

constexpr double root_two_pi = std::numbers::sqrt2 / std::numbers::inv_sqrtpi;

/// `f / x` for a Bessel function of order 1.
Expr over_x(const Expr& f, const Expr& x) { return where(x == 0, 0.5, f / where(x == 0, 1, x)); }

Expr gamma_density(const Site& at) {
  return fn::exp(xlogy(at.a - 1, at.x) - at.x - fn::lgamma(at.a));
}

#define STRIDA_SLOPE(name, ...)                                                \
  {                                                                            \
#name, [](const Site& at) -> std::optional < Expr> { return __VA_ARGS__; } \
  }
#define STRIDA_BY_LAST(name, ...) \
  STRIDA_SLOPE(name, at.by_last() ? Tangent(__VA_ARGS__) : std::nullopt)
constexpr std::pair<std::string_view, Slope> slopes[] = {
    STRIDA_SLOPE(gamma, at.r* digamma(at.x)),
    STRIDA_SLOPE(digamma, polygamma(1, at.x)),
    STRIDA_SLOPE(polygamma, polygamma(at.order + 1, at.x)),
    STRIDA_SLOPE(betaln, digamma(at.all[at.by]) - digamma(at.a + at.x)),
    STRIDA_SLOPE(zeta, at.by == 1 ? Tangent(-at.a * zeta(at.a + 1, at.x)) : std::nullopt),
    STRIDA_BY_LAST(gammainc, gamma_density(at)),
    STRIDA_BY_LAST(gammaincc, -gamma_density(at)),
    STRIDA_BY_LAST(betainc, fn::exp(xlogy(at.a - 1, at.x) + xlogy(at.all[1] - 1, 1 - at.x) -
                                    betaln(at.a, at.all[1]))),
    STRIDA_SLOPE(erfinv, fn::exp(square(at.r)) * (0.5 / std::numbers::inv_sqrtpi)),
    STRIDA_SLOPE(erfcx, (at.x * at.r - std::numbers::inv_sqrtpi) * 2),
    STRIDA_SLOPE(ndtr, fn::exp(square(at.x) * -0.5) / root_two_pi),
    STRIDA_SLOPE(log_ndtr, (2 / root_two_pi) / erfcx(at.x / -std::numbers::sqrt2)),
    STRIDA_SLOPE(ndtri, fn::exp(square(at.r) * 0.5) * root_two_pi),
    STRIDA_SLOPE(logit, reciprocal(at.x*(1 - at.x))),
    STRIDA_SLOPE(xlogy, at.by_last() ? scaled(at.a, reciprocal(at.x))
                                     : where((at.a == 0) & (at.x <= 0), 0, fn::log(at.x))),
    STRIDA_SLOPE(j0, -special::j1(at.x)),
    STRIDA_SLOPE(j1, special::j0(at.x) - over_x(at.r, at.x)),
    STRIDA_SLOPE(y0, -special::y1(at.x)),
    STRIDA_SLOPE(y1, special::y0(at.x) - at.r / at.x),
    STRIDA_SLOPE(i0, i1(at.x)),
    STRIDA_SLOPE(i1, i0(at.x) - over_x(at.r, at.x)),
    STRIDA_SLOPE(i0e, i1e(at.x) - sign(at.x) * at.r),
    STRIDA_SLOPE(i1e, i0e(at.x) - sign(at.x) * at.r - over_x(at.r, at.x)),
    STRIDA_SLOPE(k0, -k1(at.x)),
    STRIDA_SLOPE(k1, -k0(at.x) - at.r / at.x)};
#undef STRIDA_BY_LAST
#undef STRIDA_SLOPE

}  // namespace

Tangents formula_jvp(const Node& node, const Point& at) {
  const auto* row =
      std::ranges::find(slopes, node.def->name, &std::pair<std::string_view, Slope>::first);
  if (row == std::end(slopes)) refuse_derivative(node.def->name);
  Tangent total;
  Tangents rest(at.tangents.begin(), at.tangents.end());
  for (size_t i = 0; i < rest.size(); ++i) {
    if (!rest[i]) continue;
    const std::optional<Expr> slope = row->second(
        {at.inputs.front(), at.inputs.back(), at.results[0], at.inputs, i, node.parameters[0]});
    if (slope) add_to(total, scaled(*std::exchange(rest[i], std::nullopt), *slope));
  }
  if (std::ranges::any_of(rest, &Tangent::has_value)) {
    // There is no closed form, and only zeta's own sum is short enough to differentiate.
    if (row->first != "zeta") refuse_derivative(node.def->name, " by its parameters");
    add_to(total, jvp_of_meaning(node, {at.inputs, at.results, rest})[0]);
  }
  return {total};
}

}  // namespace strida::detail::formula
