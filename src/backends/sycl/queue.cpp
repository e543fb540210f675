#include "backends/sycl/queue.hpp"

#include <atomic>
#include <memory>

#include "runtime/process.hpp"

namespace strida::detail::sycl_backend {
namespace {

const int forks_at_load = fork_count();
std::atomic<bool> is_exiting{false};

class SyclEvent final : public DeviceEvent {
 public:
  SyclEvent(Backend& device, const sycl::event& end)
      : DeviceEvent(device), event(new sycl::event(end)) {}
  ~SyclEvent() override {
    if (!is_exiting && fork_count() == forks_at_load) delete event;
  }

  void wait() const override {
    guarded("wait for the device", backend, [&] { event->wait_and_throw(); });
  }

  bool is_done() const override {
    return guarded("ask about an event", backend, [&] {
      return event->get_info<sycl::info::event::command_execution_status>() ==
             sycl::info::event_command_status::complete;
    });
  }

  sycl::event* event;
};

}  // namespace

void check_process(const Backend& backend) {
  if (fork_count() == forks_at_load) return;
  fail<DeviceError>(backend.info().id,
                    "a forked process cannot use a device that its parent had opened");
}

void note_exit() { is_exiting = true; }

Ref<const DeviceEvent> SyclQueue::record() {
  return guarded("record an event", backend_, [&] {
    return Ref<const DeviceEvent>(new SyclEvent(backend_, queue_.ext_oneapi_submit_barrier()));
  });
}

void SyclQueue::wait_for(const DeviceEvent& event) {
  guarded("order two queues", backend_,
          [&] { queue_.ext_oneapi_submit_barrier({*static_cast<const SyclEvent&>(event).event}); });
}

void SyclQueue::drain() {
  guarded("wait for the device", backend_, [&] { queue_.wait_and_throw(); });
}

void SyclQueue::copy(void* to, const void* from, size_t bytes) {
  // DPC++'s shortcut, `queue.memcpy`, overtakes a barrier that is waiting for a host task.
  submit("copy", [&](sycl::queue& queue) {
    queue.submit([&](sycl::handler& handler) { handler.memcpy(to, from, bytes); });
  });
}

void SyclQueue::run_foreign(void (*launch)(const void*, void*), const void* context) {
  submit("launch", [&](sycl::queue& queue) { launch(context, &queue); });
}

}  // namespace strida::detail::sycl_backend
