#include "numpy_arrays.hpp"

#include <array>

namespace strida::python {
namespace {

/// By `Flavor`. They last as long as the process.
std::array<nb::handle, 4> flavor_classes;

}  // namespace

void set_numpy_classes(nb::handle array, nb::handle scalar, nb::handle gathered) {
  flavor_classes = {nb::type<Array>(), array.inc_ref(), scalar.inc_ref(), gathered.inc_ref()};
}

Flavor flavor_of(nb::handle tensor) {
  for (size_t i = 1; i < flavor_classes.size(); ++i) {
    if (tensor.type().is(flavor_classes[i])) return static_cast<Flavor>(i);
  }
  return Flavor::Plain;
}

nb::object with_flavor(Array array, Flavor flavor) {
  if (flavor == Flavor::Plain) return nb::cast(std::move(array));
  nb::object made = nb::inst_alloc(flavor_classes[static_cast<size_t>(flavor)]);
  new (nb::inst_ptr<Array>(made)) Array(std::move(array));
  nb::inst_mark_ready(made);
  return made;
}

nb::object as_numpy_result(Array array) {
  const bool is_scalar = !array.tag() && array.rank() == 0;
  return with_flavor(std::move(array), is_scalar ? Flavor::NumpyScalar : Flavor::NumpyArray);
}

}  // namespace strida::python
