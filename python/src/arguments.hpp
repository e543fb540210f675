// The types of the binding's parameters. A caster only says whether an object is of the right
// sort, since it cannot throw. Converting comes afterwards, where an error can name its cause.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "array.hpp"

namespace strida::python {

using namespace nb::literals;

/// The `Array` in a Python `Tensor`, or null for anything else.
Array* as_array(nb::handle object);
/// The number in a Python `Scalar`, or null for anything else.
const Scalar* as_scalar(nb::handle object);
bool is_python_number(nb::handle object);
/// Whether it is a 0-d array of another library. That counts as a number, so it may meet a tensor
/// on any device.
bool is_foreign_scalar(nb::handle object);
/// A list, a tuple or a range.
bool is_list(nb::handle object);

/// Whether it has `__array__` or `__array_interface__`, as a DataFrame or a Pillow image does.
bool has_numpy_protocol(nb::handle object);

/// An integer from anything with `__index__`. One beyond 64 bits saturates, so that it fails the
/// check of its range.
int64_t to_integer(nb::handle object);

/// The dtype that NumPy gives a number that stands alone.
DType default_dtype(const Scalar& number);
Device default_device();
void set_default_device(Device device);

/// A Python number, a `Scalar`, or a 0-d array of any library.
struct Number {
  static constexpr auto name = nb::detail::const_name("complex | Scalar | Tensor");
  static bool accepts(nb::handle object);

  /// An integer beyond 64 bits is a double if it is meant for a floating dtype, else an error.
  Scalar scalar(std::optional<DType> meant_for = {}) const;

  nb::object object;
};

/// A `Tensor`, a number, a list, or an object with the buffer protocol or one of NumPy's.
struct Value {
  static constexpr auto name = nb::detail::const_name("TensorLike");
  static bool accepts(nb::handle object);

  bool is_number() const;
  /// A number is a 0-d array of its default dtype.
  Array array() const;
  operator Expr() const;
  /// A number stays one, and takes the dtype and the device of what it meets.
  Expr operand(std::optional<DType> beside = {}) const;
  /// The same, for the value of a write.
  Expr source(DType target) const;
  /// The same beside an array, to whose device a list or another library's array goes.
  Expr beside(const Array& other) const;

  nb::object object;
};

/// The other side of an operator. What has only NumPy's protocols, such as a Series, is left to its
/// own operators.
struct Operand : Value {
  static bool accepts(nb::handle object);
};

inline detail::Limit limit_beside(const std::optional<Value>& value, const Array& other) {
  return value ? detail::Limit(value->beside(other)) : detail::Limit(none);
}

/// Two operands that promote together. If both are numbers they become arrays of default dtypes.
std::pair<Expr, Expr> operands(const Value& x, const Value& y, std::optional<Device> device = {});

/// A `DType`, its name, a Python type such as `float`, or one of NumPy's dtypes.
struct DTypeLike {
  static constexpr auto name = nb::detail::const_name("DTypeLike");
  static bool accepts(nb::handle object) { return !object.is_none(); }

  /// Nothing if the object names no dtype.
  std::optional<DType> find() const;
  DType get() const;
  /// It also takes a tensor, for its dtype.
  DType get_or_tensors() const;

  nb::object object;
};

struct DeviceLike {
  static constexpr auto name = nb::detail::const_name("Device | str");
  static bool accepts(nb::handle object);

  Device get() const;

  nb::object object;
};

/// The number of a diagonal, which may be any distance from the matrix.
struct Diagonal {
  static constexpr auto name = nb::detail::const_name("int");
  static bool accepts(nb::handle object) { return PyIndex_Check(object.ptr()) != 0; }

  int64_t get() const { return to_integer(object); }

  nb::object object;
};

using MaybeDType = std::optional<DTypeLike>;
using MaybeDevice = std::optional<DeviceLike>;
using MaybeAxes = std::optional<IntList>;

template <class Like>
auto given(const std::optional<Like>& argument) {
  return argument ? std::optional(argument->get()) : std::nullopt;
}

inline detail::AxisSet axis_set(const MaybeAxes& axes) {
  return axes ? detail::AxisSet(*axes) : detail::AxisSet::all();
}

/// The options of a new tensor, with these where the arguments are left out.
inline Options options_for(const MaybeDType& dtype, const MaybeDevice& device, DType usual,
                           Device place = default_device()) {
  return {.dtype = given(dtype).value_or(usual), .device = given(device).value_or(place)};
}

/// The position of a word among those that an argument takes. Throws `Error` for any other.
size_t find_word(const char* operation, const std::string& word,
                 std::initializer_list<std::string_view> words);
/// An enumerator by its name in Python. The words are in the order of the enumeration.
template <class Enum>
Enum choose(const char* operation, const std::string& word,
            std::initializer_list<std::string_view> words) {
  return static_cast<Enum>(find_word(operation, word, words));
}

inline PadMode pad_mode_of(const char* operation, const std::string& word) {
  return choose<PadMode>(operation, word, {"constant", "edge", "reflect", "symmetric", "wrap"});
}

/// The name of an object's type, for messages.
std::string name_of_type(nb::handle object);

[[noreturn]] void raise(PyObject* type, const std::string& message);

/// A new reference from Python's C API, which gives null once it has set an exception.
inline nb::object own(PyObject* made) {
  if (made == nullptr) throw nb::python_error();
  return nb::steal(made);
}

template <class List, class Convert>
nb::tuple to_tuple(const List& items, const Convert& convert) {
  nb::list list;
  for (const auto& item : items) list.append(convert(item));
  return nb::tuple(list);
}

using IntTuple = nb::typed<nb::tuple, int, nb::ellipsis>;
using ArrayTuple = nb::typed<nb::tuple, Array, nb::ellipsis>;

inline IntTuple to_tuple(const IntList& list) {
  return to_tuple(list, [](int64_t item) { return item; });
}

bool read_integers(nb::handle object, IntList& list) noexcept;

template <class T>
concept Lenient = requires(nb::handle object) {
  T::accepts(object);
  T::name;
};

}  // namespace strida::python

namespace nanobind::detail {

// NOLINTBEGIN(readability-identifier-naming): these names are nanobind's.
template <strida::python::Lenient T>
struct type_caster<T> {
  NB_TYPE_CASTER(T, T::name)

  bool from_python(handle object, uint8_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    value.object = borrow(object);
    return T::accepts(object);
  }
};

template <>
struct type_caster<strida::IntList> {
  NB_TYPE_CASTER(strida::IntList, const_name("int | collections.abc.Sequence[int]"))

  bool from_python(handle object, uint8_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    return strida::python::read_integers(object, value);
  }
};
// NOLINTEND(readability-identifier-naming)

}  // namespace nanobind::detail
