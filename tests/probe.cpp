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

int main() try {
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
