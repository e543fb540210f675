// The same bytes as another dtype.
#include <bit>

#include "core/text.hpp"
#include "ops/parts.hpp"

namespace strida {

using namespace detail;

namespace {

static_assert(std::endian::native == std::endian::little);

/// The view that has a leaf's bytes in another dtype, if strides can express that.
std::optional<Expr> view_of_bytes(const Node& leaf, DType dtype, const Shape& shape) {
  const View& view = *leaf.view;
  const int64_t from = size_of(view.dtype);
  const int64_t to = size_of(dtype);
  Strides strides = view.layout.strides();
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    const int64_t bytes = view.shape()[axis] == 1 ? 0 : strides[axis] * from;
    const bool is_regrouped = from != to && axis + 1 == strides.size();
    if (is_regrouped ? bytes != from && view.shape()[axis] != 1 : bytes % to != 0)
      return std::nullopt;
    strides[axis] = is_regrouped ? 1 : bytes / to;
  }
  if (view.misalignment() % alignment_of(dtype) != 0) return std::nullopt;
  check_unchanged(leaf);
  const int64_t first = view.shift + view.layout.offset() * from;
  const int64_t shift = floor_mod(first, to);
  const Ref<const View> same(new View(
      view.storage, dtype, Layout(shape, strides, (first - shift) / to), shift, view.writable));
  return Expr(make_leaf(*same));
}

DType word_of(DType dtype) { return integer_type(size_of(real_type(dtype)), false); }

/// Each real number's bits, with a complex one's two parts side by side on the last axis.
Expr to_words(const Expr& x) {
  const DType word = word_of(x.dtype());
  if (is_complex(x.dtype()))
    return to_words(reshape(stack({real(x), imag(x)}, -1), {x.shape()[0], -1}));
  if (!is_floating(x.dtype())) return astype(x, word);
  return astype(primitive(ScalarOp::Bitcast, integer_type(size_of(word), true), x), word);
}

Expr from_words(const Expr& words, DType dtype) {
  if (is_complex(dtype)) {
    const Expr parts = from_words(words, real_type(dtype));
    return join_complex(slice(parts, 1, range(0, none, 2)), slice(parts, 1, range(1, none, 2)));
  }
  if (!is_floating(dtype)) return astype(words, dtype);
  return primitive(ScalarOp::Bitcast, dtype, astype(words, integer_type(size_of(dtype), true)));
}

Expr regrouped(const Expr& words, DType word) {
  const int64_t from = 8 * int64_t{size_of(words.dtype())};
  const int64_t to = 8 * int64_t{size_of(word)};
  if (from > to) {
    const Expr shifts = astype(positions(from / to, DType::Int32) * to, words.dtype());
    return reshape(astype(words(ellipsis, newaxis) >> shifts, word), {words.shape()[0], -1});
  }
  Expr joined = astype(slice(words, 1, range(0, none, to / from)), word);
  for (int64_t i = 1; i < to / from; ++i)
    joined = joined | astype(slice(words, 1, range(i, none, to / from)), word) << i * from;
  return joined;
}

}  // namespace

Expr functions::bitcast(const Expr& x, DType dtype) {
  Expr value = pinned(typed(x));
  check_numeric("bitcast", std::max(value.dtype(), dtype));
  if (value.dtype() == dtype) return value;
  Shape shape = value.shape();
  const int64_t last = shape.empty() ? 1 : shape.back();
  const int64_t bytes = last * size_of(value.dtype());
  if (bytes % size_of(dtype) != 0 || (shape.empty() && bytes != size_of(dtype))) {
    fail<ShapeError>("bitcast", "shape ", shape, " of ", value.dtype(),
                     " has no last axis of whole elements of ", dtype);
  }
  if (!shape.empty()) shape.back() = bytes / size_of(dtype);
  if (checked_size("bitcast", shape) == 0) return zeros_beside(value, shape, dtype);
  if (value.node().type == Node::Type::Leaf) {
    if (const auto view = view_of_bytes(value.node(), dtype, shape)) return *view;
  }
  const Expr words = regrouped(to_words(reshape(value, {-1, last})), word_of(dtype));
  return reshape(from_words(words, dtype), shape);
}

}  // namespace strida
