// Runs a user's binary functor over views that are not contiguous. One file serves three compilers:
//
//   g++  -std=c++20 -O2 functor.cpp ...                  on the CPU
//   nvcc -std=c++20 -O2 -x cu functor.cpp ...            on CUDA too
//   icpx -std=c++20 -O2 -fsycl functor.cpp ...           on SYCL too
#include <iostream>
#include <numeric>

#include <strida/kernel.hpp>

#include "example.hpp"

namespace {

struct GreatestCommonDivisor {
  STRIDA_HOST_DEVICE int operator()(int a, int b) const {
    while (b != 0) {
      const int rest = a % b;
      a = b;
      b = rest;
    }
    return a;
  }
};

void run_on(st::Device device) {
  const st::Options options = {.dtype = st::DType::Int32, .device = device};
  const st::Tensor numbers = st::reshape(st::arange(6 * 40 * 50, options), {6, 40, 50});
  const st::Tensor a = numbers(st::ellipsis, st::range(3, 43));                 // Part of each row.
  const st::Tensor b = numbers(0, st::ellipsis, st::range(0, 40)).transpose();  // For every plane.
  const st::Tensor out = st::zeros({6, 40, 80}, options)(st::ellipsis, st::range(-1, st::none, -2));

  st::transform<int, int, int>(out, GreatestCommonDivisor(), a, b);

  const std::vector<int> left = a.to_vector<int>();
  const std::vector<int> right = b.to_vector<int>();
  const std::vector<int> result = out.to_vector<int>();
  for (std::size_t i = 0; i < result.size(); ++i) {
    check(result[i] == std::gcd(left[i], right[i % right.size()]), "the result is std::gcd's");
  }
  std::cout << device << ":\n" << out(1, st::range(0, 4), st::range(0, 12)) << "\n";
}

}  // namespace

int main() try {
  const std::vector<st::Device> devices = devices_for_own_kernels();
  if (devices[0] != st::Device()) run_on(st::Device());
  for (const st::Device device : devices) run_on(device);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "functor: " << error.what() << "\n";
  return 1;
}
