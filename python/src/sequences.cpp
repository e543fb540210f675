// Numbers and nested lists, in both directions; and the choice that `asarray` makes.
#include <algorithm>
#include <complex>

#include "conversions.hpp"
#include "masks.hpp"

namespace strida::python {

using detail::fail;

namespace {

using Complex = std::complex<double>;

/// Calls `visit` with a value of the widest C++ type of a dtype's kind.
template <class Visit>
auto with_widest_type(DType dtype, const Visit& visit) {
  if (dtype == DType::Bool) return visit(false);
  if (detail::is_signed(dtype)) return visit(int64_t{});
  if (detail::is_unsigned(dtype)) return visit(uint64_t{});
  return detail::is_floating(dtype) ? visit(0.0) : visit(Complex());
}

template <class T>
nb::object to_python(T value) {
  return nb::cast(value);
}
nb::object to_python(Complex value) {
  return own(PyComplex_FromDoubles(value.real(), value.imag()));
}

template <class T>
nb::object nest(const std::vector<T>& values, std::span<const int64_t> shape, size_t& next) {
  if (shape.empty()) return to_python(static_cast<T>(values[next++]));
  nb::list list;
  for (int64_t i = 0; i < shape[0]; ++i) list.append(nest(values, shape.subspan(1), next));
  return nb::borrow(list);
}

bool offers_memory(nb::handle object) {
  return PyObject_CheckBuffer(object.ptr()) != 0 || nb::hasattr(object, "__dlpack__");
}

bool is_array_like(nb::handle object) {
  if (PyList_CheckExact(object.ptr()) || PyTuple_CheckExact(object.ptr())) return false;
  return offers_memory(object) || has_numpy_protocol(object) || as_scalar(object) != nullptr;
}

/// NumPy's reading of an object that has one of its protocols.
nb::object through_numpy(nb::handle object, std::optional<bool> copy) {
  const nb::object asarray = nb::module_::import_("numpy").attr("asarray");
  return copy == false ? asarray(object, "copy"_a = false) : asarray(object);
}

/// A copy of the items, since reading one may run code that changes a list.
nb::tuple items_of(nb::handle object, size_t depth) {
  if (PySequence_Check(object.ptr()) == 0 || PyUnicode_Check(object.ptr())) {
    fail<DTypeError>("asarray", "'", name_of_type(object),
                     "' is not a number, a sequence or an array");
  }
  if (depth >= max_rank) fail<ShapeError>("asarray", "the nesting is deeper than ", max_rank);
  return nb::borrow<nb::tuple>(own(PySequence_Tuple(object.ptr())));
}

template <class T>
T value_as(const Scalar& value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(value.bits());
  } else if constexpr (std::is_same_v<T, double>) {
    return value.real();
  } else {
    return {value.real(), value.imag()};
  }
}

/// The numbers of a nested sequence, in row-major order.
class Numbers {
 public:
  explicit Numbers(std::optional<DType> dtype) : dtype_(dtype) {}

  /// False if it meets an array.
  bool add(nb::handle object, size_t depth) {
    if (is_python_number(object)) {
      if (depth != shape_.size()) refuse(depth);
      is_complete_ = true;
      values_.push_back(Number{nb::borrow(object)}.scalar(dtype_));
      return true;
    }
    if (!is_list(object) && is_array_like(object)) {
      return false;
    }
    const nb::tuple items = items_of(object, depth);
    const auto length = static_cast<int64_t>(items.size());
    if (!is_complete_) shape_.push_back(length);
    is_complete_ = is_complete_ || length == 0;
    if (depth >= shape_.size() || shape_[depth] != length) refuse(depth);
    for (const nb::handle item : items) {
      if (!add(item, depth + 1)) return false;
    }
    return true;
  }

  Tensor make(Options options) const {
    const DType found = common_dtype();
    const DType dtype = dtype_.value_or(found);
    // Integers go to an integer dtype exactly, or not at all.
    const bool is_exact = detail::is_integer(dtype) && !has_inexact();
    for (const Scalar& value : values_) {
      if (detail::is_integer(dtype) && !detail::is_inexact(value.dtype()) &&
          detail::compare_to_range(value, dtype) != 0) {
        raise(PyExc_OverflowError, detail::text("asarray: ", dtype, " cannot hold the number ",
                                                detail::to_string(value)));
      }
    }
    options.dtype = dtype;
    return with_widest_type(is_exact ? dtype : found, [&](auto kind) {
      using T = decltype(kind);
      std::vector<std::conditional_t<std::is_same_v<T, bool>, unsigned char, T>> wide;
      wide.reserve(values_.size());
      for (const Scalar& value : values_) wide.push_back(value_as<T>(value));
      return without_gil([&] {
        return detail::from_values(shape_, dtype_of<T>, wide.data(), wide.size(), options);
      });
    });
  }

 private:
  bool has_inexact() const {
    return std::ranges::any_of(
        values_, [](const Scalar& value) { return detail::is_inexact(value.dtype()); });
  }

  DType common_dtype() const {
    DType widest = values_.empty() ? DType::Float64 : DType::Bool;
    bool has_negative = false;
    for (const Scalar& value : values_) {
      widest = std::max(widest, value.dtype());
      has_negative = has_negative || value.real() < 0;
    }
    return widest == DType::UInt64 && has_negative ? DType::Float64 : widest;
  }

  [[noreturn]] static void refuse(size_t depth) {
    fail<ShapeError>("asarray", "the sequence is ragged: its items differ in shape at depth ",
                     depth);
  }

  std::optional<DType> dtype_;
  Shape shape_;
  bool is_complete_ = false;  ///< Whether the first item has been followed to its end.
  std::vector<Scalar> values_;
};

/// The device of the first `Tensor` in a nested sequence.
std::optional<Device> device_within(nb::handle object, size_t depth) {
  if (const Array* array = as_array(object)) return array->device();
  if (is_python_number(object) || is_array_like(object)) return std::nullopt;
  for (const nb::handle item : items_of(object, depth)) {
    if (const auto device = device_within(item, depth + 1)) return device;
  }
  return std::nullopt;
}

/// A sequence that has arrays in it. A `Tensor` moves only if asked to; the rest goes to `place`.
Expr stacked(nb::handle object, const Options& options, Device place, size_t depth) {
  if (as_array(object) != nullptr) return to_array(object, options, {}).expr();
  const bool is_leaf = is_python_number(object) || is_array_like(object);
  const nb::tuple items = is_leaf ? nb::tuple() : items_of(object, depth);
  if (items.empty()) return to_array(object, {.dtype = options.dtype, .device = place}, {}).expr();
  std::vector<Expr> slices;
  for (const nb::handle item : items) slices.push_back(stacked(item, options, place, depth + 1));
  return stack(slices);
}

Array from_nested_arrays(nb::handle object, const Options& options) {
  const auto place = options.device ? options.device : device_within(object, 0);
  const Expr whole = stacked(object, options, place.value_or(default_device()), 0);
  return without_gil([&] { return eval(whole); });  // Now: some may be other libraries' memory.
}

}  // namespace

Array converted(const char* operation, const Array& array, const Options& options,
                std::optional<bool> copy) {
  const DType dtype = options.dtype.value_or(array.dtype());
  const Device device = options.device.value_or(array.device());
  const bool changes = dtype != array.dtype() || device != array.device();
  if (changes && copy == false) {
    fail<Error>(operation, "going from ", array.dtype(), " on ", array.device().id(), " to ", dtype,
                " on ", device.id(), " needs a copy, but copy is False");
  }
  if (!changes && copy != true) return array;
  if (device == array.device())
    return elementwise([dtype](const Array& x) { return astype(x.expr(), dtype); }, array);
  const Tensor& tensor = array.tensor();
  return without_gil([&] { return tensor.to(options); });
}

Array to_array(nb::handle object, const Options& options, std::optional<bool> copy) {
  if (const Array* array = as_array(object)) return converted("asarray", *array, options, copy);
  if (const Scalar* number = as_scalar(object)) {
    const Options wanted = {.dtype = options.dtype.value_or(default_dtype(*number)),
                            .device = options.device.value_or(default_device())};
    return without_gil([&] { return full({}, *number, wanted); });
  }
  if (!is_python_number(object) && is_array_like(object)) {
    if (!offers_memory(object)) return to_array(through_numpy(object, copy), options, copy);
    // A JAX array on a GPU has the buffer protocol too, which raises.
    const bool is_on_host = !nb::hasattr(object, "__dlpack_device__") ||
                            object.attr("__dlpack_device__")()[0].equal(nb::int_(1));
    const Imported imported = is_on_host && PyObject_CheckBuffer(object.ptr()) != 0
                                  ? from_buffer(object)
                                  : from_dlpack(object, options.device, copy);
    if (imported.is_copy && copy == false) {
      fail<Error>("asarray",
                  "a buffer that is misaligned or of the other byte order needs a "
                  "copy, but copy is False");
    }
    Array array =
        converted("asarray", imported.tensor, options, imported.is_copy ? std::nullopt : copy);
    array.tensor();  // Now, while the memory holds what it does.
    return array;
  }
  if (copy == false)
    fail<Error>("asarray", "a '", name_of_type(object), "' needs a copy, but copy is False");
  Numbers numbers(options.dtype);
  if (!numbers.add(object, 0)) return from_nested_arrays(object, options);
  return numbers.make({.device = options.device.value_or(default_device())});
}

nb::object to_number(const char* operation, const Tensor& tensor) {
  if (tensor.size() != 1) {
    fail<ShapeError>(operation, "shape ", tensor.shape(), " has ", tensor.size(),
                     " elements, not exactly one");
  }
  return with_widest_type(tensor.dtype(), [&](auto kind) {
    return to_python(without_gil([&] { return tensor.item<decltype(kind)>(); }));
  });
}

nb::object to_number(const Scalar& number) {
  return with_widest_type(number.dtype(),
                          [&](auto kind) { return to_python(value_as<decltype(kind)>(number)); });
}

nb::object to_list(const Tensor& tensor) {
  return with_widest_type(tensor.dtype(), [&](auto kind) {
    size_t next = 0;
    return nest(without_gil([&] { return tensor.to_vector<decltype(kind)>(); }),
                std::span(tensor.shape().data(), tensor.shape().size()), next);
  });
}

}  // namespace strida::python
