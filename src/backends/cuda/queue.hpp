// CUDA's streams, events and graph capture, as the runtime sees them.
#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "backends/codegen/generate.hpp"
#include "backends/cuda/driver.hpp"
#include "runtime/memory/view.hpp"

namespace strida::detail::cuda {

/// What one GPU's queues share. Like the device, it is never destroyed.
class QueueCommons {
 public:
  QueueCommons(Backend& device, Context& primary) : backend(device), context(primary) {}

  /// Creating an event costs more than recording one, so they are reused.
  CUevent take_event();
  void give_back(CUevent event) noexcept;

  /// Takes storage from a graph's destructor, which may not call CUDA and so cannot free it.
  void orphan(Ref<const Storage> storage);
  void release_orphans();

  Backend& backend;
  Context& context;

 private:
  std::mutex mutex_;
  std::vector<CUevent> spare_events_;
  std::vector<Ref<const Storage>> orphans_;
  std::atomic<bool> has_orphans_{false};
};

/// Whether a blocking stream of the current context is being captured. The legacy stream would wait
/// for it, so any use of that spoils the capture.
bool is_legacy_stream_barred();

/// Where a generated kernel goes: to a stream, or into a graph.
class KernelQueue : public NativeQueue {
 public:
  /// `values` has the address of each parameter's value.
  virtual void start_kernel(CUfunction function, const codegen::Launch& grid, void** values) = 0;
};

/// The graph that a stream is being captured into, and the nodes that its next work follows.
struct CaptureInfo {
  explicit CaptureInfo(CUstream stream);

  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  cuuint64_t id = 0;
  CUgraph graph = nullptr;
  const CUgraphNode* last = nullptr;
  size_t last_count = 0;
};

class CudaQueue final : public KernelQueue {
 public:
  /// A new stream, which does not wait for the legacy default one.
  explicit CudaQueue(QueueCommons& commons);
  /// The user's stream, or with null the legacy default one.
  CudaQueue(QueueCommons& commons, CUstream stream);
  CudaQueue(const CudaQueue&) = delete;
  CudaQueue& operator=(const CudaQueue&) = delete;
  ~CudaQueue() override;

  void* handle() override { return stream(); }
  bool is_borrowed() const override { return !is_owned_ && stream_ != nullptr; }
  Ref<const DeviceEvent> record() override;
  void wait_for(const DeviceEvent& event) override;
  void drain() override;
  void copy(void* to, const void* from, size_t bytes) override;
  void run_foreign(void (*launch)(const void*, void*), const void* context) override;
  void start_kernel(CUfunction function, const codegen::Launch& grid, void** values) override;
  Capture capture() override;
  void keep(const Storage& storage) override;

 private:
  /// `cudaStreamPerThread` is another stream on each thread. Any but the one that adopted it uses
  /// the legacy stream, which is in order with them all.
  CUstream stream() const {
    return stream_ == CU_STREAM_PER_THREAD && thread_ != thread_number() ? CU_STREAM_LEGACY
                                                                         : stream_;
  }
  /// Unlike a thread's id, it is never used again.
  static uint64_t thread_number();

  QueueCommons& commons_;
  CUstream stream_ = nullptr;
  bool is_owned_;
  uint64_t thread_ = thread_number();
};

}  // namespace strida::detail::cuda
