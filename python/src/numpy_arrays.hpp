// The subclasses of `Tensor` that `strida.numpy` defines.
#pragma once

#include "arguments.hpp"

namespace strida::python {

/// Which class of Python's an array has.
enum class Flavor {
  Plain,
  NumpyArray,
  NumpyScalar,    ///< One element, which cannot be changed.
  NumpyGathered,  ///< In a trace, a copy where NumPy would give a view.
};

/// Once, with the classes of the flavours after the first.
void set_numpy_classes(nb::handle array, nb::handle scalar, nb::handle gathered);

Flavor flavor_of(nb::handle tensor);
nb::object with_flavor(Array array, Flavor flavor);

/// As NumPy gives what it computes: a scalar where that has no axis.
nb::object as_numpy_result(Array array);

}  // namespace strida::python
