// The CUDA driver, found at run time.
#pragma once

#include <cuda.h>

#include <mutex>

#include "backends/cuda/shared_library.hpp"

namespace strida::detail::cuda {

struct Driver {
  SharedLibrary library{"the NVIDIA driver", {"libcuda.so.1"}};
  STRIDA_IMPORT(cuCtxGetCurrent);
  STRIDA_IMPORT(cuCtxSetCurrent);
  STRIDA_IMPORT(cuDeviceGet);
  STRIDA_IMPORT(cuDeviceGetAttribute);
  STRIDA_IMPORT(cuDeviceGetCount);
  STRIDA_IMPORT(cuDeviceGetName);
  STRIDA_IMPORT(cuDevicePrimaryCtxRetain);
  STRIDA_IMPORT(cuDeviceTotalMem);
  STRIDA_IMPORT(cuEventCreate);
  STRIDA_IMPORT(cuEventRecord);
  STRIDA_IMPORT(cuEventSynchronize);
  STRIDA_IMPORT(cuGetErrorString);
  STRIDA_IMPORT(cuInit);
  STRIDA_IMPORT(cuLaunchKernel);
  STRIDA_IMPORT(cuMemAlloc);
  STRIDA_IMPORT(cuMemFree);
  STRIDA_IMPORT(cuMemFreeHost);
  STRIDA_IMPORT(cuMemHostAlloc);
  STRIDA_IMPORT(cuMemcpyAsync);
  STRIDA_IMPORT(cuModuleGetFunction);
  STRIDA_IMPORT(cuModuleLoadData);
  STRIDA_IMPORT(cuStreamSynchronize);
};

/// Loads the driver on first need. Throws a `DeviceError` if it is missing, or if this process was
/// forked from one that had started it.
const Driver& driver();

/// Throws a `DeviceError` for any result but success.
void check(const char* operation, CUresult result);

/// The one queue of each device: CUDA's legacy default stream, so that a user's plain kernel
/// launches and `cudaMemcpy` calls are ordered with Strida's work.
inline constexpr CUstream queue = nullptr;

/// A device's primary context, which the CUDA runtime also uses. It is made on first need.
class Context {
 public:
  explicit Context(CUdevice device) : device_(device) {}
  CUcontext get();

 private:
  CUdevice device_;
  std::once_flag once_;
  CUcontext context_ = nullptr;
};

/// Makes a context current for a scope. A thread that had none keeps it, as with the CUDA runtime.
class UseContext {
 public:
  explicit UseContext(Context& context);
  UseContext(const UseContext&) = delete;
  UseContext& operator=(const UseContext&) = delete;
  ~UseContext();

 private:
  const Driver& api_;
  CUcontext previous_ = nullptr;
};

}  // namespace strida::detail::cuda
