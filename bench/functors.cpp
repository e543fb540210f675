#include "functors.hpp"

#include <string_view>

#include <strida/kernel.hpp>

namespace bench {
namespace {

namespace st = strida;

struct Multiply {
  STRIDA_HOST_DEVICE float operator()(float a, float b) const { return a * b; }
};

struct Add {
  template <class T>
  STRIDA_HOST_DEVICE T operator()(T a, T b) const {
    return a + b;
  }
};

void mul(const st::Tensor* in, const st::Tensor& out) {
  st::transform<float, float, float>(out, Multiply(), in[0], in[1]);
}

void strided(const st::Tensor* in, const st::Tensor& out) {
  st::transform<int, int, int>(out, Add(), in[0](st::ellipsis, st::range(3, -5)), in[1]);
}

void transpose_add(const st::Tensor* in, const st::Tensor& out) {
  st::transform<float, float, float>(out, Add(), in[0], in[1].transpose());
}

}  // namespace
}  // namespace bench

extern "C" bench::RunFunctor strida_find_functor(const char* workload) {
  const std::string_view name = workload;
  return name == "mul"             ? bench::mul
         : name == "strided-i32"   ? bench::strided
         : name == "transpose-add" ? bench::transpose_add
                                   : nullptr;
}
