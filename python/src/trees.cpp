#include "trees.hpp"

#include <algorithm>
#include <bit>

#include "conversions.hpp"
#include "masks.hpp"

namespace strida::python {
namespace {

/// The word with which each node starts.
enum class Tag : int64_t {
  Tensor,
  NumpyArray,
  NumpyScalar,
  Scalar,
  Key,
  Tuple,
  NamedTuple,
  List,
  Dict,
  None,
  Bool,
  Int,
  Float,
  Static
};

constexpr int deepest_tree = 64;
constexpr size_t most_static_objects = 1024;

nb::handle key_type() {
  static PyObject* type = nullptr;  // Not initialised here, since an import may let go of the GIL.
  if (type == nullptr)
    type = nb::object(nb::module_::import_("strida.random").attr("Key")).release().ptr();
  return type;
}

}  // namespace

void TreeWriter::write(nb::handle object, int depth) {
  const auto start = [&](Tag tag) { flat_.add_word(static_cast<int64_t>(tag)); };
  PyObject* const raw = object.ptr();
  if (depth == deepest_tree)
    detail::fail<TraceError>("compile", "containers are nested more than ", deepest_tree,
                             " deep, or hold themselves");
  if (const Array* array = as_array(object)) {
    const Flavor flavor = flavor_of(object);
    has_numpy_ |= flavor != Flavor::Plain;
    // A carry's class may change from one iteration to the next, as where a number meets an array.
    start(role_ == Role::Carry || flavor == Flavor::Plain ? Tag::Tensor
          : flavor == Flavor::NumpyScalar                 ? Tag::NumpyScalar
                                                          : Tag::NumpyArray);
    return role_ != Role::Carry || array->has_memory() ? flat_.add(array->tensor())
                                                       : flat_.add(array->expr());
  }
  if (object.is_none()) return start(Tag::None);
  if (write_number(object)) return;
  if (object.type().is(key_type())) {
    start(Tag::Key);
    return flat_.add(random::Key(Number{object.attr("bits")}.scalar()).seed());
  }
  const bool is_named =
      PyTuple_Check(raw) && !PyTuple_CheckExact(raw) && nb::hasattr(object, "_fields");
  if (PyTuple_CheckExact(raw) || PyList_CheckExact(raw) || is_named) {
    const nb::tuple items(object);
    start(is_named ? Tag::NamedTuple : PyList_CheckExact(raw) ? Tag::List : Tag::Tuple);
    flat_.add_word(static_cast<int64_t>(items.size()));
    if (is_named) write_static(object.type());
    for (const nb::handle item : items) write(item, depth + 1);
  } else if (PyDict_CheckExact(raw)) {
    std::vector<std::pair<nb::object, nb::object>> items;
    for (const auto [key, value] : nb::borrow<nb::dict>(object))
      items.emplace_back(nb::borrow(key), nb::borrow(value));
    if (role_ == Role::Carry) {  // A body may give the keys in any order.
      for (const auto& item : items) number_of(item.first);
      std::ranges::sort(items, {}, [&](const auto& item) { return number_of(item.first); });
    }
    start(Tag::Dict);
    flat_.add_word(static_cast<int64_t>(items.size()));
    for (const auto& [key, value] : items) {
      write_static(key);
      write(value, depth + 1);
    }
  } else if (role_ != Role::Result && nb::hasattr(object, "__dlpack__") &&
             !is_foreign_scalar(object)) {
    start(Tag::Tensor);
    flat_.add(to_array(object, {}, {}).tensor());
  } else {
    start(Tag::Static);
    write_static(object);
  }
}

bool TreeWriter::write_number(nb::handle object) {
  const auto add = [&](Tag tag, int64_t bits) {
    flat_.add_word(static_cast<int64_t>(tag));
    flat_.add_word(bits);
    return true;
  };
  const Scalar* own_number = as_scalar(object);
  if (role_ == Role::Carry && Number::accepts(object)) {
    const Scalar number = Number{nb::borrow(object)}.scalar();
    flat_.add_word(static_cast<int64_t>(Tag::Tensor));
    flat_.add(astype(number, default_dtype(number)));
    return true;
  }
  if (own_number != nullptr) {
    flat_.add_word(static_cast<int64_t>(Tag::Scalar));
    flat_.add(*own_number);
    return true;
  }
  if (PyBool_Check(object.ptr())) return add(Tag::Bool, object.ptr() == Py_True ? 1 : 0);
  if (PyFloat_CheckExact(object.ptr()))
    return add(Tag::Float, std::bit_cast<int64_t>(PyFloat_AS_DOUBLE(object.ptr())));
  if (!PyLong_CheckExact(object.ptr())) return false;
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
  return overflow == 0 && add(Tag::Int, value);
}

void TreeWriter::write_static(nb::handle object) {
  if (!statics_.is_valid()) statics_ = nb::list();
  nb::borrow<nb::list>(statics_).append(object);
  // What has no hash can change, and a result would then be shared among calls.
  if (PyObject_Hash(object.ptr()) == -1) {
    PyErr_Clear();
    detail::fail<TraceError>(
        "compile", role_ == Role::Result ? "a result" : "an argument", " of type '",
        name_of_type(object),
        "' is static, and so must be hashable: use Strida's tensors, in a tuple, a list or a dict");
  }
  flat_.add_word(role_ == Role::Result ? 0 : number_of(object));
}

int64_t TreeWriter::number_of(nb::handle object) const {
  // Equal numbers may differ, as 0.0 and -0.0 do, and NaN equals nothing.
  const bool is_number = is_python_number(object) || is_foreign_scalar(object);
  const nb::tuple key =
      nb::make_tuple(object.type(), is_number ? nb::repr(object) : nb::borrow(object));
  static int64_t seen = 0;
  const auto numbers = nb::borrow<nb::dict>(numbers_);
  if (!numbers.contains(key)) {
    if (numbers.size() == most_static_objects) PyDict_Clear(numbers.ptr());
    numbers[key] = ++seen;
  }
  return nb::cast<int64_t>(numbers[key]);
}

nb::object TreeReader::read_static() {
  reader_.word();
  return statics_[next_static_++];
}

nb::object TreeReader::read() {
  const auto tag = static_cast<Tag>(reader_.word());
  switch (tag) {
    case Tag::Tensor:
    case Tag::NumpyArray:
    case Tag::NumpyScalar: {
      const Tensor& tensor = reader_.tensor();
      const bool is_pending = detail::is_pending(flat_, next_pending_, next_tensor_++);
      return with_flavor(
          is_pending ? Array::deferred(flat_.pending[next_pending_++]) : Array(tensor),
          tag == Tag::Tensor       ? usual_
          : tag == Tag::NumpyArray ? Flavor::NumpyArray
                                   : Flavor::NumpyScalar);
    }
    case Tag::Scalar: return nb::cast(Scalar(reader_.scalar()));
    case Tag::Key: return key_type()(seed_of(random::Key(reader_.scalar())));
    case Tag::None: return nb::none();
    case Tag::Bool: return nb::bool_(reader_.word() != 0);
    case Tag::Int: return nb::int_(reader_.word());
    case Tag::Float: return nb::float_(std::bit_cast<double>(reader_.word()));
    case Tag::Static: return read_static();
    case Tag::Dict: {
      const nb::dict items;
      for (int64_t left = reader_.word(); left > 0; --left) {
        const nb::object key = read_static();
        items[key] = read();
      }
      return nb::borrow(items);
    }
    default: {
      int64_t left = reader_.word();
      const nb::object type = tag == Tag::NamedTuple ? read_static() : nb::object();
      nb::list items;
      for (; left > 0; --left) items.append(read());
      if (tag == Tag::NamedTuple) return type.attr("_make")(items);
      return tag == Tag::List ? nb::borrow(items) : nb::tuple(items);
    }
  }
}

detail::Flat ValueTree::write(nb::handle object) {
  detail::Flat flat;
  TreeWriter writer(flat, TreeWriter::Role::Carry, numbers_);
  writer.write(object);
  if (!statics_.is_valid()) statics_ = writer.statics();
  if (writer.has_numpy()) flavor_ = Flavor::NumpyArray;
  return flat;
}

detail::Flat ValueTree::start(nb::handle object) {
  flush_all();
  Mask::note_loop();
  detail::Flat flat = write(object);
  if (flat.pending.size() != flat.tensors.size() || default_device() == Device()) return flat;
  for (Expr& pending : flat.pending) pending = eval(pending, {.device = default_device()});
  return flat;
}

}  // namespace strida::python
