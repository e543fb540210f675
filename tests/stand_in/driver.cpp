// A stand-in for libcuda.so.1, for the machines that are not at hand: old drivers, and several GPUs
// of mixed ages. It runs no kernel, and follows the driver's documented rules for contexts,
// default streams and captures.
//
// STAND_IN_GPUS lists their architectures, as in "90 61". STAND_IN_VERSION is the driver's.
#include <cuda.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <sstream>
#include <vector>

struct CUctx_st {  // NOLINT(readability-identifier-naming): these names are the driver's.
  int architecture;
};

struct CUstream_st {  // NOLINT(readability-identifier-naming)
  bool is_blocking = true;
  bool is_capturing = false;
  bool is_spoilt = false;
  int queued = 0;
  int done = 0;
};

struct CUevent_st {  // NOLINT(readability-identifier-naming)
  std::map<CUstream, int> after;
};

namespace {

constexpr size_t memory_bytes = size_t{64} << 20;

/// Never destroyed. The programs that use it let one thread in at a time.
struct State {
  State() {
    std::istringstream list(std::getenv("STAND_IN_GPUS"));
    for (int architecture = 0; list >> architecture;) gpus.push_back({architecture});
  }

  std::vector<CUctx_st> gpus;
  std::deque<CUstream_st> streams{1};  ///< The legacy one is first.
  std::map<CUdeviceptr, size_t> blocks;
};

State& state() {
  static auto* const all = new State;
  return *all;
}

thread_local CUcontext current = nullptr;
thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

bool is_legacy(CUstream stream) { return stream == nullptr || stream == CU_STREAM_LEGACY; }

CUstream resolve(CUstream stream) {
  if (stream != CU_STREAM_PER_THREAD) return is_legacy(stream) ? &state().streams[0] : stream;
  thread_local CUstream own = &state().streams.emplace_back();
  return own;
}

/// For a call that captures forbid: all of them, or those of blocking streams.
CUresult spoil_captures(bool only_blocking) {
  CUresult result = CUDA_SUCCESS;
  for (CUstream_st& stream : state().streams) {
    if (!stream.is_capturing || (only_blocking && !stream.is_blocking)) continue;
    stream.is_spoilt = true;
    result = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  }
  return result;
}

CUresult unsafe_call() {
  return capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED ? CUDA_SUCCESS : spoil_captures(false);
}

CUresult use(CUstream stream) { return is_legacy(stream) ? spoil_captures(true) : CUDA_SUCCESS; }

template <class T, class Value>
CUresult give(T* out, Value value) {
  *out = value;
  return CUDA_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(misc-unused-parameters, performance-no-int-to-ptr)
CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int* version) {
  return give(version, std::stoi(std::getenv("STAND_IN_VERSION")));
}
CUresult cuGetErrorString(CUresult, const char** text) {
  return give(text, "the stand-in refuses");
}

// NVRTC calls this, unchecked, wherever there is a driver.
CUresult cuGetExportTable(const void**, const CUuuid*) { return CUDA_ERROR_NOT_SUPPORTED; }

CUresult cuDeviceGetCount(int* count) { return give(count, static_cast<int>(state().gpus.size())); }
CUresult cuDeviceGet(CUdevice* device, int number) { return give(device, number); }
CUresult cuDeviceGetName(char* name, int, CUdevice) { return give(name, 'X'); }
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) { return give(bytes, memory_bytes); }
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice device) {
  const int architecture = state().gpus.at(device).architecture;
  if (which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) return give(value, architecture / 10);
  if (which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) return give(value, architecture % 10);
  if (which == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) return give(value, 227 << 10);
  return give(value, which == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK ? 48 << 10 : 1024);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return give(context, &state().gpus.at(device));
}
CUresult cuDevicePrimaryCtxGetState(CUdevice, unsigned*, int* active) { return give(active, 1); }
CUresult cuCtxGetCurrent(CUcontext* context) { return give(context, current); }
CUresult cuCtxSetCurrent(CUcontext context) { return give(&current, context); }
CUresult cuCtxGetDevice(CUdevice* device) {
  return current == nullptr ? CUDA_ERROR_INVALID_CONTEXT
                            : give(device, static_cast<int>(current - state().gpus.data()));
}
CUresult cuCtxSynchronize() {
  for (CUstream_st& stream : state().streams) stream.done = stream.queued;
  return spoil_captures(false);
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  *address = reinterpret_cast<CUdeviceptr>(std::aligned_alloc(256, bytes));
  state().blocks[*address] = bytes;
  return unsafe_call();
}
CUresult cuMemFree(CUdeviceptr address) {
  if (const CUresult result = unsafe_call(); result != CUDA_SUCCESS) return result;
  state().blocks.erase(address);
  std::free(reinterpret_cast<void*>(address));
  return CUDA_SUCCESS;
}
CUresult cuMemHostAlloc(void** address, size_t bytes, unsigned) {
  return give(address, std::malloc(bytes));
}
CUresult cuMemFreeHost(void* address) { return cuMemFree(reinterpret_cast<CUdeviceptr>(address)); }
CUresult cuMemGetInfo(size_t* free, size_t* total) {
  *free = memory_bytes;
  for (const auto& [address, bytes] : state().blocks) *free -= bytes;
  return give(total, memory_bytes);
}
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  std::memcpy(reinterpret_cast<void*>(to), reinterpret_cast<void*>(from), bytes);
  return use(stream);
}

CUresult cuModuleLoadData(CUmodule* module, const void*) { return give(module, nullptr); }
CUresult cuModuleGetFunction(CUfunction* function, CUmodule, const char*) {
  return give(function, reinterpret_cast<CUfunction>(&state()));
}
CUresult cuFuncSetAttribute(CUfunction, CUfunction_attribute, int) { return CUDA_SUCCESS; }
CUresult cuLaunchKernel(CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                        unsigned, CUstream stream, void**, void**) {
  ++resolve(stream)->queued;
  return current == nullptr ? CUDA_ERROR_INVALID_CONTEXT : use(stream);
}

CUresult cuEventCreate(CUevent* event, unsigned) { return give(event, new CUevent_st); }
CUresult cuEventRecord(CUevent event, CUstream stream) {
  event->after.clear();
  for (CUstream_st& other : state().streams) {
    if (&other == resolve(stream) || (is_legacy(stream) && other.is_blocking))
      event->after[&other] = other.queued;
  }
  return use(stream);
}
CUresult cuEventSynchronize(CUevent event) {
  for (const auto& [stream, count] : event->after) stream->done = std::max(stream->done, count);
  return unsafe_call();
}
CUresult cuEventQuery(CUevent event) { return cuEventSynchronize(event); }

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return give(stream, &state().streams.emplace_back(CUstream_st{flags == CU_STREAM_DEFAULT}));
}
CUresult cuStreamDestroy(CUstream) { return CUDA_SUCCESS; }
CUresult cuStreamGetCtx(CUstream, CUcontext* context) { return give(context, state().gpus.data()); }
CUresult cuStreamWaitEvent(CUstream stream, CUevent, unsigned) { return use(stream); }
CUresult cuStreamQuery(CUstream stream) {
  return resolve(stream)->done == resolve(stream)->queued ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}
CUresult cuStreamSynchronize(CUstream stream) {
  CUevent_st end;
  const CUresult result = cuEventRecord(&end, stream);
  return result != CUDA_SUCCESS ? result : cuEventSynchronize(&end);
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
  return give(&resolve(stream)->is_capturing, true);
}
CUresult cuStreamEndCapture(CUstream stream, CUgraph*) {
  resolve(stream)->is_capturing = false;
  return resolve(stream)->is_spoilt ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  const auto bars_legacy = [](const CUstream_st& other) {
    return other.is_capturing && other.is_blocking;
  };
  if (is_legacy(stream) && std::ranges::any_of(state().streams, bars_legacy))
    return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
  return give(status, resolve(stream)->is_capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                                    : CU_STREAM_CAPTURE_STATUS_NONE);
}
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  std::swap(*mode, capture_mode);
  return CUDA_SUCCESS;
}
// Headers differ on this one's versions, so it is named as the plug-in asks for it.
extern "C" CUresult capture_info(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t*,
                                 CUgraph*, const CUgraphNode**,
                                 size_t*) __asm__("cuStreamGetCaptureInfo_v2");
CUresult capture_info(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t*, CUgraph*,
                      const CUgraphNode**, size_t*) {
  return cuStreamIsCapturing(stream, status);
}
CUresult cuUserObjectCreate(CUuserObject*, void*, CUhostFn, unsigned, unsigned) {
  return CUDA_ERROR_NOT_SUPPORTED;
}
CUresult cuGraphRetainUserObject(CUgraph, CUuserObject, unsigned, unsigned) {
  return CUDA_ERROR_NOT_SUPPORTED;
}
// NOLINTEND(misc-unused-parameters, performance-no-int-to-ptr)
