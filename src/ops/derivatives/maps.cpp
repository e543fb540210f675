#include "ops/derivatives/maps.hpp"

#include <algorithm>

#include <strida/indexing.hpp>

#include "ops/derivatives/tangents.hpp"
#include "ops/index/scatter.hpp"

namespace strida::detail {
namespace {

using Widths = std::vector<std::pair<int64_t, int64_t>>;
using Link = AffineMap::Link;

Expr padded(const Expr& x, const Widths& widths) {
  return std::ranges::count(widths, Widths::value_type()) == std::ssize(widths) ? x
                                                                                : pad(x, widths);
}

Expr positions_along(const Expr& x, size_t axis) {
  const int64_t length = x.shape()[axis];
  return reshape(positions(length), spliced(filled(x.rank(), 1), axis, {length}));
}

/// Gives each link an axis of the cotangent to itself. Where two shared one, as on a diagonal, all
/// but their common positions are zeros.
void separate_links(std::vector<Link>& links, Expr& cotangent) {
  AxisMask taken = 0;
  for (Link& link : links) {
    if (contains(taken, link.result_axis)) {
      const Shape& shape = cotangent.shape();
      const size_t copy = shape.size();
      const Expr wide = broadcast_to(cotangent(ellipsis, newaxis),
                                     spliced(shape, copy, {shape[link.result_axis]}, 0));
      cotangent =
          where(positions_along(wide, link.result_axis) == positions_along(wide, copy), wide, 0);
      link.result_axis = copy;
    }
    taken |= axis_bit(link.result_axis);
  }
}

/// Which element of an axis a padding puts at a position that is counted from its first.
int64_t source_of(PadMode mode, int64_t position, int64_t length) {
  if (mode == PadMode::Edge || length == 1) return std::clamp<int64_t>(position, 0, length - 1);
  if (mode == PadMode::Wrap) return floor_mod(position, length);
  const int64_t period = mode == PadMode::Reflect ? 2 * length - 2 : 2 * length;
  const int64_t turn = floor_mod(position, period);
  return turn < length ? turn : period - turn - (mode == PadMode::Reflect ? 0 : 1);
}

/// Along one axis, a padding is a few runs that each go forward, go back or stand still.
Expr folded_back(const Expr& cotangent, size_t axis, PadMode mode, int64_t shift, int64_t length) {
  const int64_t size = cotangent.shape()[axis];
  const Shape shape = spliced(cotangent.shape(), axis, {length});
  if (size > 8 * length && mode != PadMode::Edge) {
    const Expr sources(make_pad(positions(length).node(), {size}, {shift}, mode));
    const Shape column = spliced(filled(shape.size(), 1), axis, {size});
    return scatter_added(zeros_beside(cotangent, shape), reshape(sources, column), cotangent,
                         {.first = static_cast<std::uint8_t>(axis)});
  }
  Tangent total;
  const auto source = [&](int64_t i) { return source_of(mode, i - shift, length); };
  for (int64_t first = 0, end = 0; first < size; first = end) {
    const int64_t step = first + 1 < size ? source(first + 1) - source(first) : 1;
    for (end = first + 1;
         end < size && std::abs(step) <= 1 && source(end) - source(end - 1) == step;)
      ++end;
    AffineMap run(shape);
    for (size_t other = 0; other < shape.size(); ++other) {
      other == axis ? run.add_axis(end - first, axis, step) : run.add_axis(shape[other], other);
    }
    run.starts[axis] = source(first);
    add_to(total, transposed_affine(
                      run, shape, slice(cotangent, static_cast<int64_t>(axis), range(first, end))));
  }
  return or_zeros(total, cotangent);
}

}  // namespace

// An axis of the source is walked by some links. The longest becomes that axis, once it has zeros
// between its steps and around them. The others are then shifts along it, which are summed.
Expr transposed_affine(const AffineMap& map, const Shape& source, Expr cotangent) {
  std::vector<Link> links(map.links.begin(), map.links.end());
  std::erase_if(
      links, [&](const Link& link) { return link.step == 0 || map.shape[link.result_axis] == 1; });
  Shape kept = filled(map.shape.size(), 1);
  for (const Link& link : links) kept[link.result_axis] = map.shape[link.result_axis];
  cotangent = summed_to(cotangent, kept);
  separate_links(links, cotangent);
  for (size_t axis = 0; axis < source.size(); ++axis) {
    if (std::ranges::count(links, axis, &Link::source_axis) != 0) continue;
    links.push_back({cotangent.shape().size(), axis, 1});
    cotangent = cotangent(ellipsis, newaxis);
  }
  const Shape shape = cotangent.shape();
  std::ranges::stable_sort(links, {}, [&](const Link& link) {
    return std::pair(link.source_axis, -shape[link.result_axis]);
  });

  IntList steps = filled(shape.size(), 1);
  Widths widths(shape.size());
  Axes reversed;
  AffineMap back(shape);
  std::vector<Link> shifts;
  for (auto link = links.begin(); link != links.end();) {
    const auto [own, axis, step] = *link++;
    const int64_t reach = (shape[own] - 1) * step;
    const int64_t first = map.starts[axis] + std::min<int64_t>(reach, 0);
    Interval moved;  // By the other links.
    for (; link != links.end() && link->source_axis == axis; ++link) {
      const int64_t far = (shape[link->result_axis] - 1) * link->step;
      (far < 0 ? moved.low : moved.high) += far;
      shifts.push_back({link->result_axis, own, -link->step});
    }
    steps[own] = std::abs(step);
    if (step < 0) reversed.push_back(static_cast<int64_t>(own));
    widths[own] = {first + moved.high, source[axis] - 1 - moved.low - first - std::abs(reach)};
    back.starts[own] = moved.high;
    back.add_axis(source[axis], own);
  }
  Axes summed;
  for (const auto& [tap, along, step] : shifts) {
    summed.push_back(std::ssize(back.shape));
    back.links.push_back({back.shape.size(), along, step});
    back.add_axis(shape[tap], tap);
  }
  if (!reversed.empty()) cotangent = flip(cotangent, reversed);
  if (product(steps) > 1) cotangent = inflate(cotangent, steps);
  cotangent = padded(cotangent, widths);
  const auto is_straight = [](const Link& link) { return link.result_axis == link.source_axis; };
  if (cotangent.shape() != back.shape || !std::ranges::all_of(back.links, is_straight))
    cotangent = mapped(cotangent, back);
  return summed.empty() ? cotangent : sum(cotangent, summed);
}

Expr transposed_pad(const Node& pad, Expr cotangent) {
  const auto mode = static_cast<PadMode>(pad.parameters[0]);
  const Shape& source = pad.input(0).shape;
  for (int axis = 0; axis < std::ssize(source); ++axis) {
    const int64_t shift = pad.parameters[1 + axis];
    const bool is_as_long = source[axis] == pad.shape[axis];
    if (shift == 0 && is_as_long) continue;
    if (mode == PadMode::Constant) {
      cotangent = slice(cotangent, axis, range(shift, shift + source[axis]));
    } else if (mode == PadMode::Wrap && is_as_long) {
      cotangent = roll(cotangent, -shift, axis);
    } else {
      cotangent = folded_back(cotangent, axis, mode, shift, source[axis]);
    }
  }
  return cotangent;
}

// The axes along which the source was broadcast join the one that is indexed.
Spill::Spill(const Node& gather, const Expr& cotangent)
    : axes{.first = static_cast<std::uint8_t>(gather.parameters[0]),
           .indexer = static_cast<Indexer>(gather.parameters[1])} {
  const Shape& source = gather.input(0).shape;
  const Expr given(NodeRef::share(gather.inputs[1]));
  const auto is_joined = [&](size_t axis) {
    return axis == axes.first || source[axis] != gather.shape[axis];
  };
  Axes order;
  Shape spread = given.shape();
  Shape column = given.shape();
  int64_t length = 1;
  for (size_t axis = 0; axis < source.size(); ++axis) {
    if (!is_joined(axis)) order.push_back(static_cast<int64_t>(axis));
    for (size_t other = 0; axis == axes.first && other < source.size(); ++other) {
      if (!is_joined(other)) continue;
      order.push_back(static_cast<int64_t>(other));
      length *= spread[other] = gather.shape[other];
      column[other] = 1;
    }
  }
  column[axes.first] = length;
  indices = reshape(permute_dims(broadcast_to(given, spread), order), column);
  values = reshape(permute_dims(cotangent, order), spliced(source, axes.first, {length}));
}

Expr Spill::among_zeros(const Shape& shape) const {
  if (indices.shape()[axes.first] > 1) return added_to(zeros_beside(values, shape));
  // One slice is a selection, which fuses with the work around it.
  const int64_t length = shape[axes.first];
  const Expr given = astype(indices, DType::Int64);
  const Expr place = astype(where(given < 0, given + length, given), index_type(length));
  const Shape along = spliced(filled(shape.size(), 1), axes.first, {length});
  return where(reshape(positions(length, place.dtype()), along) == place, values, 0);
}

Expr Spill::added_to(const Expr& base) const {
  if (indices.shape()[axes.first] > 1) return scatter_added(base, indices, values, axes);
  // One slice needs no atomic sums, and a loop's passes can make a view of it.
  const Expr old(
      make_gather(base.node(), indices.node(), values.shape(), axes.first, axes.indexer));
  return scattered(base, indices, old + values, axes);
}

}  // namespace strida::detail
