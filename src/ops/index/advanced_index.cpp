#include "ops/index/advanced_index.hpp"

#include <numeric>

#include "core/text.hpp"
#include "ops/index/indexing.hpp"

namespace strida::detail {
namespace {

/// How many axes an ellipsis stands for.
size_t spare_axes(const Shape& shape, std::span<const Subscript> entries) {
  size_t used = 0;
  for (const Subscript& entry : entries) {
    const Index::Kind kind = entry.index.kind();
    if (kind == Index::Kind::NewAxis || kind == Index::Kind::Ellipsis) continue;
    used += is_mask(entry) ? entry.array->shape.size() : 1;
  }
  if (used > shape.size())
    fail<IndexError>("index", used, " indices are too many for shape ", shape);
  return shape.size() - used;
}

void check_broadcast(const std::vector<Expr>& arrays) {
  Shape common;
  for (const Expr& array : arrays) {
    try {
      common = broadcast_shapes(common, array.shape());
    } catch (const ShapeError&) {
      fail<IndexError>("index", "indices of shapes ", common, " and ", array.shape(),
                       " do not broadcast");
    }
  }
}

}  // namespace

Subscript::Subscript(const Expr& indices) : array(typed(indices).take_node()) {}

bool is_mask(const Subscript& entry) { return entry.array && entry.array->dtype == DType::Bool; }

void check_mask(const Shape& mask, const Shape& shape, size_t first_axis) {
  if (mask_fits(mask, shape, first_axis)) return;
  fail<IndexError>("index", "a mask of shape ", mask, " does not match shape ", shape,
                   " from axis ", first_axis);
}

AdvancedIndex::AdvancedIndex(const Expr& x, std::span<const Subscript> entries,
                             FindIndices find_indices) {
  const size_t spare = spare_axes(x.shape(), entries);
  std::vector<Index> basic;
  Axes indexed;  // Of the view.
  size_t source_axis = 0;
  int64_t view_axis = 0;
  // NumPy puts the arrays' axes in their own place if nothing stands between them, else first.
  // Integers count as arrays for that.
  int64_t first = 0;
  int runs = 0;
  bool is_in_run = false;
  for (const Subscript& entry : entries) {
    const Index::Kind kind = entry.index.kind();
    const bool counts = entry.array || kind == Index::Kind::Integer;
    if (counts && !is_in_run) first = ++runs == 1 ? view_axis : 0;
    is_in_run = counts;
    if (!entry.array) {
      const size_t width = kind == Index::Kind::Ellipsis ? spare : 1;
      basic.push_back(entry.index);
      source_axis += kind == Index::Kind::NewAxis ? 0 : width;
      view_axis += kind == Index::Kind::Integer ? 0 : static_cast<int64_t>(width);
      continue;
    }
    const Expr array(entry.array);
    common_backend("index", x.node().backend, array.node().backend);
    if (is_mask(entry)) check_mask(array.shape(), x.shape(), source_axis);
    const bool adds_axis = is_mask(entry) && array.rank() == 0;
    for (Expr& indices : is_mask(entry) ? find_indices(adds_axis ? array(newaxis) : array, x)
                                        : std::vector{as_indices("index", array)}) {
      basic.push_back(adds_axis ? newaxis : all_of_axis);
      indexed.push_back(view_axis++);
      source_axis += adds_axis ? 0 : 1;
      arrays_.push_back(std::move(indices));
    }
  }
  check_broadcast(arrays_);

  Axes together = indexed;
  std::iota(together.begin(), together.end(), first);
  view_ = moveaxis(x(basic), indexed, together);
  axes_.first = static_cast<std::uint8_t>(first);
  axes_.count = static_cast<std::uint8_t>(arrays_.size());
}

Expr AdvancedIndex::positions() const {
  if (arrays_.size() == 1) return arrays_[0];
  Expr flat = 0;
  for (size_t i = 0; i < arrays_.size(); ++i) {
    // Taking from a range checks an index against its own axis, and counts it from the start.
    const int64_t length = view_.shape()[axes_.first + i];
    flat = flat * length + take(detail::positions(length), arrays_[i], 0);
  }
  return flat;
}

Expr AdvancedIndex::elements() const {
  const Shape indexed = std::span(view_.shape().data() + axes_.first, axes_.count);
  return take(reshape(view_, spliced(view_.shape(), axes_.first, {product(indexed)}, axes_.count)),
              positions(), axes_.first);
}

}  // namespace strida::detail
