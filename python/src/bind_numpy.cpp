// What `strida.numpy` does for nearly every line of a program: promote operands, and index. The
// rest of it is Python.
#include <algorithm>
#include <unordered_map>

#include "bindings.hpp"
#include "conversions.hpp"
#include "masks.hpp"
#include "numpy_arrays.hpp"
#include "subscript.hpp"

namespace strida::python {
namespace {

/// What NumPy promotes by: a dtype's number, or after those the kind of one of Python's numbers.
constexpr int dtype_count = static_cast<int>(DType::Complex128) + 1;
constexpr int operand_types = dtype_count + 3;

int weak_type(DType dtype) {
  return dtype == DType::Bool ? 0 : dtype_count + static_cast<int>(detail::kind_of(dtype)) - 1;
}

int operand_type(const Value& x) {
  PyObject* const object = x.object.ptr();
  if (const Array* array = as_array(x.object)) return static_cast<int>(array->dtype());
  if (PyFloat_CheckExact(object)) return weak_type(DType::Float64);
  if (PyLong_Check(object)) return weak_type(PyBool_Check(object) ? DType::Bool : DType::Int64);
  if (const Scalar* number = as_scalar(x.object)) return weak_type(number->dtype());
  const nb::object dtype = nb::getattr(x.object, "dtype", nb::none());
  if (dtype.is_none()) return weak_type(default_dtype(Number{x.object}.scalar()));
  return static_cast<int>(DTypeLike{dtype}.get());
}

/// A list or another library's array goes to the device of the other operand.
Value as_operand(nb::handle object, nb::handle other) {
  Value value{nb::borrow(object)};
  const Array* beside = as_array(other);
  if (as_array(object) != nullptr || value.is_number()) return value;
  const Device device = beside != nullptr ? beside->device() : default_device();
  return {nb::cast(
      to_array(object, {.device = device}, is_recording() ? std::optional(true) : std::nullopt))};
}

/// One of Strida's element-wise functions, with its operands promoted as one of NumPy's would.
class Ufunc {
 public:
  /// `resolve` takes the operands' types, and gives the dtype that each is converted to.
  Ufunc(const std::string& name, nb::object resolve) : resolve_(std::move(resolve)) {
    const auto functions = binding::elementwise_functions();
    const auto found = std::ranges::find_if(
        functions, [&](const auto& function) { return info(function.op).name == name; });
    if (found == functions.end()) detail::fail<Error>("ufunc", "there is no function ", name);
    function_ = *found;
  }

  nb::object unary(nb::handle object) {
    Value x = as_operand(object, object);
    const int type = operand_type(x);
    const DType dtype = loop_for(type, type)[0];
    if (x.is_number()) x.object = nb::cast(to_array(object, {.dtype = dtype}, {}));
    return as_numpy_result(
        elementwise([&](const Value& a) { return function_.unary(in_dtype(a, dtype)); }, x));
  }

  nb::object binary(nb::handle first, nb::handle second) {
    if (!Operand::accepts(first) || !Operand::accepts(second)) return nb::borrow(Py_NotImplemented);
    Value x = as_operand(first, second);
    const Value y = as_operand(second, x.object);
    const Loop loop = loop_for(operand_type(x), operand_type(y));
    if (x.is_number() && y.is_number())
      x.object = nb::cast(to_array(first, {.dtype = loop[0]}, {}));
    return as_numpy_result(elementwise(
        [&](const Value& a, const Value& b) {
          return function_.binary(in_dtype(a, loop[0]), second_operand(b, loop[1]));
        },
        x, y));
  }

  nb::object in_place(nb::handle self, nb::handle other) {
    if (!Operand::accepts(other)) return nb::borrow(Py_NotImplemented);
    const Value y = as_operand(other, self);
    auto& target = nb::cast<Array&>(self);
    const Loop loop = loop_for(static_cast<int>(target.dtype()), operand_type(y));
    if (detail::is_unsigned(target.dtype()) && detail::is_signed(loop[0])) {
      detail::fail<DTypeError>(name(), "a result of ", loop[0], " cannot be written in place of ",
                               target.dtype());
    }
    update_elementwise(
        name(), target, y,
        [&](Expr own, Expr operand) {
          if (own.dtype() != loop[0]) own = astype(std::move(own), loop[0]);
          return function_.binary(std::move(own), std::move(operand));
        },
        [&](const Value& b) { return second_operand(b, loop[1]); });
    return nb::borrow(self);
  }

 private:
  using Loop = std::array<DType, 2>;

  const char* name() const { return info(function_.op).name; }

  Loop loop_for(int first, int second) {
    const int key = first * operand_types + second;
    if (const auto found = loops_.find(key); found != loops_.end()) return found->second;
    const auto dtypes = nb::cast<std::vector<DType>>(
        function_.unary != nullptr ? resolve_(first) : resolve_(first, second));
    return loops_[key] = {dtypes.front(), dtypes.back()};
  }

  /// A number stays one where it can, since a function may have a cheaper form for it.
  Expr in_dtype(const Value& x, DType dtype) const {
    if (!x.is_number()) {
      Expr value = x;
      return value.dtype() == dtype ? value : astype(std::move(value), dtype);
    }
    const Scalar number = Number{x.object}.scalar(dtype);
    if (detail::is_half(dtype)) return astype(number, dtype);
    if (detail::is_integer(dtype) && info(function_.op).rule != detail::Rule::Compare &&
        !detail::is_bound(number) && detail::compare_to_range(number, dtype) != 0) {
      raise(PyExc_OverflowError, detail::text(name(), ": ", dtype, " cannot hold the number ",
                                              detail::to_string(number)));
    }
    return number;
  }

  Expr second_operand(const Value& x, DType dtype) const {
    if (function_.op == detail::ScalarOp::Pow && detail::is_integer(dtype) && x.is_number()) {
      const Scalar power = Number{x.object}.scalar();
      if (!detail::is_bound(power) && power.real() < 0)
        detail::fail<Error>("power", "an integer has no negative power: make one of them a float");
    }
    return in_dtype(x, dtype);
  }

  binding::ElementwiseFunction function_ = {};
  nb::object resolve_;
  std::unordered_map<int, Loop> loops_;
};

bool is_integer_scalar(nb::handle item) {
  return flavor_of(item) == Flavor::NumpyScalar && detail::is_integer(as_array(item)->dtype());
}

nb::object get_as_numpy(const Array& array, nb::handle key) {
  const nb::tuple items =
      PyTuple_Check(key.ptr()) ? nb::borrow<nb::tuple>(key) : nb::make_tuple(key);
  bool has_ellipsis = false;
  bool has_scalar = false;
  bool has_array = false;
  bool has_range = std::ssize(items) != array.rank();
  for (const nb::handle item : items) {
    const bool is_range = PySlice_Check(item.ptr()) || item.is_none() || item.is(Py_Ellipsis);
    has_ellipsis |= item.is(Py_Ellipsis);
    has_range |= is_range;
    has_scalar |= is_integer_scalar(item);
    has_array |= is_list(item) || (as_array(item) != nullptr && !is_integer_scalar(item));
  }
  // A scalar is an integer, which gives a view. Only its value says which.
  const bool needs_values = has_scalar && has_range && !has_array;
  if (needs_values && is_tracing()) return with_flavor(get_item(array, key), Flavor::NumpyGathered);
  if (needs_values) {
    nb::list known;
    for (const nb::handle item : items)
      known.append(is_integer_scalar(item) ? nb::int_(to_integer(item)) : nb::borrow(item));
    return get_as_numpy(array, nb::tuple(known));
  }
  Array part = get_item(array, key);
  if (has_ellipsis || part.tag() || part.rank() > 0)
    return with_flavor(std::move(part), Flavor::NumpyArray);
  return with_flavor(has_scalar || has_array ? part : result(part.expr()), Flavor::NumpyScalar);
}

/// A write converts to any dtype.
void set_as_numpy(const Array& array, nb::handle key, nb::handle value) {
  const DType dtype = array.dtype();
  bool fits = false;
  if (const Array* values = as_array(value)) {
    fits = detail::kind_of(values->dtype()) <= detail::kind_of(dtype);
  } else if (Number::accepts(value)) {
    const Scalar number = Number{nb::borrow(value)}.scalar(dtype);
    fits = detail::kind_of(number.dtype()) <= detail::kind_of(dtype) &&
           (detail::is_inexact(dtype) || detail::is_bound(number) ||
            detail::compare_to_range(number, dtype) == 0);
    if (detail::is_integer(dtype) && PyFloat_Check(value.ptr()))
      return set_as_numpy(array, key, own(PyNumber_Long(value.ptr())));
  }
  if (fits) return set_item(array, key, value);
  const std::optional<Device> device =
      as_array(value) != nullptr ? std::nullopt : std::optional(array.device());
  set_item(array, key, nb::cast(to_array(value, {.dtype = dtype, .device = device}, {})));
}

}  // namespace

void bind_numpy(nb::module_& module) {
  const auto signature = [](const char* name, const char* parameters) {
    return detail::text("def ", name, "(", parameters, ", /) -> typing.Any");
  };
  nb::class_<Ufunc>(module, "_Ufunc")
      .def(nb::init<std::string, nb::object>())
      .def("unary", &Ufunc::unary, nb::arg().none(),
           nb::sig(signature("unary", "self, x: object").c_str()))
      .def("binary", &Ufunc::binary, nb::arg().none(), nb::arg().none(),
           nb::sig(signature("binary", "self, x: object, y: object").c_str()))
      .def("in_place", &Ufunc::in_place, nb::arg().none(), nb::arg().none(),
           nb::sig(signature("in_place", "self, x: Tensor, y: object").c_str()));
  module.def("_set_numpy_classes", &set_numpy_classes);
  module.def("_get_as_numpy", &get_as_numpy, nb::arg(), nb::arg().none(),
             nb::sig(signature("_get_as_numpy", "x: Tensor, key: object").c_str()));
  module.def("_set_as_numpy", &set_as_numpy, nb::arg(), nb::arg().none(), nb::arg().none());
  module.def(
      "_as_ndarray", [](const Array& x) { return with_flavor(x, Flavor::NumpyArray); },
      nb::sig(signature("_as_ndarray", "x: Tensor").c_str()));
  module.def("_as_numpy_result", &as_numpy_result,
             nb::sig(signature("_as_numpy_result", "x: Tensor").c_str()));
  module.def("_as_tensor", [](const Array& x) { return x; });
  module.def("_read_only", [](const Array& x) { return x.read_only(); });
  module.def("_rebind", [](Array& x, const Array& other) { x = other; });
  module.def("_is_tracing", &is_tracing);
  module.def("_dtype_of", &default_dtype);
  module.def("_shares_memory", [](const Array& x, const Array& y) {
    return binding::may_overlap(x.tensor(), y.tensor());
  });
}

}  // namespace strida::python
