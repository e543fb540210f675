// `x[key]` and `x[key] = value`, by NumPy's rules.
#pragma once

#include "arguments.hpp"

namespace strida::python {

/// A view for integers, slices, `None` and `...`; a new array if the key has arrays in it.
Array get_item(const Array& array, nb::handle key);
void set_item(const Array& array, nb::handle key, nb::handle value);

}  // namespace strida::python
