#include <strida/stream.hpp>

#include <algorithm>

#include "core/text.hpp"
#include "runtime/registry.hpp"
#include "runtime/tracing.hpp"

namespace strida {

using namespace detail;

namespace {

void require_kind(const char* kind, Device device) {
  if (device.kind() != kind)
    fail<DeviceError>("Stream", device.id(), " is not a ", kind, " device");
}

Stream adopt_owned(Backend& backend, void* native) {
  std::unique_ptr<NativeQueue> queue = backend.adopt_queue(native);
  return queue ? Stream(backend.open_queue(std::move(queue))) : Stream::default_of(Device(backend));
}

}  // namespace

const DeviceEvent& Event::event() const {
  if (!event_) fail<Error>("Event", "it marks nothing: it is default-constructed or moved from");
  return *event_;
}

Device Event::device() const { return Device(event().backend); }
bool Event::is_done() const { return event().is_done(); }

void Event::synchronize() const {
  event().wait();
  event().backend.check_fault();
}

Stream::Stream(Device device)
    : queue_(device.backend().open_queue(device.backend().make_queue(false))) {}

Stream Stream::default_of(Device device) {
  return Stream(Ref<Queue>::share(&device.backend().default_queue()));
}

Stream Stream::current(Device device) {
  return Stream(Ref<Queue>::share(&current_queue(device.backend())));
}

Queue& Stream::queue() const {
  if (!queue_) fail<Error>("Stream", "it has no queue: it is default-constructed or moved from");
  return *queue_;
}

Device Stream::device() const { return Device(queue().backend()); }
Event Stream::record() const { return Event(queue().native().record()); }

void Stream::synchronize() const {
  queue().native().drain();
  queue().backend().check_fault();
}

void Stream::wait(const Event& event) const {
  if (event.device() == device()) {
    queue().native().wait_for(event.event());
  } else {
    event.synchronize();
  }
}

UseStream::UseStream(Stream stream) : stream_(std::move(stream)) { push_queue(stream_.queue()); }

// NOLINTNEXTLINE(bugprone-exception-escape): the constructor found the queue.
UseStream::~UseStream() { pop_queue(stream_.queue()); }

Stream detail::adopt_stream(const char* kind, Device device, void* native) {
  require_kind(kind, device);
  Backend& backend = device.backend();
  // These name a stream of whichever device is meant: CUDA's default, legacy and per-thread ones.
  const bool is_alias = reinterpret_cast<std::uintptr_t>(native) <= 2;
  if (!is_alias && !backend.owns_queue(native)) {
    fail<DeviceError>("adopt", "the stream does not belong to ", device.id());
  }
  return adopt_owned(backend, native);
}

void* detail::native_stream(const char* kind, const Stream& stream) {
  if (active_trace != nullptr) {
    fail<TraceError>("native_stream",
                     "a launch of your own cannot be traced: make it between compiled calls, or "
                     "write it with transform or generate");
  }
  require_kind(kind, stream.device());
  return stream.queue().native().handle();
}

Stream detail::adopt_stream(const char* kind, void* native) {
  const Device first(kind);  // Says what is missing.
  const auto which = std::ranges::find(plugin_kinds, first.kind()) - plugin_kinds.begin();
  for (Backend* backend : plugin(which).devices) {
    if (backend->owns_queue(native)) return adopt_owned(*backend, native);
  }
  fail<DeviceError>("adopt", "the stream belongs to none of Strida's ", kind, " devices");
}

}  // namespace strida
