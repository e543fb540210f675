// Between tensors and Python's own data, and other libraries' arrays.
#pragma once

#include "arguments.hpp"

namespace strida::python {

/// A tensor from elsewhere, and whether it has memory of its own.
struct Imported {
  Tensor tensor;
  bool is_copy;
};

/// The standard's `asarray`.
Array to_array(nb::handle object, const Options& options, std::optional<bool> copy);
/// The array with these options: a copy always, never, or if need be.
Array converted(const char* operation, const Array& array, const Options& options,
                std::optional<bool> copy);

/// A `Scalar`'s value, as a Python number.
nb::object to_number(const Scalar& number);
/// A key's `bits` in Python: an int, or in a trace a bound `Scalar`.
inline nb::object seed_of(const random::Key& key) {
  return detail::is_bound(key.seed()) ? nb::cast(key.seed()) : nb::cast(key.bits());
}
/// The only element.
nb::object to_number(const char* operation, const Tensor& tensor);
nb::object to_list(const Tensor& tensor);

/// It copies only what is misaligned or of the other byte order.
Imported from_buffer(nb::handle object);
int get_buffer(PyObject* self, Py_buffer* view, int flags) noexcept;
void release_buffer(PyObject* self, Py_buffer* view) noexcept;

using DlpackDevice = std::pair<std::int32_t, std::int32_t>;

/// `device` is where it is wanted. A producer may be asked to copy it there.
Imported from_dlpack(nb::handle object, std::optional<Device> device, std::optional<bool> copy);
nb::object to_dlpack(const Array& array, std::optional<std::intptr_t> stream,
                     std::optional<std::pair<int, int>> max_version,
                     std::optional<DlpackDevice> device, std::optional<bool> copy);

}  // namespace strida::python
