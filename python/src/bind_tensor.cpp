// The `Tensor` type, but for its arithmetic.
#include <sstream>

#include <nanobind/stl/tuple.h>
#include <strida/detail/exchange.hpp>

#include "bindings.hpp"
#include "conversions.hpp"
#include "subscript.hpp"

namespace strida::python {

using detail::fail;

namespace {

using Self = nb::typed<nb::object, Array>;

Array transposed(const Array& array) {
  return array.mapped([](const Expr& x) { return x.transpose(); });
}

int64_t length_of(const char* operation, const Array& array) {
  if (array.rank() == 0) fail<DTypeError>(operation, "a 0-d tensor has no first axis");
  return array.shape()[0];
}

Array copy_of(const Array& array) {
  if (array.tag()) return copy_of(array.whole()).tagged(array.tag());
  const Layout layout = array.outline().layout();
  if (layout.is_contiguous(Order::RowMajor) || !layout.is_contiguous(Order::ColMajor)) {
    return result(array.expr());
  }
  return transposed(result(transposed(array).expr()));
}

void bind_facts(nb::class_<Array>& type) {
  type.def_prop_ro(
          "shape", [](const Array& self) { return to_tuple(self.shape()); },
          "The length of each axis.")
      .def_prop_ro(
          "strides", [](const Array& self) { return to_tuple(self.outline().strides()); },
          "The distance between neighbours along each axis, in elements and not in bytes.")
      .def_prop_ro("ndim", &Array::rank, "The number of axes.")
      .def_prop_ro(
          "size", [](const Array& self) { return detail::product(self.shape()); },
          "The number of elements.")
      .def_prop_ro("dtype", &Array::dtype, "The type of the elements.")
      .def_prop_ro("device", &Array::device, "Where the elements are.")
      .def_prop_ro(
          "is_writable", [](const Array& self) { return self.outline().is_writable(); },
          "False for read-only memory, and for a view whose elements overlap, as in a broadcast.")
      .def("__contains__",
           [](const Array& self, const Value& value) {
             const Array found = result(any(self.expr() == value.operand(self.dtype())));
             return nb::cast<bool>(to_number("in", found.tensor()));
           })
      .def("__len__", [](const Array& self) { return length_of("len", self); })
      .def(
          "__array_namespace__",
          [](const Array& /*self*/, const std::optional<std::string>& version) {
            if (version) {
              find_word("api_version", *version,
                        {"2021.12", "2022.12", "2023.12", "2024.12", "2025.12"});
            }
            return nb::module_::import_("strida");
          },
          nb::kw_only(), "api_version"_a = nb::none(),
          nb::sig("def __array_namespace__(self, *, api_version: str | None = None) -> typing.Any"),
          "The module `strida`.");
}

void bind_views(nb::class_<Array>& type) {
  const auto add_view = [&](const char* name, Array (*view_of)(const Array&), const char* doc) {
    // `x.T += y` ends by setting the attribute, and must not raise once it has written.
    const auto write = [view_of](const Array& self, const Value& value) {
      set_item(view_of(self), nb::ellipsis(), value.object);
    };
    type.def_prop_rw(
        name, [view_of](const Array& self) { return view_of(self); }, write, doc);
  };
  add_view("T", transposed, "A view with the axes in reverse order.");
  add_view(
      "mT", [](const Array& self) { return self.mapped(matrix_transpose); },
      "A view with the last two axes swapped.");
  add_view(
      "real", [](const Array& self) { return self.real(); }, "A view of the real parts.");
  type.def_prop_rw(
          "imag", &Array::imag,
          [](const Array& self, const Value& value) {
            if (!detail::is_complex(self.dtype()))
              fail<DTypeError>("imag", "a ", self.dtype(), " tensor has no imaginary parts to set");
            set_item(self.imag(), nb::ellipsis(), value.object);
          },
          "A view of the imaginary parts; zeros if there are none.")
      .def("__getitem__", &get_item, nb::arg().none(),
           nb::sig("def __getitem__(self, key: Key, /) -> Tensor"),
           "NumPy's indexing. It gives a view unless the key has a list or an array in it.")
      .def("__setitem__", &set_item, nb::arg().none(), nb::arg(),
           nb::sig("def __setitem__(self, key: Key, value: Nested, /) -> None"),
           "Writes the value, broadcast, as if all of it were computed first.")
      .def(
          "__iter__",
          [](const Self& self) {
            length_of("iter", nb::cast<const Array&>(self));
            return own(PySeqIter_New(self.ptr()));
          },
          nb::sig("def __iter__(self) -> collections.abc.Iterator[Tensor]"));
}

void bind_copies(nb::class_<Array>& type) {
  type.def("copy", &copy_of, "A dense copy, column-major if this is, else row-major.")
      .def("__copy__", &copy_of)
      .def("__deepcopy__", [](const Array& self, nb::handle /*memo*/) { return copy_of(self); })
      .def(
          "to_device",
          [](const Array& self, const DeviceLike& device, const std::optional<Stream>& stream) {
            std::optional<UseStream> scope;
            if (stream) scope.emplace(*stream);
            return converted("to_device", self, {.device = device.get()}, {});
          },
          "device"_a, nb::kw_only(), "stream"_a = nb::none(),
          "The same elements if they are on that device, else a copy there.")
      .def(
          "to",
          [](const Array& self, const MaybeDevice& device, const MaybeDType& dtype,
             const std::optional<std::string>& order, const std::optional<std::string>& memory) {
            Options options = {.dtype = given(dtype), .device = given(device)};
            if (!order && !memory) return converted("to", self, options, {});
            if (order) options.order = choose<Order>("to", *order, {"C", "F"});
            if (memory)
              options.memory = choose<Memory>("to", *memory, {"device", "shared", "pinned"});
            const Tensor& tensor = self.tensor();
            return Array(without_gil([&] { return tensor.to(options); }));
          },
          "device"_a = nb::none(), nb::kw_only(), "dtype"_a = nb::none(), "order"_a = nb::none(),
          "memory"_a = nb::none(),
          "The same elements if nothing differs, else a copy. The order is 'C' or 'F', and the\n"
          "memory 'device', 'shared' or 'pinned'.")
      .def(
          "assign",
          [](const Self& self, const Value& value) {
            set_item(nb::cast<const Array&>(self), nb::ellipsis(), value.object);
            return self;
          },
          "value"_a, "`self[...] = value`.")
      .def(
          "copy_from",
          [](const Self& self, const Value& source) {
            const Tensor from = source.array().tensor();
            const Tensor& target = nb::cast<const Array&>(self).target();
            without_gil([&] { target.copy_from(from); });
            return self;
          },
          "source"_a, "As `assign`, from a tensor on any device.");
}

/// The only element, as an argument of one of Python's own conversions.
nb::object element_for(const char* conversion, const Array& array, detail::Kind most) {
  if (detail::kind_of(array.dtype()) > most) {
    fail<DTypeError>(conversion, "it is not defined for ", array.dtype());
  }
  return to_number(conversion, array.tensor());
}

std::string to_text(const Array& array) {
  const Tensor& tensor = array.tensor();
  std::ostringstream out;
  without_gil([&] { out << tensor; });
  return out.str();
}

std::string represent(const Array& array) {
  constexpr std::string_view opening = "Tensor(";
  std::string out(opening);
  for (const char letter : to_text(array)) {
    if (out.back() == '\n' && letter != '\n') out.append(opening.size(), ' ');
    out += letter;
  }
  if (detail::product(array.shape()) == 0) out += detail::text(", shape=", array.shape());
  out += detail::text(", dtype=", array.dtype());
  if (array.device() != Device()) out += detail::text(", device='", array.device().id(), "'");
  return out + ")";
}

void bind_reading(nb::class_<Array>& type) {
  using detail::Kind;
  type.def(
          "item", [](const Array& self) { return to_number("item", self.tensor()); },
          nb::sig("def item(self) -> typing.Any"), "The only element, as a Python number.")
      .def(
          "tolist", [](const Array& self) { return to_list(self.tensor()); },
          nb::sig("def tolist(self) -> typing.Any"), "The elements, as nested lists of numbers.")
      .def("__bool__",
           [](const Array& self) { return bool(nb::bool_(to_number("bool", self.tensor()))); })
      .def("__int__",
           [](const Array& self) {
             return nb::borrow<nb::int_>(
                 own(PyNumber_Long(element_for("int", self, Kind::Floating).ptr())));
           })
      .def("__float__",
           [](const Array& self) { return nb::float_(element_for("float", self, Kind::Floating)); })
      .def(
          "__complex__",
          [](const Array& self) {
            return nb::handle(reinterpret_cast<PyObject*>(&PyComplex_Type))(
                to_number("complex", self.tensor()));
          },
          nb::sig("def __complex__(self) -> complex"))
      .def("__index__",
           [](const Array& self) {
             if (self.rank() != 0 || !detail::is_integer(self.dtype())) {
               fail<DTypeError>("index", "it needs a 0-d integer tensor, not ", self.dtype(),
                                " of shape ", self.shape());
             }
             return nb::int_(to_number("index", self.tensor()));
           })
      .def(
          "__round__",
          [](const Array& self, nb::handle digits) {
            return nb::builtins()["round"](element_for("round", self, Kind::Floating), digits);
          },
          "ndigits"_a = nb::none(),
          nb::sig("def __round__(self, ndigits: int | None = None) -> typing.Any"))
      .def("__format__",
           [](const Array& self, const nb::str& format) {
             const bool is_plain = nb::len(format) == 0 || self.rank() != 0;
             const nb::object shown =
                 is_plain ? nb::cast(to_text(self)) : to_number("format", self.tensor());
             return nb::borrow<nb::str>(own(PyObject_Format(shown.ptr(), format.ptr())));
           })
      .def("__str__", &to_text)
      .def("__repr__", &represent);
}

/// A pickle's content: a version, the dtype, the shape, the device, whether the bytes are in
/// column-major order, and the bytes. Users keep pickles, so every version must go on loading.
using State = std::tuple<int, std::string, IntList, std::string, bool, nb::bytes>;
constexpr int pickle_version = 1;

nb::tuple reduce(const Array& array) {
  const Tensor& tensor = array.tensor();
  const bool by_columns = !tensor.layout().is_contiguous(Order::RowMajor) &&
                          tensor.layout().is_contiguous(Order::ColMajor);
  const nb::object bytes =
      own(PyBytes_FromStringAndSize(nullptr, tensor.size() * detail::size_of(tensor.dtype())));
  const Tensor place = wrap(static_cast<void*>(PyBytes_AS_STRING(bytes.ptr())), tensor.dtype(),
                            Layout(tensor.shape(), by_columns ? Order::ColMajor : Order::RowMajor));
  without_gil([&] { place.copy_from(tensor); });
  return nb::make_tuple(
      nb::module_::import_("copyreg").attr("__newobj__"), nb::make_tuple(nb::type<Array>()),
      nb::make_tuple(pickle_version, to_string(tensor.dtype()), to_tuple(tensor.shape()),
                     tensor.device().id(), by_columns, bytes));
}

void restore(Array& self, const nb::tuple& given_state) {
  State state;
  if (!nb::try_cast(given_state, state) || std::get<0>(state) != pickle_version) {
    fail<Error>("unpickle", "the tensor is damaged, or is from a later version of Strida");
  }
  const nb::bytes& bytes = std::get<5>(state);
  const DType dtype = DTypeLike{nb::cast(std::get<1>(state))}.get();
  const Order order = std::get<4>(state) ? Order::ColMajor : Order::RowMajor;
  const Layout layout(std::get<2>(state), order);
  if (static_cast<size_t>(layout.size()) * element_size(dtype) != bytes.size()) {
    fail<Error>("unpickle", bytes.size(), " bytes are not ", dtype, " of shape ", layout.shape());
  }
  const Tensor stored = wrap(bytes.data(), dtype, layout);
  new (&self) Array(without_gil([&] {
    return empty(layout, {.dtype = dtype, .device = Device(std::get<3>(state))}).copy_from(stored);
  }));
}

void bind_exchange(nb::class_<Array>& type) {
  type.def("__dlpack__", &to_dlpack, nb::kw_only(), "stream"_a = nb::none(),
           "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none(),
           "A DLPack capsule over the elements. The consumer's stream waits for Strida's work.")
      .def(
          "__dlpack_device__",
          [](const Array& self) { return detail::dlpack_device(self.device()); },
          "The device's type and number in DLPack.")
      // NumPy tries the buffer protocol first. This gives it the reason where that failed, or it
      // would read a tensor on a GPU as a sequence, one element at a time.
      .def(
          "__array__",
          [](const Self& self, nb::handle dtype, nb::handle copy) {
            return nb::module_::import_("numpy").attr("asarray")(
                own(PyMemoryView_FromObject(self.ptr())), "dtype"_a = dtype, "copy"_a = copy);
          },
          "dtype"_a = nb::none(), "copy"_a = nb::none(),
          nb::sig("def __array__(self, dtype: typing.Any = None, copy: bool | None = None) -> "
                  "typing.Any"))
      .def("__reduce__", &reduce, nb::sig("def __reduce__(self) -> tuple[typing.Any, ...]"))
      .def("__setstate__", &restore,
           nb::sig("def __setstate__(self, state: tuple[typing.Any, ...], /) -> None"));
  // Above NumPy's scalars, so that `scalar * tensor` is left to Strida. Below its arrays, or
  // `array += tensor` would bind a new tensor and write nothing.
  type.attr("__array_priority__") = -1.0;
}

}  // namespace

nb::class_<Array> bind_tensor(nb::module_& module) {
  static PyType_Slot slots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(&get_buffer)},
                                {Py_bf_releasebuffer, reinterpret_cast<void*>(&release_buffer)},
                                {0, nullptr}};
  nb::class_<Array> type(module, "Tensor", nb::type_slots(slots), nb::is_weak_referenceable(),
                         "An N-dimensional array on a device. `asarray` and `zeros` make one.");
  bind_facts(type);
  bind_views(type);
  bind_copies(type);
  bind_reading(type);
  bind_exchange(type);
  return type;
}

}  // namespace strida::python
