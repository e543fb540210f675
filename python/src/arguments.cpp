#include "arguments.hpp"

#include <algorithm>
#include <complex>

#include "conversions.hpp"

namespace strida::python {

using detail::fail;

namespace {

Device& chosen_device() {
  static Device device;
  return device;
}

bool has_buffer(nb::handle object) {
  return PyObject_CheckBuffer(object.ptr()) != 0 && !PyBytes_Check(object.ptr());
}

Scalar from_int(PyObject* integer, std::optional<DType> meant_for) {
  int overflow = 0;
  const long long value = PyLong_AsLongLongAndOverflow(integer, &overflow);
  if (overflow == 0) return value;
  if (const auto large = PyLong_AsUnsignedLongLong(integer); PyErr_Occurred() == nullptr) {
    return large;
  }
  PyErr_Clear();
  if (!meant_for || !detail::is_inexact(*meant_for)) {
    raise(PyExc_OverflowError, "no integer dtype holds a Python int of more than 64 bits");
  }
  const double rounded = PyLong_AsDouble(integer);
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  return rounded;
}

bool read_integer(nb::handle object, IntList& list) {
  if (PyBool_Check(object.ptr())) return false;
  const Py_ssize_t value = PyNumber_AsSsize_t(object.ptr(), PyExc_OverflowError);
  if (value == -1 && PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    return false;
  }
  list.push_back(value);
  return true;
}

}  // namespace

Array* as_array(nb::handle object) {
  static const nb::handle type = nb::type<Array>();
  const bool is_array =
      PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(type.ptr()));
  return is_array && nb::inst_ready(object) ? nb::inst_ptr<Array>(object) : nullptr;
}

const Scalar* as_scalar(nb::handle object) {
  static const nb::handle type = nb::type<Scalar>();
  return object.type().is(type) && nb::inst_ready(object) ? nb::inst_ptr<Scalar>(object) : nullptr;
}

bool is_foreign_scalar(nb::handle object) {
  Py_buffer view;
  if (PyObject_GetBuffer(object.ptr(), &view, PyBUF_FULL_RO) != 0) {
    PyErr_Clear();
    return false;
  }
  const int rank = view.ndim;
  PyBuffer_Release(&view);
  return rank == 0;
}

bool is_python_number(nb::handle object) {
  return PyLong_Check(object.ptr()) || PyFloat_Check(object.ptr()) || PyComplex_Check(object.ptr());
}

bool is_list(nb::handle object) {
  return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr()) || PyRange_Check(object.ptr());
}

bool has_numpy_protocol(nb::handle object) {
  // The type is asked first, since a property may copy a whole image.
  return !object.is_type() &&
         (nb::hasattr(object.type(), "__array__") ||
          nb::hasattr(object.type(), "__array_interface__") || nb::hasattr(object, "__array__") ||
          nb::hasattr(object, "__array_interface__"));
}

int64_t to_integer(nb::handle object) {
  const Py_ssize_t value = PyNumber_AsSsize_t(object.ptr(), nullptr);
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return value;
}

bool read_integers(nb::handle object, IntList& list) noexcept {
  list = {};
  if (!PyTuple_Check(object.ptr()) && read_integer(object, list)) return true;
  if (PySequence_Check(object.ptr()) == 0 || PyUnicode_Check(object.ptr())) return false;
  const nb::object items = nb::steal(PySequence_Tuple(object.ptr()));
  if (!items.is_valid()) {
    PyErr_Clear();
    return false;
  }
  for (const nb::handle item : nb::borrow<nb::tuple>(items)) {
    if (!read_integer(item, list)) return false;
  }
  return true;
}

DType default_dtype(const Scalar& number) {
  if (detail::is_complex(number.dtype())) return DType::Complex128;
  return detail::is_floating(number.dtype()) ? DType::Float64 : Expr(number).dtype();
}

Device default_device() { return chosen_device(); }
void set_default_device(Device device) { chosen_device() = device; }

bool Number::accepts(nb::handle object) {
  return is_python_number(object) || as_array(object) != nullptr || as_scalar(object) != nullptr ||
         is_foreign_scalar(object);
}

Scalar Number::scalar(std::optional<DType> meant_for) const {
  PyObject* number = object.ptr();
  if (PyFloat_Check(number)) return PyFloat_AS_DOUBLE(number);
  if (PyBool_Check(number)) return number == Py_True;
  if (PyLong_Check(number)) return from_int(number, meant_for);
  if (PyComplex_Check(number)) {
    return std::complex(PyComplex_RealAsDouble(number), PyComplex_ImagAsDouble(number));
  }
  if (const Scalar* own = as_scalar(object)) return *own;
  if (const Array* array = as_array(object))
    return Number{to_number("item", array->tensor())}.scalar();
  return Number{detail::untraced([&] { return to_number("item", from_buffer(object).tensor); })}
      .scalar();
}

bool Value::accepts(nb::handle object) {
  return Operand::accepts(object) || has_numpy_protocol(object);
}

bool Operand::accepts(nb::handle object) {
  return as_array(object) != nullptr || is_python_number(object) || has_buffer(object) ||
         is_list(object) || as_scalar(object) != nullptr;
}

bool Value::is_number() const {
  return as_array(object) == nullptr &&
         (is_python_number(object) || as_scalar(object) != nullptr || is_foreign_scalar(object));
}

Array Value::array() const {
  if (const Array* array = as_array(object)) return *array;
  // Its owner may write to a buffer at any time, so a recorded call cannot wait to read it.
  return to_array(object, {}, is_recording() ? std::optional(true) : std::nullopt);
}

Value::operator Expr() const {
  const Array* own = as_array(object);
  return own != nullptr ? own->expr() : array().expr();
}

Expr Value::operand(std::optional<DType> beside) const {
  if (const Array* own = as_array(object)) return own->expr();
  return is_number() ? Expr(Number{object}.scalar(beside)) : array().expr();
}

Expr Value::source(DType target) const {
  const Array* own = as_array(object);
  return own != nullptr ? own->source() : operand(target);
}

Expr Value::beside(const Array& other) const {
  if (is_number() || as_array(object) != nullptr) return operand(other.dtype());
  return to_array(object, {.device = other.device()}, true).expr();
}

std::pair<Expr, Expr> operands(const Value& x, const Value& y, std::optional<Device> device) {
  if (!x.is_number()) {
    Expr first = x;
    Expr second = y.operand(first.dtype());
    return {std::move(first), std::move(second)};
  }
  const Expr second = y.is_number() ? to_array(y.object, {.device = device}, {}).expr() : y;
  return {x.operand(second.dtype()), second};
}

std::optional<DType> DTypeLike::find() const {
  if (DType dtype{}; nb::try_cast(object, dtype, false)) return dtype;
  const std::pair<const PyTypeObject*, DType> builtins[] = {{&PyBool_Type, DType::Bool},
                                                            {&PyLong_Type, DType::Int64},
                                                            {&PyFloat_Type, DType::Float64},
                                                            {&PyComplex_Type, DType::Complex128}};
  for (const auto& [type, dtype] : builtins) {
    if (static_cast<const void*>(object.ptr()) == type) return dtype;
  }
  // NumPy has both `float32`, a type, and `dtype("float32")`.
  const nb::object word = nb::getattr(object, object.is_type() ? "__name__" : "name", object);
  for (int i = 0; nb::isinstance<nb::str>(word) && i <= static_cast<int>(DType::Complex128); ++i) {
    if (word.equal(nb::cast(to_string(static_cast<DType>(i))))) return static_cast<DType>(i);
  }
  return std::nullopt;
}

DType DTypeLike::get() const {
  if (const auto dtype = find()) return *dtype;
  fail<DTypeError>("dtype", as_array(object) != nullptr ? "a tensor" : nb::repr(object).c_str(),
                   " is not one of Strida's dtypes");
}

DType DTypeLike::get_or_tensors() const {
  const Array* array = as_array(object);
  return array != nullptr ? array->dtype() : get();
}

bool DeviceLike::accepts(nb::handle object) {
  return nb::isinstance<nb::str>(object) || nb::isinstance<Device>(object);
}

Device DeviceLike::get() const {
  if (!nb::isinstance<nb::str>(object)) return nb::cast<Device>(object);
  const auto id = nb::cast<std::string>(object);
  return without_gil([&] { return Device(id); });  // It may load a plug-in.
}

size_t find_word(const char* operation, const std::string& word,
                 std::initializer_list<std::string_view> words) {
  const auto* found = std::ranges::find(words, word);
  if (found != words.end()) return found - words.begin();
  std::string choices;
  for (const std::string_view choice : words) {
    choices += detail::text(choices.empty() ? "'" : ", '", choice, "'");
  }
  fail<Error>(operation, "'", word, "' is not one of ", choices);
}

std::string name_of_type(nb::handle object) { return Py_TYPE(object.ptr())->tp_name; }

void raise(PyObject* type, const std::string& message) {
  PyErr_SetString(type, message.c_str());
  throw nb::python_error();
}

}  // namespace strida::python
