// `inspect.signature` sees a nanobind function as `(*args, **kwargs)`. So each gets a built-in
// function of CPython's in front of it, whose docstring starts with the signature. That also finds
// out which argument was at fault, where nanobind says only that some is.
#include <memory>

#include "bindings.hpp"

namespace strida::python {
namespace {

/// "f(x: tuple[int, int], *, n: int = 1) -> int" becomes "f(x, *, n=1)".
std::string without_types(std::string_view signature) {
  std::string plain;
  int depth = 0;
  bool is_in_type = false;
  for (const char letter : signature) {
    if (letter == ')' || letter == ']') --depth;
    if (depth == 0 && letter == ')') break;
    if (depth == 1 && (letter == ':' || letter == ',' || letter == '=')) is_in_type = letter == ':';
    if (letter == '(' || letter == '[') ++depth;
    if (!is_in_type && !(letter == ' ' && plain.ends_with('='))) plain += letter;
  }
  return plain + ")";
}

/// A built-in function counts as a plain one only if its `self` is a module. So each has a module
/// of its own, whose state is the function to call.
PyObject*& target_of(PyObject* holder) {
  return *static_cast<PyObject**>(PyModule_GetState(holder));
}

/// Takes over the `TypeError` that a call has raised.
void name_wrong_argument(nb::handle function, PyObject* const* args, Py_ssize_t count,
                         nb::handle names) {
  nb::python_error raised;
  try {
    nb::list values;
    const auto by_name = static_cast<Py_ssize_t>(names.is_valid() ? nb::len(names) : 0);
    for (Py_ssize_t i = 0; i < count + by_name; ++i) values.append(nb::handle(args[i]));
    nb::module_::import_("strida._arguments")
        .attr("reword")(raised.value(), function, values,
                        names.is_valid() ? nb::borrow(names) : nb::tuple());
    raised.restore();
  } catch (nb::python_error& other) {
    other.restore();
  }
}

PyObject* forward(PyObject* holder, PyObject* const* args, Py_ssize_t count, PyObject* names) {
  PyObject* const made = PyObject_Vectorcall(target_of(holder), args, count, names);
  if (made == nullptr && PyErr_ExceptionMatches(PyExc_TypeError) != 0)
    name_wrong_argument(target_of(holder), args, count, names);
  return made;
}

/// What it makes lasts as long as the process.
nb::object with_signature(nb::handle function) {
  struct Description {
    std::string name;
    std::string doc;
    PyMethodDef method;
  };
  static PyModuleDef holders = {
      PyModuleDef_HEAD_INIT, "strida", nullptr, sizeof(PyObject*), {}, {}, {}, {}, {}};
  const auto doc = nb::cast<std::string>(function.attr("__doc__"));
  const size_t gap = doc.find("\n\n");
  auto* kept = new Description{
      nb::cast<std::string>(function.attr("__name__")),
      without_types(doc) + "\n--" + (gap == std::string::npos ? "\n\n" : doc.substr(gap)),
      {}};
  kept->method = {kept->name.c_str(), std::bit_cast<PyCFunction>(&forward),
                  METH_FASTCALL | METH_KEYWORDS, kept->doc.c_str()};
  const nb::object holder = own(PyModule_Create(&holders));
  target_of(holder.ptr()) = function.inc_ref().ptr();
  return own(PyCFunction_NewEx(&kept->method, holder.ptr(), nb::str("strida").ptr()));
}

bool is_bound(nb::handle object) { return name_of_type(object).starts_with("nanobind.nb_"); }

/// Python finds operators through the type, and nobody asks for their signatures.
bool is_called_by_name(const std::string& name) {
  return !name.starts_with('_') || name == "__dlpack__" || name == "__array_namespace__";
}

void publish(const nb::dict& names) {
  for (const nb::handle name : nb::list(names)) {
    const nb::object member = names[name];
    if (!member.is_type() && is_bound(member)) names[name] = with_signature(member);
    if (!member.is_type() || !is_called_by_name(nb::cast<std::string>(name))) continue;
    // A pickle names a class by its module, and must not depend on where the class is made.
    member.attr("__module__") = "strida";
    const nb::object methods = member.attr("__dict__");
    for (const nb::handle key : nb::list(methods)) {
      const nb::object method = methods[key];
      if (name_of_type(method) == "nanobind.nb_method" &&
          is_called_by_name(nb::cast<std::string>(key))) {
        nb::setattr(member, key, own(PyInstanceMethod_New(with_signature(method).ptr())));
      }
    }
  }
}

}  // namespace

// The package calls it, since the stubs are made from the module as nanobind leaves it.
void bind_signatures(nb::module_& module) {
  module.def("_publish", &publish, nb::sig("def _publish(names: dict[str, object]) -> None"));
}

}  // namespace strida::python
