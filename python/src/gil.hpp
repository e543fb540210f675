// Letting other Python threads run, and coming back to Python from Strida's own code.
#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

#include "api/binding.hpp"

namespace strida::python {

namespace binding = detail::binding;

namespace nb = nanobind;

/// Runs the handlers of any signals that have come, and throws what they raise.
inline void check_signals() {
  if (::gettid() != ::getpid()) return;  // Python runs them on its main thread alone.
  const nb::gil_scoped_acquire acquire;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

/// Lets go of the GIL for its scope, in which Ctrl-C stops long work on the CPU.
class ReleaseGil {
 public:
  ReleaseGil() = default;
  ReleaseGil(const ReleaseGil&) = delete;
  ReleaseGil& operator=(const ReleaseGil&) = delete;
  ~ReleaseGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      // At exit, Python before 3.14 ends a daemon thread here by unwinding it, which would abort
      // the process. Later ones leave it waiting, and so does this.
      for (;;) ::pause();
    }
  }

 private:
  detail::Interruptible interruptible_{check_signals};
  PyThreadState* state_ = PyEval_SaveThread();
};

/// The work must neither touch nor drop a Python object or an `Array`.
template <class Work>
auto without_gil(const Work& work) {
  const ReleaseGil release;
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
