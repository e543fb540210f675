// DLPack's protocol for Python, in both directions. Debian's dlpack.h is older than version 1, so
// the two managed structures are declared here around nanobind's `DLTensor`.
#include <memory>

#include <nanobind/ndarray.h>
#include <strida/detail/exchange.hpp>

#include "conversions.hpp"

namespace strida::python {
namespace {

constexpr std::uint32_t major_version = 1;
constexpr std::uint64_t read_only_flag = 1;
constexpr std::uint64_t copied_flag = 2;
constexpr auto complex_code = static_cast<std::uint8_t>(nb::dlpack::dtype_code::Complex);

struct Legacy {
  static constexpr const char* fresh = "dltensor";
  static constexpr const char* used = "used_dltensor";

  nb::dlpack::dltensor tensor;
  void* context;
  void (*deleter)(Legacy*);
};

struct Versioned {
  static constexpr const char* fresh = "dltensor_versioned";
  static constexpr const char* used = "used_dltensor_versioned";

  std::uint32_t version[2];
  void* context;
  void (*deleter)(Versioned*);
  std::uint64_t flags;
  nb::dlpack::dltensor tensor;
};

template <class Managed>
nb::object make_capsule(const std::shared_ptr<const Tensor>& tensor,
                        std::optional<std::intptr_t> stream, bool is_copy) {
  struct Capsuled {
    Managed managed;
    std::shared_ptr<const Tensor> tensor;
    Shape shape;
    Strides strides;
  };
  constexpr bool has_flags = std::is_same_v<Managed, Versioned>;
  if (!has_flags && binding::is_read_only(*tensor)) {
    raise(PyExc_BufferError,
          "__dlpack__: the tensor is read-only, which needs a max_version of at least (1, 0)");
  }
  const detail::Exchanged facts =
      without_gil([&] { return detail::describe_for_export(*tensor, stream, has_flags); });
  auto kept = std::make_unique<Capsuled>(Capsuled{{}, tensor, tensor->shape(), tensor->strides()});
  Managed& managed = kept->managed;
  managed.tensor = {facts.data,         {facts.device_type, facts.device_id},
                    tensor->rank(),     {facts.code, facts.bits, facts.lanes},
                    kept->shape.data(), kept->strides.data()};
  managed.context = kept.get();
  managed.deleter = [](Managed* self) { delete static_cast<Capsuled*>(self->context); };
  if constexpr (has_flags) {
    managed.version[0] = major_version;
    managed.flags = (tensor->is_writable() ? 0 : read_only_flag) | (is_copy ? copied_flag : 0);
  }
  nb::object capsule = own(PyCapsule_New(&managed, Managed::fresh, [](PyObject* self) {
    if (PyCapsule_IsValid(self, Managed::fresh) == 0) return;  // A consumer has taken it.
    auto* untaken = static_cast<Managed*>(PyCapsule_GetPointer(self, Managed::fresh));
    untaken->deleter(untaken);
  }));
  static_cast<void>(kept.release());
  return capsule;
}

template <class Managed>
Imported take_capsule(nb::handle capsule) {
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Managed::fresh));
  std::uint64_t flags = 0;
  if constexpr (std::is_same_v<Managed, Versioned>) {
    if (managed->version[0] != major_version) {
      raise(PyExc_BufferError, detail::text("from_dlpack: the tensor is of DLPack version ",
                                            managed->version[0], ", not ", major_version));
    }
    flags = managed->flags;
  }
  const auto release = [](void* context) {
    auto* self = static_cast<Managed*>(context);
    if (self->deleter != nullptr) with_gil_if_alive([&] { self->deleter(self); });
  };
  const nb::dlpack::dltensor& in = managed->tensor;
  const size_t alignment = in.dtype.bits / (in.dtype.code == complex_code ? 16 : 8);
  if (alignment > 1 &&
      (reinterpret_cast<std::uintptr_t>(in.data) + in.byte_offset) % alignment != 0)
    raise(PyExc_BufferError, "from_dlpack: the elements are not aligned, and so cannot be shared");
  Tensor tensor = detail::import_exchanged({in.data, in.device.device_type, in.device.device_id,
                                            in.dtype.code, in.dtype.bits, in.dtype.lanes},
                                           in.byte_offset, in.ndim, in.shape, in.strides,
                                           (flags & read_only_flag) == 0, {release, managed});
  PyCapsule_SetName(capsule.ptr(), Managed::used);
  return {std::move(tensor), (flags & copied_flag) != 0};
}

nb::dict arguments_for(nb::handle object, std::optional<Device> device, std::optional<bool> copy) {
  const nb::object place = object.attr("__dlpack_device__")();
  const auto type = static_cast<std::int32_t>(to_integer(place[0]));
  const auto number = static_cast<std::int32_t>(to_integer(place[1]));
  nb::dict arguments;
  Device source;
  try {
    source = without_gil([&] { return detail::device_from_dlpack(type, number); });
  } catch (const DeviceError& error) {
    // From a device that Strida lacks, only the producer can bring it.
    if (!device || copy == false) raise(PyExc_BufferError, error.what());
    arguments["dl_device"] = detail::dlpack_device(source);
  }
  if (const auto stream = dlpack_stream(source)) arguments["stream"] = *stream;
  return arguments;
}

nb::object ask_producer(nb::handle object, const nb::dict& arguments, std::optional<bool> copy) {
  const nb::object method = object.attr("__dlpack__");
  const nb::tuple version = nb::make_tuple(major_version, 0);
  try {
    return copy ? method(**arguments, "max_version"_a = version, "copy"_a = *copy)
                : method(**arguments, "max_version"_a = version);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
  }
  // A producer that does not know of `copy`, or is from before there were versions.
  return copy ? ask_producer(object, arguments, {}) : method(**arguments);
}

Imported import_from(nb::handle object, const nb::dict& arguments, std::optional<bool> copy) {
  const nb::object capsule = ask_producer(object, arguments, copy);
  if (PyCapsule_IsValid(capsule.ptr(), Versioned::fresh) != 0)
    return take_capsule<Versioned>(capsule);
  if (PyCapsule_IsValid(capsule.ptr(), Legacy::fresh) != 0) return take_capsule<Legacy>(capsule);
  raise(PyExc_BufferError, detail::text("from_dlpack: __dlpack__ of '", name_of_type(object),
                                        "' gave no unused DLPack capsule"));
}

}  // namespace

Imported from_dlpack(nb::handle object, std::optional<Device> device, std::optional<bool> copy) {
  const nb::dict arguments = arguments_for(object, device, copy);
  try {
    return import_from(object, arguments, copy);
  } catch (const nb::python_error& error) {
    if (copy == false || !error.matches(PyExc_BufferError)) throw;
  }
  // What cannot be shared may yet be copied; and what the producer will not copy, Strida can.
  return import_from(object, arguments, copy ? std::nullopt : std::optional(true));
}

nb::object to_dlpack(const Array& array, std::optional<std::intptr_t> stream,
                     std::optional<std::pair<int, int>> max_version,
                     std::optional<DlpackDevice> device, std::optional<bool> copy) {
  Device place = array.device();
  try {
    if (device) place = detail::device_from_dlpack(device->first, device->second);
  } catch (const DeviceError&) {
    device->first = -1;
  }
  if (device && *device != detail::dlpack_device(place)) {
    raise(PyExc_BufferError, "__dlpack__: dl_device is not one of Strida's devices");
  }
  const bool moves = place != array.device();
  if (moves && copy == false) {
    raise(PyExc_BufferError, detail::text("__dlpack__: going from ", array.device().id(), " to ",
                                          place.id(), " needs a copy, but copy is False"));
  }
  const auto tensor = converted("__dlpack__", array, {.device = place}, copy).lend();
  const bool is_copy = moves || copy == true;
  return max_version && max_version->first >= static_cast<int>(major_version)
             ? make_capsule<Versioned>(tensor, stream, is_copy)
             : make_capsule<Legacy>(tensor, stream, is_copy);
}

}  // namespace strida::python
