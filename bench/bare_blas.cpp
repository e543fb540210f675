#include "bare_blas.hpp"

#include <dlfcn.h>

namespace bench {
namespace {

template <class Function>
Function* find(std::initializer_list<const char*> libraries, const char* name) {
  for (const char* path : libraries) {
    if (void* library = ::dlopen(path, RTLD_NOW))
      return reinterpret_cast<Function*>(::dlsym(library, name));
  }
  return nullptr;
}

}  // namespace

std::function<void()> bare_blas(const Trial& trial) {
  const st::Tensor& result = trial.output();
  if (result.shape()[0] != 1) return nullptr;
  const auto m = static_cast<int>(result.shape()[1]);
  const auto n = static_cast<int>(result.shape()[2]);
  const auto k = static_cast<int>(trial.inputs()[0].shape()[2]);
  const float* a = trial.inputs()[0].data<float>();
  const float* b = trial.inputs()[1].data<float>();
  auto* c = result.data<float>();

  if (result.device() == st::Device()) {
    const auto names = {"libopenblas.so.0"};
    auto* set_threads = find<void(int)>(names, "openblas_set_num_threads");
    auto* gemm = find<void(int, int, int, int, int, int, float, const float*, int, const float*,
                           int, float, float*, int)>(names, "cblas_sgemm");
    if (gemm == nullptr) return nullptr;
    set_threads(st::threads());
    constexpr int row_major = 101;
    constexpr int as_it_is = 111;
    return [=] { gemm(row_major, as_it_is, as_it_is, m, n, k, 1, a, k, b, n, 0, c, n); };
  }
  if (result.device().id() != "cuda:0") return nullptr;
  const auto names = {"libcublas.so.13", "libcublas.so.12"};
  auto* create = find<int(void**)>(names, "cublasCreate_v2");
  auto* gemm = find<int(void*, int, int, int, int, int, const float*, const float*, int,
                        const float*, int, const float*, float*, int)>(names, "cublasSgemm_v2");
  void* handle = nullptr;
  if (gemm == nullptr || create(&handle) != 0) return nullptr;
  return
      [=, one = 1.0F, zero = 0.0F] { gemm(handle, 0, 0, n, m, k, &one, b, n, a, k, &zero, c, n); };
}

}  // namespace bench
