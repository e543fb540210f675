// The parts of the module. Types come first, so that signatures can name them.
#pragma once

#include "arguments.hpp"

namespace strida::python {

void bind_errors(nb::module_& module);
void bind_dtypes(nb::module_& module);
void bind_devices(nb::module_& module);
nb::class_<Array> bind_tensor(nb::module_& module);
void bind_elementwise(nb::module_& module, nb::class_<Array>& tensor);
void bind_creation(nb::module_& module);
void bind_manipulation(nb::module_& module);
void bind_reductions(nb::module_& module, nb::class_<Array>& tensor);
void bind_indexing(nb::module_& module);
void bind_sorting(nb::module_& module);
void bind_products(nb::module_& module, nb::class_<Array>& tensor);
void bind_fft(nb::module_& module);
void bind_linalg(nb::module_& module);
void bind_special(nb::module_& module);
void bind_statistics(nb::module_& module);
void bind_interpolation(nb::module_& module);
void bind_numpy(nb::module_& module);
void bind_files(nb::module_& module);
void bind_scalar(nb::module_& module);
void bind_compile(nb::module_& module);
void bind_transforms(nb::module_& module);
void bind_signatures(nb::module_& module);

/// The result of a call: computed now, or under `fuse` recorded.
inline Array result(const Expr& value) { return Array::of(value); }

/// Several results on one device, which share their work.
ArrayTuple results(const std::vector<Expr>& values);

/// The result of a call that waits for its data, and so cannot be recorded. It gets tensors.
template <class Call, class... Values>
auto waiting_for(const Call& call, const Values&... values) {
  return [&](const auto&... tensors) {
    return without_gil([&] { return call(tensors...); });
  }(Tensor(values.array().tensor())...);
}

/// A call's `*operands`.
std::vector<Array> arrays_of(const char* operation, const nb::args& args);

}  // namespace strida::python
