#include "subscript.hpp"

#include <algorithm>

#include "api/assign.hpp"
#include "conversions.hpp"
#include "ops/index/indexing.hpp"

#include "api/indexing.hpp"
#include "graph/node.hpp"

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

bool is_mask(const Entry& entry) { return entry.array && entry.array->dtype() == DType::Bool; }

void check_mask(const Shape& mask, const Shape& shape, size_t first_axis) {
  if (detail::mask_fits(mask, shape, first_axis)) return;
  fail<IndexError>("index", "a mask of shape ", mask, " does not match shape ", shape,
                   " from axis ", first_axis);
}

/// A key as a view, and then arrays of indices for some of the view's axes.
class Key {
 public:
  Key(nb::handle key, const Array& array) : shape_(array.shape()) {
    const Device device = array.device();
    if (PyTuple_Check(key.ptr())) {
      for (const nb::handle item : nb::borrow<nb::tuple>(key)) add(read_entry(item, device));
    } else {
      add(read_entry(key, device));
    }
    if (const Array* only = mask()) {
      check_mask(only->shape(), shape_, 0);
    } else if (!is_basic()) {
      find_arrays(device);
    }
  }

  bool is_basic() const { return arrays_given_ == 0; }
  std::span<const Index> basic() const { return basic_; }
  /// The mask, if that is the whole key.
  const Array* mask() const {
    return entries_.size() == 1 && is_mask(entries_[0]) ? &*entries_[0].array : nullptr;
  }

  /// The view, with the indexed axes side by side at `axis()`.
  Expr arranged(const Expr& x) const {
    Axes places;
    for (size_t i = 0; i < axes_.size(); ++i) places.push_back(axis_ + static_cast<int64_t>(i));
    return moveaxis(x(basic()), axes_, places);
  }
  int64_t axis() const { return axis_; }
  size_t count() const { return axes_.size(); }

  /// The same with those axes merged into one.
  Expr merged(const Expr& x) const {
    const Expr apart = arranged(x);
    Shape shape;
    for (int64_t i = 0; i < apart.rank(); ++i) {
      if (i > axis_ && i < axis_ + std::ssize(axes_)) {
        shape.back() *= apart.shape()[i];
      } else {
        shape.push_back(apart.shape()[i]);
      }
    }
    return reshape(apart, shape);
  }

  /// The indices into the merged axis.
  Expr positions(const Expr& x) const {
    if (indices_.size() == 1) return indices_[0].expr();
    const Shape lengths = arranged(x).shape();
    Expr flat = 0;
    for (size_t i = 0; i < indices_.size(); ++i) {
      // Taking from a range checks an index against its own axis, and counts it from the start.
      const int64_t length = lengths[axis_ + i];
      flat = flat * length + take(arange(length, {.device = x.device()}), indices_[i].expr(), 0);
    }
    return flat;
  }

 private:
  void add(Entry entry) {
    basic_.push_back(entry.index);
    arrays_given_ += entry.array ? 1 : 0;
    if (!entry.array && arrays_given_ == 0) return;  // The common key needs no more than that.
    for (size_t i = entries_.size(); i + 1 < basic_.size(); ++i) entries_.push_back({basic_[i]});
    entries_.push_back(std::move(entry));
  }

  /// How many axes an ellipsis stands for.
  size_t spare_axes() const {
    size_t used = 0;
    for (const Entry& entry : entries_) {
      const Index::Kind kind = entry.index.kind();
      if (kind == Index::Kind::NewAxis || kind == Index::Kind::Ellipsis) continue;
      used += is_mask(entry) ? entry.array->rank() : 1;
    }
    if (used > shape_.size())
      fail<IndexError>("index", used, " indices are too many for shape ", shape_);
    return shape_.size() - used;
  }

  void find_arrays(Device device) {
    const size_t spare = spare_axes();
    basic_.clear();
    size_t source_axis = 0;
    int64_t view_axis = 0;
    // NumPy puts the arrays' axes in their own place if nothing stands between them, else first.
    // Integers count as arrays for that.
    int runs = 0;
    bool is_in_run = false;
    for (const Entry& entry : entries_) {
      const Index::Kind kind = entry.index.kind();
      const bool counts = entry.array || kind == Index::Kind::Integer;
      if (counts && !is_in_run) axis_ = ++runs == 1 ? view_axis : 0;
      is_in_run = counts;
      if (!entry.array) {
        const size_t width = kind == Index::Kind::Ellipsis ? spare : 1;
        basic_.push_back(entry.index);
        source_axis += kind == Index::Kind::NewAxis ? 0 : width;
        view_axis += kind == Index::Kind::Integer ? 0 : static_cast<int64_t>(width);
        continue;
      }
      const bool adds_axis = is_mask(entry) && entry.array->rank() == 0;
      if (entry.array->device() != device) {
        fail<DeviceError>("index", "the indices are on ", entry.array->device().id(),
                          " and the tensor on ", device.id(), ": move one with to_device");
      }
      for (Array& indices : as_indices(entry, source_axis)) {
        basic_.push_back(adds_axis ? newaxis : all_of_axis);
        axes_.push_back(view_axis++);
        source_axis += adds_axis ? 0 : 1;
        indices_.push_back(std::move(indices));
      }
    }
    check_broadcast();
  }

  std::vector<Array> as_indices(const Entry& entry, size_t source_axis) const {
    if (!is_mask(entry)) return {*entry.array};
    check_mask(entry.array->shape(), shape_, source_axis);
    const Tensor& truths = entry.array->tensor();
    const std::vector<Tensor> found =
        without_gil([&] { return nonzero(truths.rank() == 0 ? truths(newaxis) : truths); });
    return {found.begin(), found.end()};
  }

  void check_broadcast() const {
    Shape common;
    for (const Array& indices : indices_) {
      try {
        common = broadcast_shapes(common, indices.shape());
      } catch (const ShapeError&) {
        fail<IndexError>("index", "indices of shapes ", common, " and ", indices.shape(),
                         " do not broadcast");
      }
    }
  }

  Shape shape_;
  std::vector<Index> basic_;
  int arrays_given_ = 0;
  std::vector<Entry> entries_;
  std::vector<Array> indices_;
  Axes axes_;  ///< Of the view, one for each of the indices.
  int64_t axis_ = 0;
};

bool are_the_same(const Tensor& a, const Tensor& b) {
  return a.view().address == b.view().address && a.dtype() == b.dtype() &&
         a.device() == b.device() && a.shape() == b.shape() && a.strides() == b.strides();
}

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
  const Key key(given_key, array);
  if (key.is_basic()) return array.mapped([&](const Expr& x) { return x(key.basic()); });
  if (const Array* mask = key.mask()) {
    const Tensor& truths = mask->tensor();
    const Tensor& tensor = array.tensor();
    return without_gil([&] { return masked_select(tensor, truths); });
  }
  const Expr x = array.expr();
  return Array::of(take(key.merged(x), key.positions(x), key.axis()));
}

void set_item(const Array& array, nb::handle given_key, nb::handle given_value) {
  const Key key(given_key, array);
  Value value{nb::borrow(given_value)};
  if (as_array(given_value) == nullptr && !(Value::accepts(given_value) && value.is_number())) {
    value.object = nb::cast(values_for(array, given_value));
  }
  const Array part = key.is_basic() ? Array(array.tensor()(key.basic())) : array;
  const Tensor& target = part.target();
  const Expr values = value.source(target.dtype());
  if (key.is_basic()) {
    // `x[key] += y` ends by assigning the view to itself.
    if (values.node().view && are_the_same(Tensor(values.node().view), target)) {
      return detail::check_writable("assign", target.view());
    }
    return without_gil([&] { target.assign(values); });
  }
  if (const Array* mask = key.mask()) {
    const Expr truths = mask->source();
    return without_gil([&] { masked_assign(target, truths, values); });
  }
  const Expr positions = key.positions(target);
  note_written();
  without_gil([&] {
    detail::put_along({static_cast<std::uint8_t>(key.axis()),
                       static_cast<std::uint8_t>(key.count()), detail::Indexer::Put},
                      Tensor(key.arranged(target).node().view), positions, values);
  });
}

}  // namespace strida::python
