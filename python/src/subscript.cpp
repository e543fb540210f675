#include "subscript.hpp"

#include <algorithm>

#include "conversions.hpp"
#include "masks.hpp"

namespace strida::python {

using detail::fail;

namespace {

/// One entry of a key. Where it has an array, its index keeps the whole axis.
struct Entry {
  Index index;
  std::optional<Array> array = {};
};

Index read_slice(nb::handle slice) {
  Py_ssize_t start = 0;
  Py_ssize_t stop = 0;
  Py_ssize_t step = 0;
  // An open bound comes back as the least or the greatest integer, which is clipped as any other.
  if (PySlice_Unpack(slice.ptr(), &start, &stop, &step) != 0) throw nb::python_error();
  return range(start, stop, step);
}

Entry read_entry(nb::handle item, Device device) {
  if (PyLong_CheckExact(item.ptr())) return {to_integer(item)};
  if (PySlice_Check(item.ptr())) return {read_slice(item)};
  if (item.is_none()) return {newaxis};
  if (item.is(Py_Ellipsis)) return {ellipsis};
  if (!Value::accepts(item)) {
    if (PyIndex_Check(item.ptr()) != 0) return {to_integer(item)};
    fail<IndexError>("index", "'", name_of_type(item),
                     "' is not an integer, a slice, None, ... or an array");
  }
  const bool is_tensor = as_array(item) != nullptr;
  if (!is_tensor && !PyBool_Check(item.ptr()) && PyIndex_Check(item.ptr()) != 0 &&
      Value{nb::borrow(item)}.is_number()) {
    return {to_integer(item)};
  }
  Array array = is_tensor ? *as_array(item) : to_array(item, {.device = device}, true);
  if (is_list(item) && detail::product(array.shape()) == 0) {
    array = converted("index", array, {.dtype = DType::Int64}, {});
  }
  if (detail::is_inexact(array.dtype())) {
    fail<IndexError>("index", "indices must be integers or bools, not ", array.dtype());
  }
  return {all_of_axis, std::move(array)};
}

class Key {
 public:
  Key(nb::handle key, Device device) {
    if (PyTuple_Check(key.ptr())) {
      for (const nb::handle item : nb::borrow<nb::tuple>(key)) add(read_entry(item, device));
    } else {
      add(read_entry(key, device));
    }
  }

  bool is_basic() const { return arrays_.empty(); }
  std::span<const Index> basic() const { return basic_; }
  /// The array, if the key has one, and that comes first.
  const Array* leading_array() const {
    return arrays_.size() == 1 && arrays_[0].first == 0 ? &arrays_[0].second : nullptr;
  }
  /// For such a key: what the rest of it picks, with the array's own axes left whole.
  Array after_leading(const Array& x, int axes) const {
    std::vector<Index> entries(axes - 1, all_of_axis);
    entries.insert(entries.end(), basic_.begin(), basic_.end());
    return x.mapped([&](const Expr& whole) { return whole(entries); });
  }
  bool has_mask() const {
    return std::ranges::any_of(
        arrays_, [](const auto& entry) { return entry.second.dtype() == DType::Bool; });
  }

  /// With each array as `value_of` gives it.
  template <class ValueOf>
  std::vector<detail::Subscript> entries(const ValueOf& value_of) const {
    std::vector<detail::Subscript> list(basic_.begin(), basic_.end());
    for (const auto& [position, array] : arrays_)
      list[position] = detail::Subscript(std::invoke(value_of, array));
    return list;
  }

 private:
  void add(Entry entry) {
    if (entry.array) arrays_.emplace_back(basic_.size(), std::move(*entry.array));
    basic_.push_back(entry.index);
  }

  std::vector<Index> basic_;
  std::vector<std::pair<size_t, Array>> arrays_;  ///< Each with its position in the key.
};

/// Values that are not a `Tensor`, on the target's device. A list's integers must fit the target's
/// dtype, as a single one must, and an empty list fits any.
Array values_for(const Array& target, nb::handle object) {
  Array values = to_array(object, {.device = target.device()}, {});
  const bool are_integers =
      detail::is_integer(values.dtype()) && detail::is_integer(target.dtype());
  if (!is_list(object) || !(are_integers || detail::product(values.shape()) == 0)) return values;
  return to_array(object, {.dtype = target.dtype(), .device = target.device()}, {});
}

}  // namespace

Array get_item(const Array& array, nb::handle given_key) {
  const Key key(given_key, array.device());
  if (key.is_basic()) return array.mapped([&](const Expr& x) { return x(key.basic()); });
  if (const Array* first = key.leading_array(); first != nullptr && is_tracing()) {
    if (is_tagged(*first)) return take_selected(key.after_leading(array, 1), *first);
    if (key.has_mask() && first->rank() > 0)
      return select(key.after_leading(array, first->rank()), *first);
  }
  if (!key.has_mask()) return Array::of(detail::subscript(array.expr(), key.entries(&Array::expr)));
  const std::vector<detail::Subscript> entries = key.entries(&Array::tensor);
  const Tensor& tensor = array.tensor();
  return without_gil([&] { return asarray(detail::subscript(tensor, entries)); });
}

void set_item(const Array& array, nb::handle given_key, nb::handle given_value) {
  const Key key(given_key, array.device());
  Value value{nb::borrow(given_value)};
  if (as_array(given_value) == nullptr && !(Value::accepts(given_value) && value.is_number())) {
    value.object = nb::cast(values_for(array, given_value));
  }
  if (const Array* mask = key.leading_array();
      is_tagged(value) && mask != nullptr && key.has_mask() && mask->rank() > 0) {
    const Array& values = *as_array(given_value);
    // First, since computing the target computes the masks too, and they then have two tensors.
    values.tag()->check_same(Mask(*mask));
    return assign_selected(key.after_leading(array.tensor(), mask->rank()), *mask, values);
  }
  const Array part = key.is_basic() ? Array(array.tensor()(key.basic())) : array;
  const Tensor& target = part.target();
  const Expr values = value.source(target.dtype());
  if (key.is_basic()) {
    // `x[key] += y` ends by assigning the view to itself.
    const std::optional<Tensor> source = binding::as_view(values);
    if (source && detail::are_the_same_view(*source, target) && !binding::is_read_only(target))
      return;
    return without_gil([&] { target.assign(values); });
  }
  const std::vector<detail::Subscript> entries = key.entries(&Array::source);
  without_gil([&] { detail::assign_subscript(target, entries, values); });
}

}  // namespace strida::python
