#include "backends/cuda/driver.hpp"

#include "runtime/process.hpp"

namespace strida::detail::cuda {

const Driver& driver() {
  static const Driver* const functions = new Driver;
  static const int forks = fork_count();
  if (fork_count() != forks) {
    fail<DeviceError>("cuda", "a forked process cannot use a GPU that its parent had started");
  }
  return *functions;
}

void fail_with(const char* operation, CUresult result) {
  const char* cause = nullptr;
  driver().cuGetErrorString(result, &cause);
  fail<DeviceError>(operation, cause != nullptr ? cause : "unknown error", " (CUDA error ",
                    static_cast<int>(result), ")");
}

CUcontext Context::start() {
  CUcontext context = nullptr;  // Threads that race here get the same one, which is never released.
  check("start the GPU", driver().cuDevicePrimaryCtxRetain(&context, device_));
  return context_ = context;
}

bool Context::is_active() const {
  unsigned flags = 0;
  int active = 0;
  check("ask about the GPU", driver().cuDevicePrimaryCtxGetState(device_, &flags, &active));
  return active != 0;
}

UseContext::UseContext(Context& context) : api_(driver()) {
  CUcontext wanted = context.get();
  CUcontext current = nullptr;
  check("select the GPU", api_.cuCtxGetCurrent(&current));
  if (current == wanted) return;
  check("select the GPU", api_.cuCtxSetCurrent(wanted));
  if (current != nullptr || !context.is_first()) previous_ = current;
}

UseContext::~UseContext() {
  if (previous_) api_.cuCtxSetCurrent(*previous_);
}

}  // namespace strida::detail::cuda
