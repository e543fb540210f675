// Prints the seconds that each of a few expressions takes at its first use in a process, once the
// device has started; then how many kernels a thousand sizes of a product and of a sum compile.
#include <chrono>
#include <iostream>

#include <strida/strida.hpp>

namespace st = strida;

int main() try {
  const st::Device device = st::Device::best();
  const st::Tensor x = st::ones({1024, 1024}, {.device = device});
  const st::Tensor out = st::empty_like(x);
  for (const st::Expr& expression : {x * x, st::tanh(x * x(0) + 1), x + x.transpose(),
                                     st::softmax(x), st::cumulative_sum(x, 0)}) {
    device.synchronize();
    const auto start = std::chrono::steady_clock::now();
    out.assign(expression);
    device.synchronize();
    std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()
              << " ";
  }
  std::cout << "\n";
  for (const bool sums : {false, true}) {
    const std::int64_t before = st::stats().kernels_compiled;
    for (std::int64_t i = 1; i <= 1000; ++i) {
      const st::Index part = st::range(0, i * i + i % 4);
      const st::Tensor a = x.reshape({-1})(part);
      sums ? out(0, 0).assign(st::sum(a)) : out.reshape({-1})(part).assign(a * (a + 1));
    }
    std::cout << st::stats().kernels_compiled - before << "\n";
  }
} catch (const st::Error& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
