// The least that a launch can cost: a small kernel through `cuLaunchKernel`, and nothing else.
#include <cuda.h>
#include <cuda_runtime.h>
#include <dlfcn.h>

namespace {

__global__ void multiply(const float* a, const float* b, float* c, unsigned count) {
  if (threadIdx.x < count) c[threadIdx.x] = a[threadIdx.x] * b[threadIdx.x];
}

}  // namespace

extern "C" bool strida_bare_launch(const float* a, const float* b, float* c, unsigned count) {
  static auto* const launch = reinterpret_cast<decltype(cuLaunchKernel)*>(
      dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuLaunchKernel"));
  static const cudaFunction_t function = [] {
    cudaFunction_t found = nullptr;
    cudaGetFuncBySymbol(&found, reinterpret_cast<const void*>(multiply));
    return found;
  }();
  void* arguments[] = {&a, &b, &c, &count};
  return launch(function, 1, 1, 1, 32, 1, 1, 0, nullptr, arguments, nullptr) == CUDA_SUCCESS;
}
