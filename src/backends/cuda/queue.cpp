#include "backends/cuda/queue.hpp"

#include <memory>

namespace strida::detail::cuda {
namespace {

class CudaEvent final : public DeviceEvent {
 public:
  explicit CudaEvent(QueueCommons& commons)
      : DeviceEvent(commons.backend), event(commons.take_event()), commons_(commons) {}
  ~CudaEvent() override { commons_.give_back(event); }

  void wait() const override {
    const UseContext use(commons_.context);
    const OutsideCapture outside;
    check("wait for the GPU", driver().cuEventSynchronize(event));
  }

  bool is_done() const override {
    const UseContext use(commons_.context);
    const OutsideCapture outside;
    const CUresult result = driver().cuEventQuery(event);
    if (result != CUDA_ERROR_NOT_READY) check("ask about an event", result);
    return result == CUDA_SUCCESS;
  }

  CUevent event;

 private:
  QueueCommons& commons_;
};

/// What a graph holds on to.
struct Kept {
  QueueCommons& commons;
  Ref<const Storage> storage;
};

}  // namespace

CaptureInfo::CaptureInfo(CUstream stream) {
  check("ask about a stream",
        driver().get_capture_info(stream, &status, &id, &graph, &last, &last_count));
}

CUevent QueueCommons::take_event() {
  CUevent event = nullptr;
  if (const std::lock_guard lock(mutex_); !spare_events_.empty()) {
    event = spare_events_.back();
    spare_events_.pop_back();
    return event;
  }
  check("make an event", driver().cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
  return event;
}

void QueueCommons::give_back(CUevent event) noexcept {
  const std::lock_guard lock(mutex_);
  spare_events_.push_back(event);
}

void QueueCommons::orphan(Ref<const Storage> storage) {
  const std::lock_guard lock(mutex_);
  orphans_.push_back(std::move(storage));
  has_orphans_ = true;
}

void QueueCommons::release_orphans() {
  // A wrapped buffer's deleter waits for the device, which a capture does not allow.
  if (!has_orphans_ || current_queue(backend).is_capturing()) return;
  std::vector<Ref<const Storage>> released;
  const std::lock_guard lock(mutex_);
  released.swap(orphans_);
  has_orphans_ = false;
}

bool is_legacy_stream_barred() {
  CUstreamCaptureStatus ignored{};
  return driver().cuStreamIsCapturing(CU_STREAM_LEGACY, &ignored) ==
         CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
}

CudaQueue::CudaQueue(QueueCommons& commons) : commons_(commons), is_owned_(true) {
  const UseContext use(commons.context);
  check("make a stream", driver().cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING));
}

CudaQueue::CudaQueue(QueueCommons& commons, CUstream stream)
    : commons_(commons), stream_(stream), is_owned_(false) {}

// NOLINTNEXTLINE(bugprone-exception-escape): the constructor has loaded the driver.
CudaQueue::~CudaQueue() {
  if (is_owned_) driver().cuStreamDestroy(stream_);
}

uint64_t CudaQueue::thread_number() {
  static std::atomic<uint64_t> count{0};
  thread_local const uint64_t own = ++count;
  return own;
}

Ref<const DeviceEvent> CudaQueue::record() {
  const UseContext use(commons_.context);
  auto* event = new CudaEvent(commons_);
  Ref<const DeviceEvent> owner(event);
  check("record an event", driver().cuEventRecord(event->event, stream()));
  return owner;
}

void CudaQueue::wait_for(const DeviceEvent& event) {
  const UseContext use(commons_.context);
  check("order two streams",
        driver().cuStreamWaitEvent(stream(), static_cast<const CudaEvent&>(event).event, 0));
}

void CudaQueue::drain() {
  const UseContext use(commons_.context);
  const OutsideCapture outside;
  check("wait for the GPU", driver().cuStreamSynchronize(stream()));
}

void CudaQueue::copy(void* to, const void* from, size_t bytes) {
  const UseContext use(commons_.context);
  check("copy", driver().cuMemcpyAsync(reinterpret_cast<CUdeviceptr>(to),
                                       reinterpret_cast<CUdeviceptr>(from), bytes, stream()));
}

void CudaQueue::run_foreign(void (*launch)(const void*, void*), const void* context) {
  const UseContext use(commons_.context);  // The CUDA runtime launches on the current context.
  // In code built for per-thread default streams, null would mean that thread's.
  launch(context, stream() == nullptr ? CU_STREAM_LEGACY : stream());
}

void CudaQueue::start_kernel(CUfunction function, const codegen::Launch& grid, void** values) {
  const UseContext use(commons_.context);
  check("launch", use.api().cuLaunchKernel(function, grid.blocks, 1, 1, grid.threads, 1, 1,
                                           grid.shared_bytes, stream(), values, nullptr));
}

NativeQueue::Capture CudaQueue::capture() {
  const UseContext use(commons_.context);
  const CaptureInfo info(stream());
  if (info.status == CU_STREAM_CAPTURE_STATUS_NONE) return {};
  // A stream's own flags cannot be read while it is being captured.
  return {.id = info.id + 1, .is_behind_default_queue = is_legacy_stream_barred()};
}

void CudaQueue::keep(const Storage& storage) {
  const UseContext use(commons_.context);
  const CaptureInfo info(stream());
  if (info.status != CU_STREAM_CAPTURE_STATUS_ACTIVE) {
    fail<DeviceError>("capture", "an earlier error has spoilt this stream's capture");
  }
  const auto let_go = [](void* address) {
    const std::unique_ptr<Kept> gone(static_cast<Kept*>(address));
    gone->commons.orphan(std::move(gone->storage));
  };
  auto kept = std::make_unique<Kept>(Kept{commons_, Ref<const Storage>::share(&storage)});
  CUuserObject object = nullptr;
  check("capture", driver().cuUserObjectCreate(&object, kept.get(), let_go, 1,
                                               CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
  static_cast<void>(kept.release());  // NOLINT(bugprone-unused-return-value): the object has it.
  check("capture",
        driver().cuGraphRetainUserObject(info.graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
}

}  // namespace strida::detail::cuda
