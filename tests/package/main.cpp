// The README's program.
#include <iostream>

#include <strida/strida.hpp>

namespace st = strida;

int main() {
  const st::Device device = st::Device::best();  // A GPU if there is one.
  const st::Tensor a = st::tensor<float>({2, 2}, {1, 2, 3, 4}, {.device = device});
  const st::Tensor b = a * a.transpose() + 1;              // One kernel.
  b(st::all_of_axis, 0) = 0;                               // Writes through a view.
  std::cout << b / st::sum(b, {1}, st::keepdims) << "\n";  // One kernel again.
}
