#include <algorithm>

#include "bindings.hpp"

namespace strida::python {
namespace {

bool is_of_kind(DType dtype, nb::handle kind) {
  if (nb::isinstance<nb::tuple>(kind)) {
    bool found = false;
    for (const nb::handle each : kind) found = is_of_kind(dtype, each) || found;
    return found;
  }
  if (!nb::isinstance<nb::str>(kind)) return dtype == DTypeLike{nb::borrow(kind)}.get();
  return isdtype(dtype, choose<DTypeKind>("isdtype", nb::cast<std::string>(kind),
                                          {"bool", "signed integer", "unsigned integer", "integral",
                                           "real floating", "complex floating", "numeric"}));
}

DType promoted(const nb::args& args) {
  std::vector<Expr> operands;
  DType alone = DType::Bool;
  bool has_dtype = false;
  for (const nb::handle item : args) {
    if (is_python_number(item)) {
      const Scalar number = Number{nb::borrow(item)}.scalar();
      alone = std::max(alone, default_dtype(number));
      operands.emplace_back(number);
    } else {
      has_dtype = true;
      operands.push_back(astype(0, DTypeLike{nb::borrow(item)}.get_or_tensors()));
    }
  }
  if (operands.empty()) detail::fail<Error>("result_type", "it needs at least one argument");
  return has_dtype ? binding::promoted_dtype("result_type", operands) : alone;
}

}  // namespace

void bind_dtypes(nb::module_& module) {
  nb::enum_<DType> dtypes(module, "DType", "The type of a tensor's elements.");
  for (int i = 0; i <= static_cast<int>(DType::Complex128); ++i) {
    dtypes.value(to_string(static_cast<DType>(i)).c_str(), static_cast<DType>(i));
  }
  dtypes.def("__repr__", [](DType dtype) { return "strida." + to_string(dtype); });
  dtypes.def("__str__", [](DType dtype) { return to_string(dtype); });
  dtypes.def(
      "__eq__",
      [](DType dtype, const DTypeLike& other) -> nb::object {
        const auto found = other.find();
        return found ? nb::bool_(*found == dtype) : nb::borrow(Py_NotImplemented);
      },
      nb::is_operator(), "As in NumPy, a dtype equals whatever names it.");
  dtypes.def_prop_ro(
      "itemsize", [](DType dtype) { return element_size(dtype); }, "The bytes in one element.");

  nb::class_<FloatInfo>(module, "FloatInfo", "The limits of a floating dtype.")
      .def_ro("bits", &FloatInfo::bits)
      .def_ro("eps", &FloatInfo::eps, "From 1 to the next value.")
      .def_ro("max", &FloatInfo::max)
      .def_ro("min", &FloatInfo::min)
      .def_ro("smallest_normal", &FloatInfo::smallest_normal)
      .def_ro("dtype", &FloatInfo::dtype)
      .def("__repr__", [](const FloatInfo& facts) {
        return nb::str("FloatInfo(bits={}, eps={}, max={}, min={}, smallest_normal={}, dtype={})")
            .format(facts.bits, facts.eps, facts.max, facts.min, facts.smallest_normal,
                    facts.dtype);
      });
  nb::class_<IntegerInfo>(module, "IntegerInfo", "The limits of an integer dtype.")
      .def_ro("bits", &IntegerInfo::bits)
      .def_ro("max", &IntegerInfo::max)
      .def_ro("min", &IntegerInfo::min)
      .def_ro("dtype", &IntegerInfo::dtype)
      .def("__repr__", [](const IntegerInfo& facts) {
        return detail::text("IntegerInfo(bits=", facts.bits, ", max=", facts.max,
                            ", min=", facts.min, ", dtype=", facts.dtype, ")");
      });

  module.def(
      "finfo", [](const DTypeLike& type) { return finfo(type.get_or_tensors()); }, "type"_a,
      nb::sig("def finfo(type: DTypeLike | Tensor) -> FloatInfo"),
      "The limits of a floating dtype, or of a complex one's parts.");
  module.def(
      "iinfo", [](const DTypeLike& type) { return iinfo(type.get_or_tensors()); }, "type"_a,
      nb::sig("def iinfo(type: DTypeLike | Tensor) -> IntegerInfo"),
      "The limits of an integer dtype.");
  module.def(
      "can_cast",
      [](const DTypeLike& from, const DTypeLike& to) {
        return can_cast(from.get_or_tensors(), to.get());
      },
      "from_"_a, "to"_a, nb::sig("def can_cast(from_: DTypeLike | Tensor, to: DTypeLike) -> bool"),
      "Whether promotion takes the first dtype to the second.");
  module.def(
      "isdtype",
      [](const DTypeLike& dtype, nb::handle kind) { return is_of_kind(dtype.get(), kind); },
      "dtype"_a, "kind"_a,
      nb::sig("def isdtype(dtype: DTypeLike, kind: DType | str | tuple[DType | str, ...]) -> bool"),
      "Whether a dtype is another, or of a kind such as 'real floating', or any of a tuple.");
  module.def("result_type", &promoted,
             nb::sig("def result_type(*arrays_and_dtypes: Tensor | DTypeLike | complex) -> DType"),
             "The dtype that these tensors, dtypes and numbers promote to.");
}

}  // namespace strida::python
