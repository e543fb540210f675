// Devices, streams and events. Whatever marks or waits for work first computes what `fuse` holds.
#include <memory>

#include <strida/cuda.hpp>

#include "bindings.hpp"

namespace strida::python {
namespace {

/// The `with` blocks that this thread is in.
thread_local std::vector<std::unique_ptr<UseStream>> entered;

template <class T>
void synchronize(const T& work) {
  flush();
  without_gil([&] { work.synchronize(); });
}

void bind_device(nb::module_& module) {
  nb::class_<Device>(module, "Device", "A place where tensors live and kernels run.")
      .def(
          "__init__", [](Device* self, const DeviceLike& id) { new (self) Device(id.get()); },
          "id"_a = "cpu", "'cpu', 'cuda:N' or 'sycl:N'; a kind alone means its first device.")
      .def_static("best", &Device::best, nb::call_guard<ReleaseGil>(),
                  "The device that STRIDA_DEVICE names; else the first GPU; else the CPU.")
      .def_prop_ro("kind", &Device::kind, "'cpu', 'cuda' or 'sycl'.")
      .def_prop_ro("id", &Device::id, "What the constructor takes, such as 'cuda:0'.")
      .def_prop_ro("name", &Device::name, "The maker's name for the hardware.")
      .def_prop_ro("memory_bytes", &Device::memory_bytes, "The size of its memory.")
      .def_prop_ro("is_gpu", &Device::is_gpu, "False for the CPU, also as a SYCL device.")
      .def("synchronize", &synchronize<Device>, "Waits for all queued work.")
      .def(
          "__eq__",
          [](Device self, const DeviceLike& other) {
            return nb::str(other.object).equal(nb::cast(self.id()));
          },
          nb::is_operator(), nb::sig("def __eq__(self, other: object, /) -> bool"),
          "A device also equals its id.")
      .def("__hash__", [](Device self) { return nb::hash(nb::cast(self.id())); })
      .def("__str__", &Device::id)
      .def("__repr__", [](Device self) { return detail::text("Device('", self.id(), "')"); })
      .def(
          "__reduce__",
          [](Device self) { return nb::make_tuple(nb::type<Device>(), nb::make_tuple(self.id())); },
          nb::sig("def __reduce__(self) -> tuple[typing.Any, ...]"));
}

void bind_streams(nb::module_& module) {
  nb::class_<Event>(module, "Event", "A point in a stream's work.")
      .def_prop_ro("device", &Event::device, "The device of its stream.")
      .def("is_done", &Event::is_done, "Whether the work before it has finished.")
      .def("synchronize", &Event::synchronize, nb::call_guard<ReleaseGil>(),
           "Waits for the work before it.");

  nb::class_<Stream>(module, "Stream",
                     "A queue of work on a device. `with stream:` sends this thread's work to it.")
      .def(
          "__init__",
          [](Stream* self, const DeviceLike& device) { new (self) Stream(device.get()); },
          "device"_a, "A new stream.")
      .def_static(
          "default_of", [](const DeviceLike& device) { return Stream::default_of(device.get()); },
          "device"_a,
          "Where work goes outside any `with`. On CUDA it is the legacy default stream.")
      .def_static(
          "current", [](const DeviceLike& device) { return Stream::current(device.get()); },
          "device"_a, "Where this thread's work goes now.")
      .def_prop_ro("device", &Stream::device, "The device that runs it.")
      .def("synchronize", &synchronize<Stream>, "Waits for its work.")
      .def(
          "record",
          [](const Stream& self) {
            flush();
            return self.record();
          },
          "The end of the work queued so far.")
      .def("wait", &Stream::wait, "event"_a, nb::call_guard<ReleaseGil>(),
           "Makes later work wait for the event.")
      .def(
          "__eq__", [](const Stream& a, const Stream& b) { return a == b; }, nb::is_operator(),
          nb::sig("def __eq__(self, other: object, /) -> bool"))
      .def("__hash__", [](const Stream& self) { return std::hash<const void*>()(&self.queue()); })
      .def("__enter__",
           [](const Stream& self) {
             flush();
             entered.push_back(std::make_unique<UseStream>(self));
             return self;
           })
      .def(
          "__exit__",
          [](const Stream& /*self*/, const nb::args& /*exception*/) {
            if (entered.empty()) detail::fail<Error>("Stream", "this thread has entered none");
            const std::unique_ptr<UseStream> scope = std::move(entered.back());
            entered.pop_back();
            flush();
          },
          nb::sig("def __exit__(self, *exception: object) -> None"));

  module.def(
      "adopt_cuda_stream",
      [](std::uintptr_t stream, const MaybeDevice& device) {
        auto* native = std::bit_cast<CUstream_st*>(stream);
        return device ? adopt_cuda_stream(native, device->get()) : adopt_cuda_stream(native);
      },
      "stream"_a, "device"_a = nb::none(),
      "A `cudaStream_t`, such as PyTorch's `stream.cuda_stream`, as a Stream. It stays yours.");
  module.def(
      "cuda_stream",
      [](const Stream& stream) { return reinterpret_cast<std::uintptr_t>(cuda_stream(stream)); },
      "stream"_a, "A stream's `cudaStream_t`, valid while the Stream lives.");
}

}  // namespace

void bind_devices(nb::module_& module) {
  bind_device(module);
  bind_streams(module);
  module.def("devices", &devices, nb::call_guard<ReleaseGil>(),
             "Every usable device, the CPU first.");
  module.def("default_device", &default_device,
             "Where new tensors go when no device is given: at first, the CPU.");
  module.def(
      "set_default_device", [](const DeviceLike& device) { set_default_device(device.get()); },
      "device"_a, "Sets the default device, for every thread.");
  module.def("set_threads", &set_threads, "count"_a, nb::call_guard<ReleaseGil>(),
             "Sets how many threads CPU kernels use. 0 restores the default.");
  module.def("_set_nvidia_packages", &binding::set_nvidia_packages);
  module.def("threads", &threads, "How many threads CPU kernels use.");
  module.def(
      "release_memory",
      [](const MaybeDevice& device) {
        const std::optional<Device> chosen = given(device);
        without_gil([&] { chosen ? release_memory(*chosen) : release_memory(); });
      },
      "device"_a = nb::none(),
      "Gives back the freed memory that is kept for reuse: one device's, or that of all.");
  module.def(
      "set_pool_limit",
      [](const DeviceLike& device, std::optional<size_t> bytes) {
        without_gil([&, chosen = device.get()] { set_pool_limit(chosen, bytes); });
      },
      "device"_a, "bytes"_a.none(),
      "Sets how much freed memory a device keeps. None restores the default.");
  module.def(
      "pooled_bytes", [](const DeviceLike& device) { return pooled_bytes(device.get()); },
      "device"_a, "How much freed memory a device is keeping now.");
}

}  // namespace strida::python
