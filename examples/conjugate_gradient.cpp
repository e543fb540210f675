// Solves Poisson's equation on a square by conjugate gradients. The whole solve is one compiled
// call, so on CUDA it runs to its tolerance with no wait on the host.
//
//   conjugate_gradient [SIDE]
#include <chrono>
#include <iostream>
#include <tuple>

#include "arguments.hpp"
#include "example.hpp"

namespace {

using st::Expr;
using st::Tensor;

/// Minus the five-point Laplacian, with zeros beyond the edges.
Expr apply_operator(const Tensor& u) {
  const Expr wide = st::pad(u, {{1, 1}});
  const st::Index inner = st::range(1, -1), before = st::range(0, -2),
                  after = st::range(2, st::none);
  return 4 * u - wide(before, inner) - wide(after, inner) - wide(inner, before) -
         wide(inner, after);
}

/// Improves `x` in place until the residual is below `tolerance` times `b`, and gives the number of
/// iterations.
Tensor solve(const Tensor& x, const Tensor& b, st::Scalar tolerance) {
  const Tensor residual = b - apply_operator(x);
  const Tensor direction = residual.copy();
  const Tensor enough = tolerance * tolerance * st::sum(b * b);

  using State = std::tuple<Tensor, Tensor>;  // The residual's squared norm, and the count.
  const auto goes_on = [&](const State& state) {
    return (get<0>(state) > enough) & (get<1>(state) < x.size());
  };
  const auto iterate = [&](const State& state) {
    const auto& [norm, count] = state;
    const Tensor image = apply_operator(direction);
    const Tensor step = norm / st::sum(direction * image);
    st::assign({{x, x + step * direction}, {residual, residual - step * image}});
    const Tensor next_norm = st::sum(residual * residual);
    direction.assign(residual + next_norm / norm * direction);
    return std::tuple(next_norm, count + 1);
  };
  return get<1>(
      st::while_loop(goes_on, iterate, std::tuple(st::sum(residual * residual), Expr(0))));
}

}  // namespace

int main(int argc, char** argv) try {
  const int side = argc > 1 ? positive_integer("SIDE", argv[1]) : 256;
  if (argc > 2) throw std::runtime_error("usage: conjugate_gradient [SIDE]");
  const auto compiled = st::compile(solve);
  for (const st::Device device : st::devices()) {
    const Tensor truth = st::random::uniform(st::random::Key(1), {side, side}, {.device = device});
    const Tensor b = apply_operator(truth);
    // The first call traces and compiles. The tolerance is a Scalar, so the others do neither.
    for (const double tolerance : {1e-2, 1e-3, 1e-5}) {
      const Tensor x = st::zeros_like(b);
      const auto start = std::chrono::steady_clock::now();
      const auto iterations = compiled(x, b, st::Scalar(tolerance)).item<int>();
      const std::chrono::duration<double, std::milli> time =
          std::chrono::steady_clock::now() - start;
      const auto left =
          st::sqrt(st::sum(st::square(b - apply_operator(x))) / st::sum(b * b)).item<double>();
      std::cout << device << ": a residual of " << left << " after " << iterations
                << " iterations and " << time.count() << " ms\n";
      check(left < 2 * tolerance, "the solve reaches its tolerance");
    }
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "conjugate_gradient: " << error.what() << "\n";
  return 1;
}
