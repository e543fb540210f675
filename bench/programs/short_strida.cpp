// A short program, for its build time and for what it costs to start.
#include <fstream>
#include <iostream>

#include <strida/strida.hpp>

namespace st = strida;

int main() {
  const st::Tensor a = st::full({64, 32}, 0.5F);
  const st::Tensor b = st::full({32, 64}, 2.0F);
  const st::Tensor c = st::tanh(a * b.transpose() + 1);
  const st::Tensor rows = st::sum(c * c, {1});
  c(st::range(1, -1), 0) = 0;
  std::cout << rows.at<float>(0) + st::max(c).item<float>() << "\n";

  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("VmHWM:")) std::cout << line.substr(6) << "\n";
  }
}
