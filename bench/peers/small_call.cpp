// libtorch's cheapest way to multiply two small tensors. serve.py builds it.
#include <ATen/ops/mul.h>
#include <ATen/ops/rand.h>

extern "C" void multiply_many_times(int count) {
  static const at::Tensor a = at::rand({3, 3, 3});
  static const at::Tensor b = at::rand({3, 3, 3});
  static at::Tensor c = at::rand({3, 3, 3});
  for (int i = 0; i < count; ++i) at::mul_out(c, a, b);
}
