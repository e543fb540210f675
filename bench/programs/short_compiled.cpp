// A short program that uses `compile` and a loop, for its build time.
#include <iostream>

#include <strida/strida.hpp>

namespace st = strida;

int main() {
  const auto run = st::compile([](const st::Tensor& u, const st::Tensor& v, st::Scalar dt) {
    st::fori_loop(0, 10, [&](const st::Expr& /*i*/) {
      v(st::range(1, -1)) += dt * (u(st::range(2, st::none)) - u(st::range(0, -2)));
      u += dt * v;
    });
    return st::max(st::abs(v));
  });
  std::cout << run(st::linspace(0, 1, 64), st::zeros({64}), st::Scalar(0.1)) << "\n";
}
