#include "backends/cuda/driver.hpp"

#include <pthread.h>

namespace strida::detail::cuda {
namespace {

bool is_forked_child = false;

}  // namespace

const Driver& driver() {
  static const Driver* const functions = [] {
    auto* loaded = new Driver;
    ::pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; });
    return loaded;
  }();
  if (is_forked_child) {
    fail<DeviceError>("cuda", "a forked process cannot use a GPU that its parent had started");
  }
  return *functions;
}

void check(const char* operation, CUresult result) {
  if (result == CUDA_SUCCESS) return;
  const char* cause = nullptr;
  driver().cuGetErrorString(result, &cause);
  fail<DeviceError>(operation, cause != nullptr ? cause : "unknown error", " (CUDA error ",
                    static_cast<int>(result), ")");
}

CUcontext Context::get() {
  std::call_once(once_, [this] {
    check("start the GPU", driver().cuDevicePrimaryCtxRetain(&context_, device_));
  });
  return context_;
}

UseContext::UseContext(Context& context) : api_(driver()) {
  CUcontext wanted = context.get();
  CUcontext current = nullptr;
  check("select the GPU", api_.cuCtxGetCurrent(&current));
  if (current == wanted) return;
  check("select the GPU", api_.cuCtxSetCurrent(wanted));
  previous_ = current;
}

UseContext::~UseContext() {
  if (previous_ != nullptr) api_.cuCtxSetCurrent(previous_);
}

}  // namespace strida::detail::cuda
