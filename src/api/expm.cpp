// The matrix exponential, by Higham's scaling and squaring (SIAM J. Matrix Anal. Appl. 26, 2005).
#include <strida/creation.hpp>
#include <strida/gradients.hpp>
#include <strida/loops.hpp>

#include "ops/linalg/matrices.hpp"
#include "program/tracer.hpp"

namespace strida {

using namespace detail;

namespace {

/// Padé's approximant of an odd degree.
Expr pade_exponential(const Expr& a, int degree) {
  const Expr squared = matmul(a, a);
  Expr power = identities(a, a.shape().back());
  Expr even = power;
  Expr odd = power * 0.5;
  double factor = 0.5;
  for (int j = 2; j <= degree; ++j) {
    factor *= static_cast<double>(degree - j + 1) / (j * (2 * degree - j + 1));
    if (j % 2 == 0) power = j == 2 ? squared : matmul(power, squared);
    Expr& sum = j % 2 == 0 ? even : odd;
    sum = sum + power * factor;
  }
  odd = matmul(a, odd);
  return linalg::solve(even - odd, even + odd);
}

}  // namespace

Expr linalg::expm(const Expr& a) {
  const Tensor matrices = asarray(as_square_matrices("expm", a));
  if (a.size() == 0) return matrices;
  // Up to these norms, the approximant is as good as its dtype.
  const bool is_wide = is_double(matrices.dtype());
  const double largest_norm = is_wide ? 5.371920351148152 : 3.925724783138660;
  const Expr norm = matrix_norm(matrices, MatrixNorm::One, keepdims);
  // Reverse mode needs to know how often the loop runs.
  constexpr int most_in_a_transform = 24;
  const bool is_fixed = active_tracer() != nullptr && active_tracer()->is_recording();
  const Expr fits =
      is_fixed ? norm <= std::ldexp(largest_norm, most_in_a_transform) : isfinite(norm);
  const Tensor halvings = stop_gradient(where(fits, clip(ceil(log2(norm / largest_norm)), 0), 0));
  const Tensor start =
      pade_exponential(where(fits, matrices * pow(0.5, halvings), NAN), is_wide ? 13 : 7);
  return fori_loop(
      0, is_fixed ? Expr(most_in_a_transform) : astype(max(halvings), DType::Int64),
      [&](const Expr& done, const Tensor& x) {
        return where(astype(done, halvings.dtype()) < halvings, matmul(x, x), x);
      },
      start);
}

}  // namespace strida
