// Multiplies two random 3x3x3 tensors on each device, and prints the result beside the host's.
#include <iostream>
#include <random>

#include "example.hpp"

int main() try {
  std::mt19937 random(std::random_device{}());
  const st::Tensor a = st::empty({3, 3, 3});
  const st::Tensor b = st::empty({3, 3, 3});
  for (const st::Tensor& tensor : {a, b}) {
    for (float& value : tensor.span<float, 3>()) value = std::generate_canonical<float, 24>(random);
  }
  const auto x = a.span<const float, 3>();
  const auto y = b.span<const float, 3>();

  for (const st::Device device : st::devices()) {
    const st::Tensor product = st::eval(a.to(device) * b.to(device), {.device = st::Device()});
    std::cout << device << " (" << device.name() << ")\n";
    std::printf("%-10s %9s %9s %9s %9s\n", "index", "a", "b", "device", "host");
    for (std::int64_t position = 0; position < product.size(); ++position) {
      const st::IntList i = product.layout().indices_of(position);
      const float left = x(i[0], i[1], i[2]);
      const float right = y(i[0], i[1], i[2]);
      std::printf("%-10s %9.6f %9.6f %9.6f %9.6f\n", st::to_string(i).c_str(), left, right,
                  product.at<float>(i), left * right);
      check(product.at<float>(i) == left * right, "the device's product is the host's");
    }
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "multiply: " << error.what() << "\n";
  return 1;
}
