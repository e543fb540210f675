// A whole program, for the tests that need a process of their own.
#include <cstdio>

#include <strida/strida.hpp>

namespace st = strida;

namespace {

/// Made before the library has started, and so destroyed after most of it.
struct Global {
  Global() = default;
  Global(const Global&) = delete;
  Global& operator=(const Global&) = delete;
  ~Global() {
    if (is_set)
      std::printf("%d at exit\n",
                  st::sum(st::ones({1000}, {.dtype = st::DType::Int32})).item<int>());
  }

  st::Tensor tensor;
  bool is_set = false;
} global;

}  // namespace

int main(int argc, char** /*argv*/) try {
  if (argc > 1) {  // Any argument asks for work in both precisions instead.
    const st::Tensor t = st::tensor<double>(
        {2}, {1, 3}, {.dtype = st::DType::Float32, .device = st::Device::best()});
    std::printf("%g\n",
                st::sum(st::softmax(t * 0.1) + st::linspace(0, 1, 2) * (st::arange(2) > 0.5))
                    .item<double>());
    st::eval(st::astype(t, st::DType::Float64));
    return 0;
  }
  global.tensor = st::eval(st::arange(2000), {.device = st::Device::best()});
  st::threads();
  const auto total = st::sum(global.tensor).item<long>();
  std::printf("%ld on %s, compiled %ld\n", total, global.tensor.device().id().c_str(),
              static_cast<long>(st::stats().kernels_compiled));
  global.tensor += 0;
  global.is_set = true;
  return 0;
} catch (const st::Error& error) {
  std::puts(error.what());
  return 1;
}
