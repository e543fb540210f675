// Queues of work on a device. Strida orders its own work across them, by the memory that it reads
// and writes, so a program gives the same results with streams as without.
#pragma once

#include <strida/detail/ref.hpp>
#include <strida/device.hpp>

namespace strida {

/// A point in a stream's work. Copies are handles on the same point.
class Event {
 public:
  /// No event. Any use but assignment throws `Error`.
  Event() = default;
  explicit Event(detail::Ref<const detail::DeviceEvent> event)
      : event_(static_cast<decltype(event)&&>(event)) {}

  Device device() const;
  /// Whether the work before it has finished. It does not wait.
  bool is_done() const;
  /// Waits for the work before it. Throws `DeviceError` if any of that failed.
  void synchronize() const;

  /// For the library's own use.
  const detail::DeviceEvent& event() const;

 private:
  detail::Ref<const detail::DeviceEvent> event_;
};

/// A queue that runs its work in order, and alongside other queues. Copies are handles on the same
/// one, and dropping the last does not wait. On the CPU, work is done when its call returns.
class Stream {
 public:
  /// No stream. Any use but assignment throws `Error`.
  Stream() = default;
  /// A new stream.
  explicit Stream(Device device);
  explicit Stream(detail::Ref<detail::Queue> queue)
      : queue_(static_cast<decltype(queue)&&>(queue)) {}

  /// Where work goes outside any `UseStream`. On CUDA it is the legacy default stream.
  static Stream default_of(Device device);
  /// Where this thread's work goes now.
  static Stream current(Device device);

  Device device() const;
  /// Waits for its work. Throws `DeviceError` if any of that failed.
  void synchronize() const;
  /// The end of the work queued so far.
  Event record() const;
  /// Makes later work wait for the event. The host waits only if it is another device's.
  void wait(const Event& event) const;

  /// For the library's own use.
  detail::Queue& queue() const;
  friend bool operator==(const Stream& a, const Stream& b) {
    return a.queue_.get() == b.queue_.get();
  }

 private:
  detail::Ref<detail::Queue> queue_;
};

/// Sends this thread's work for the stream's device to that stream, until the end of the scope.
class UseStream {
 public:
  [[nodiscard]] explicit UseStream(Stream stream);
  UseStream(const UseStream&) = delete;
  UseStream& operator=(const UseStream&) = delete;
  ~UseStream();

 private:
  Stream stream_;
};

namespace detail {

/// A stream over a `cudaStream_t`, or over the `sycl::queue` at that address.
Stream adopt_stream(const char* kind, Device device, void* native);
/// The same, on whichever device of that kind it belongs to.
Stream adopt_stream(const char* kind, void* native);
/// The stream's `cudaStream_t`, or the address of its `sycl::queue`.
void* native_stream(const char* kind, const Stream& stream);

}  // namespace detail
}  // namespace strida
