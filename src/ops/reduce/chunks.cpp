#include "ops/reduce/chunks.hpp"

namespace strida::detail {
namespace {

/// A chunk of a dense row fills the registers of a block of threads, or half of a core's cache.
constexpr int64_t dense_chunk = 4096;
constexpr int64_t strided_chunk = 128;
constexpr int64_t cached_bytes = 8 << 20;

/// About `wanted`, and if that is possible a divisor of the length which keeps vectors aligned.
int64_t piece_of(int64_t length, int64_t wanted) {
  const int64_t unit = wanted >= 512 ? 32 : 1;
  for (int64_t piece = wanted / unit * unit; 2 * piece > wanted; piece -= unit) {
    if (length % piece == 0) return piece;
  }
  return wanted;
}

}  // namespace

Chunks::Chunks(Expr elements, AxisMask within, AxisMask across, Shape kept)
    : elements_(std::move(elements)),
      within_("", elements_.shape(), within),
      across_("", within_.kept_shape(), across),
      kept_(std::move(kept)) {}

Expr Chunks::join(Reducer reducer, const Expr& states) const {
  return reshape(across_.fold(reducer, states), kept_);
}

std::vector<Chunks> chunks_of(const Expr& x, const ReducedAxes& axes) {
  const Shape& shape = x.shape();
  if (x.size() < cached_bytes / size_of(x.dtype()) ||
      can_revisit_rows(x.node(), axes.mask(), product(axes.kept_shape()), axes.count()))
    return {};
  const size_t dense = dense_axis(x.node());
  std::vector<size_t> order;
  if (contains(axes.mask(), dense)) order.push_back(dense);
  int64_t room = order.empty() ? strided_chunk : dense_chunk;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (contains(axes.mask(), axis) && axis != dense) order.push_back(axis);
  }
  AxisMask whole = 0;
  auto cut = order.begin();
  for (; shape[*cut] <= room && cut + 1 != order.end(); ++cut) {
    whole |= axis_bit(*cut);
    room /= shape[*cut];
  }

  const size_t axis = *cut;
  const auto moved = [&](AxisMask mask) {  // For the axis that is added after that one.
    const AxisMask up_to = axis_bit(axis + 1) - 1;
    return (mask & up_to) | (mask & ~up_to) << 1;
  };
  std::vector<Chunks> all;
  const auto add = [&](int64_t first, int64_t count, int64_t length) {
    if (count * length == 0) return;
    const Expr part = slice(x, static_cast<int64_t>(axis), range(first, first + count * length));
    const Expr cut_in_two = reshape(part, spliced(shape, axis, {count, length}));
    all.emplace_back(promote("", cut_in_two, compute_type(x.dtype())),
                     moved(whole) | axis_bit(axis + 1), moved(axes.mask() & ~whole),
                     axes.kept_shape());
  };
  const int64_t piece = piece_of(shape[axis], room);
  if (x.rank() < max_rank) {
    add(0, shape[axis] / piece, piece);
    add(shape[axis] / piece * piece, 1, shape[axis] % piece);
  }
  return all;
}

}  // namespace strida::detail
