// Letting other Python threads run, and coming back to Python from Strida's own code.
#pragma once

#include <nanobind/nanobind.h>

namespace strida::python {

namespace nb = nanobind;

/// The work must neither touch nor drop a Python object or an `Array`.
template <class Work>
auto without_gil(const Work& work) {
  const nb::gil_scoped_release release;
  return work();
}

/// For the last handle on another library's memory, which may go on any thread, and even after the
/// interpreter has. Then nothing is left to tell.
template <class Work>
void with_gil_if_alive(const Work& work) {
  if (!nb::is_alive() || Py_IsInitialized() == 0) return;
  const nb::gil_scoped_acquire acquire;
  const nb::error_scope keep_any_exception;
  work();
}

}  // namespace strida::python
