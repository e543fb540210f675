// SYCL's queues and events, as the runtime sees them.
#pragma once

#include <sycl/queue.hpp>

#include "core/text.hpp"
#include "runtime/backend.hpp"

namespace strida::detail::sycl_backend {

/// Throws `DeviceError` in a process that was forked after this plug-in was loaded.
void check_process(const Backend& backend);

/// Runs an action, and gives what the SYCL runtime throws as a `DeviceError`.
template <class Action>
auto guarded(const char* operation, const Backend& backend, const Action& action) {
  check_process(backend);
  try {
    return action();
  } catch (const sycl::exception& error) {
    fail<DeviceError>(operation, error.what(), " (on ", backend.info().id, ")");
  }
}

/// Tells the queues that the process is ending. The runtime may crash if it must free an event
/// then.
void note_exit();

class SyclQueue final : public NativeQueue {
 public:
  SyclQueue(Backend& backend, sycl::queue queue) : backend_(backend), queue_(std::move(queue)) {}

  /// Calls `action(queue)` to submit work that runs after all that the queue has.
  template <class Action>
  void submit(const char* operation, const Action& action) {
    guarded(operation, backend_, [&] {
      if (!queue_.is_in_order()) queue_.ext_oneapi_submit_barrier();
      action(queue_);
      if (!queue_.is_in_order()) queue_.ext_oneapi_submit_barrier();
    });
  }

  void* handle() override { return &queue_; }
  Ref<const DeviceEvent> record() override;
  void wait_for(const DeviceEvent& event) override;
  void drain() override;
  void copy(void* to, const void* from, size_t bytes) override;
  void run_foreign(void (*launch)(const void*, void*), const void* context) override;

 private:
  Backend& backend_;
  sycl::queue queue_;
};

}  // namespace strida::detail::sycl_backend
