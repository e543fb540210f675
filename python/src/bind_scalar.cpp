// `Scalar`: a number that a compiled function takes anew at each call.
#include "bindings.hpp"
#include "conversions.hpp"

namespace strida::python {
namespace {

/// A number, but no tensor: those have their own reflected operators.
struct PlainNumber : Number {
  static constexpr auto name = nb::detail::const_name("complex | Scalar");
  static bool accepts(nb::handle object) {
    return as_array(object) == nullptr && Number::accepts(object);
  }
};

void bind_scalar_arithmetic(nb::class_<Scalar>& type) {
  const std::pair<std::string, char> operators[] = {
      {"add", '+'}, {"sub", '-'}, {"mul", '*'}, {"truediv", '/'}, {"pow", '^'}};
  for (const auto& each : operators) {
    const char symbol = each.second;
    type.def(("__" + each.first + "__").c_str(),
             [symbol](const Scalar& self, const PlainNumber& other) {
               return Scalar::combine(symbol, self, other.scalar(self.dtype()));
             },
             nb::is_operator());
    type.def(("__r" + each.first + "__").c_str(),
             [symbol](const Scalar& self, const PlainNumber& other) {
               return Scalar::combine(symbol, other.scalar(self.dtype()), self);
             },
             nb::is_operator());
  }
  type.def("__neg__", [](const Scalar& self) { return -self; });
  type.def("__pos__", [](const Scalar& self) { return self; });
}

/// Each needs the value, and so raises in a trace.
void bind_scalar_reading(nb::class_<Scalar>& type) {
  const std::pair<const char*, int> comparisons[] = {{"__eq__", Py_EQ}, {"__ne__", Py_NE},
                                                     {"__lt__", Py_LT}, {"__le__", Py_LE},
                                                     {"__gt__", Py_GT}, {"__ge__", Py_GE}};
  for (const auto& each : comparisons) {
    type.def(
        each.first,
        [test = each.second](const Scalar& self, const PlainNumber& other) {
          return own(PyObject_RichCompare(to_number(self).ptr(),
                                          to_number(other.scalar(self.dtype())).ptr(), test))
                     .ptr() == Py_True;
        },
        nb::is_operator(),
        nb::sig(detail::text("def ", each.first, "(self, other: typing.Any, /) -> bool").c_str()));
  }
  type.def("__hash__", [](const Scalar& self) { return nb::hash(to_number(self)); })
      .def("__bool__", [](const Scalar& self) { return self.real() != 0 || self.imag() != 0; })
      .def("__int__",
           [](const Scalar& self) {
             return nb::borrow<nb::int_>(own(PyNumber_Long(to_number(self).ptr())));
           })
      .def("__index__",
           [](const Scalar& self) {
             return nb::borrow<nb::int_>(own(PyNumber_Index(to_number(self).ptr())));
           })
      .def("__float__", [](const Scalar& self) { return nb::float_(to_number(self)); })
      .def("__repr__", [](const Scalar& self) {
        return detail::text(
            "Scalar(",
            detail::is_bound(self) ? "bound at each call" : nb::repr(to_number(self)).c_str(), ")");
      });
}

}  // namespace

void bind_scalar(nb::module_& module) {
  nb::class_<Scalar> type(
      module, "Scalar", nb::is_final(),
      "A number that a compiled function takes anew at each call, with no new trace.\n\n"
      "Like a Python number, it takes the dtype of the tensors that it meets.");
  type.def(
      "__init__",
      [](Scalar* self, const PlainNumber& value) {
        new (self) Scalar(value.scalar(DType::Float64));
      },
      "value"_a);
  // So that NumPy's scalars leave `scalar * this` to it.
  type.attr("__array_ufunc__") = nb::none();
  bind_scalar_arithmetic(type);
  bind_scalar_reading(type);
}

}  // namespace strida::python
