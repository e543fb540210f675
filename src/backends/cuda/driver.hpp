// The CUDA driver, found at run time.
#pragma once

#include <cuda.h>

#include <atomic>
#include <optional>

#include "runtime/shared_library.hpp"

namespace strida::detail::cuda {

struct Driver {
  SharedLibrary library{"the NVIDIA driver", {"libcuda.so.1"}};
  STRIDA_IMPORT(cuCtxGetCurrent);
  STRIDA_IMPORT(cuCtxSetCurrent);
  STRIDA_IMPORT(cuCtxSynchronize);
  STRIDA_IMPORT(cuDeviceGet);
  STRIDA_IMPORT(cuDeviceGetAttribute);
  STRIDA_IMPORT(cuDeviceGetCount);
  STRIDA_IMPORT(cuDeviceGetName);
  STRIDA_IMPORT(cuDevicePrimaryCtxGetState);
  STRIDA_IMPORT(cuDevicePrimaryCtxRetain);
  STRIDA_IMPORT(cuDeviceTotalMem);
  STRIDA_IMPORT(cuDriverGetVersion);
  STRIDA_IMPORT(cuEventCreate);
  STRIDA_IMPORT(cuEventQuery);
  STRIDA_IMPORT(cuEventRecord);
  STRIDA_IMPORT(cuEventSynchronize);
  STRIDA_IMPORT(cuFuncSetAttribute);
  STRIDA_IMPORT(cuGetErrorString);
  STRIDA_IMPORT(cuGraphRetainUserObject);
  STRIDA_IMPORT(cuInit);
  STRIDA_IMPORT(cuLaunchKernel);
  STRIDA_IMPORT(cuMemAlloc);
  STRIDA_IMPORT(cuMemFree);
  STRIDA_IMPORT(cuMemFreeHost);
  STRIDA_IMPORT(cuMemHostAlloc);
  STRIDA_IMPORT(cuMemcpyAsync);
  STRIDA_IMPORT(cuModuleGetFunction);
  STRIDA_IMPORT(cuModuleLoadData);
  STRIDA_IMPORT(cuStreamCreate);
  STRIDA_IMPORT(cuStreamDestroy);
  STRIDA_IMPORT(cuStreamGetCtx);
  STRIDA_IMPORT(cuStreamIsCapturing);
  STRIDA_IMPORT(cuStreamSynchronize);
  STRIDA_IMPORT(cuStreamWaitEvent);
  STRIDA_IMPORT(cuThreadExchangeStreamCaptureMode);
  STRIDA_IMPORT(cuUserObjectCreate);

  // The headers of CUDA 12 and 13 declare different versions. Every driver has this one.
  using GetCaptureInfo = CUresult(CUstream, CUstreamCaptureStatus*, cuuint64_t*, CUgraph*,
                                  const CUgraphNode**, size_t*);
  GetCaptureInfo* const get_capture_info =
      library.find<GetCaptureInfo>("cuStreamGetCaptureInfo_v2");
};

/// Loads the driver on first need. Throws a `DeviceError` if it is missing, or if this process was
/// forked from one that had started it.
const Driver& driver();

[[noreturn]] void fail_with(const char* operation, CUresult result);

/// Throws a `DeviceError` for any result but success.
inline void check(const char* operation, CUresult result) {
  if (result != CUDA_SUCCESS) fail_with(operation, result);
}

/// A device's primary context, which the CUDA runtime also uses. It is made on first need.
class Context {
 public:
  Context(CUdevice device, int number) : device_(device), is_first_(number == 0) {}
  CUcontext get() {
    CUcontext known = context_.load(std::memory_order_acquire);
    return known != nullptr ? known : start();
  }
  /// Whether it has been started, by Strida or by anyone else.
  bool is_active() const;
  /// Whether it is the one that the CUDA runtime takes on a thread that has chosen none.
  bool is_first() const { return is_first_; }

 private:
  CUcontext start();

  CUdevice device_;
  bool is_first_;
  std::atomic<CUcontext> context_{nullptr};
};

/// Makes a context current for a scope. A thread that had none keeps the first GPU's, which changes
/// nothing for it and saves time.
class UseContext {
 public:
  explicit UseContext(Context& context);
  UseContext(const UseContext&) = delete;
  UseContext& operator=(const UseContext&) = delete;
  ~UseContext();

  const Driver& api() const { return api_; }

 private:
  const Driver& api_;
  std::optional<CUcontext> previous_;
};

/// For a scope, allows calls that are no part of a graph, such as allocating, during a capture.
class OutsideCapture {
 public:
  OutsideCapture() : api_(driver()) { api_.cuThreadExchangeStreamCaptureMode(&mode_); }
  OutsideCapture(const OutsideCapture&) = delete;
  OutsideCapture& operator=(const OutsideCapture&) = delete;
  ~OutsideCapture() { api_.cuThreadExchangeStreamCaptureMode(&mode_); }

 private:
  const Driver& api_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace strida::detail::cuda
