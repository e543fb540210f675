#include "program/passes/merge.hpp"

#include <algorithm>
#include <numeric>

#include "program/passes/passes.hpp"

namespace strida::detail::passes {
namespace {

constexpr size_t most_merged = 48;

/// How many assignments may join in the hope of a gain that only a later one brings.
constexpr size_t lookahead = 4;

/// Which of a target's elements an input reads, if strides can say that.
std::optional<AffineMap> map_into(const Touch& target, const Touch& input) {
  const Shape& shape = target.layout.shape();
  const Strides& strides = target.layout.strides();
  const int size = size_of(target.dtype);
  const int64_t distance = input.place.offset - target.place.offset;
  if (input.dtype != target.dtype || distance % size != 0) return std::nullopt;

  std::vector<size_t> axes;  // The longest strides first.
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) axes.push_back(axis);
  }
  std::ranges::sort(axes, std::greater{}, [&](size_t axis) { return std::abs(strides[axis]); });

  AffineMap map(shape);
  int64_t rest = distance / size - reach(target.layout).low;
  for (const size_t axis : axes) {
    const int64_t steps = rest / std::abs(strides[axis]);
    map.starts[axis] = strides[axis] > 0 ? steps : shape[axis] - 1 - steps;
    rest %= std::abs(strides[axis]);
  }
  if (rest != 0) return std::nullopt;

  IntList low = map.starts;
  IntList high = map.starts;
  for (int own = 0; own < input.layout.rank(); ++own) {
    const int64_t length = input.layout.shape()[own];
    const int64_t stride = input.layout.strides()[own];
    if (length == 1 || stride == 0) {
      map.add_axis(length);
      continue;
    }
    const auto axis =
        std::ranges::find_if(axes, [&](size_t i) { return stride % strides[i] == 0; });
    if (axis == axes.end()) return std::nullopt;
    const int64_t step = stride / strides[*axis];
    map.add_axis(length, *axis, step);
    (step < 0 ? low : high)[*axis] += step * (length - 1);
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (low[axis] < 0 || high[axis] >= shape[axis]) return std::nullopt;
  }
  return map;
}

bool is_reshaped(const Touch& target, const Touch& input) {
  Touch whole = target;
  if (target.layout.size() != input.layout.size()) return false;
  whole.layout = reshaped(target.layout, input.layout.shape()).value_or(target.layout);
  return coincide(whole, input);
}

/// Where a target starts, if it is a box within one that was filled with a number.
std::optional<IntList> corner_in_fill(const Write& fill, const Touch& inner) {
  const Node* number = &fill.value.node();
  while (number->type == Node::Type::Affine) number = number->inputs[0];
  if (number->type != Node::Type::Constant || number->dtype != inner.dtype ||
      fill.target.place.buffer != inner.place.buffer ||
      fill.target.place.steps != inner.place.steps ||
      fill.target.layout.strides() != inner.layout.strides())
    return std::nullopt;
  const std::optional<AffineMap> map = map_into(fill.target, inner);
  const auto is_straight = [](const AffineMap::Link& link) {
    return link.result_axis == link.source_axis && link.step == 1;
  };
  return map && std::ranges::all_of(map->links, is_straight) ? std::optional(map->starts)
                                                             : std::nullopt;
}

/// A box that is written over a fill becomes one write with it: the box, padded.
void absorb_fill(const Write& fill, Write& added) {
  const std::optional<IntList> corner = corner_in_fill(fill, added.target);
  if (!corner || coincide(fill.target, added.target)) return;
  const Node* number = &fill.value.node();
  while (!number->inputs.empty()) number = number->inputs[0];
  added = {fill.target, Expr(make_pad(as_stored(added).node(), fill.target.layout.shape(), *corner,
                                      PadMode::Constant, number))};
}

/// A scatter writes only some of its target, and must go on reading the rest in place.
bool has_library_call(const Pattern& pattern) {
  return std::ranges::count(nodes_of(pattern), Node::Type::Call, &Node::type) != 0;
}

/// The best assignment to start at a position, and how many of the block's it stands for. There is
/// none if all that they write is dead.
struct Merged {
  std::optional<Item> item;
  size_t count = 1;
};

Merged merge_from(Outline& outline, std::span<Item> items, const Counts& counts,
                  bool to_one_target) {
  Merger merger(outline, counts);
  Merged best = {items[0]};
  double best_cost = 0;
  double apart = 0;  // The cost of those that have joined since the best.
  for (size_t i = 0;
       i < std::min({items.size(), best.count + lookahead, most_merged}) && merger.add(items[i]);
       ++i) {
    apart += estimate(outline, items[i]);
    if (merger.writes.empty()) return {std::nullopt, i + 1};
    const bool is_as_it_was =
        i == 0 && merger.writes.size() == outline.pattern_of(items[0]).targets.size();
    if (!is_as_it_was && to_one_target && merger.writes.size() > 1) continue;
    Item item = is_as_it_was ? items[0] : merger.sketch.assignment(merger.writes);
    const double cost = estimate(outline, item);
    if (!is_as_it_was && cost >= 0.98 * apart + best_cost) continue;
    best = {std::move(item), i + 1};
    best_cost = cost;
    apart = 0;
  }
  return best;
}

}  // namespace

bool Merger::can_forward(const Touch& input) const {
  return std::ranges::all_of(writes, [&](const Write& write) {
    return !may_meet(write.target, input, counts_) || is_reshaped(write.target, input) ||
           map_into(write.target, input);
  });
}

Expr Merger::read(const Touch& input) {
  for (const Write& write : writes) {
    if (!may_meet(write.target, input, counts_)) continue;
    const Expr value = as_stored(write);
    if (is_reshaped(write.target, input))
      return Expr(make_reshape(value.node(), input.layout.shape()));
    if (const std::optional<AffineMap> map = map_into(write.target, input))
      return Expr(make_affine(value.node(), *map));
  }
  return sketch.leaf(input);
}

bool Merger::add(const Item& item) {
  if (!outline_.has_graph(item) || !outline_.can_afford(item) ||
      has_library_call(outline_.pattern_of(item)) ||
      (uses_tables_ && !can_use_tables(outline_, item)))
    return false;
  const std::vector<Touch> own = touches_of(outline_, item);
  std::vector<Touch> all = touches_;
  all.insert(all.end(), own.begin(), own.end());
  const bool is_alone = outline_.pattern_of(item).targets.size() == 1;
  const auto can_join = [&](const Touch& touch) {
    if (!touch.writes) return can_forward(touch);
    return std::ranges::all_of(writes, [&](const Write& write) {
      return !may_meet(write.target, touch, counts_) || coincide(write.target, touch) ||
             (is_alone && corner_in_fill(write, touch));
    });
  };
  if (!overlaps_stay(all, counts_) || !std::ranges::all_of(own, can_join)) return false;

  touches_ = std::move(all);
  for (Write& added : sketch.writes_of(
           item, [&](const Touch& input) { return read(input); }, uses_tables_)) {
    for (const Write& write : writes) absorb_fill(write, added);
    std::erase_if(writes, [&](const Write& write) { return coincide(write.target, added.target); });
    writes.push_back(std::move(added));
  }
  for (const Touch& touch : own) {
    if (touch.place.dies)
      std::erase_if(writes, [&](const Write& write) {
        return write.target.place.buffer == touch.place.buffer;
      });
  }
  return true;
}

std::optional<Merger> merge_body(Outline& outline, const Item& loop, const Counts& counts) {
  if (loop.body.size() > 4 * most_merged) return std::nullopt;
  Merger merger(outline, counts, true);
  for (const Item& item : loop.body) {
    if (!merger.add(item)) return std::nullopt;
  }
  if (merger.writes.empty()) return std::nullopt;
  return merger;
}

void merge(Outline& outline, Block& block, const Counts& counts, bool to_one_target) {
  Block merged;
  for (size_t i = 0; i < block.size();) {
    if (!outline.has_graph(block[i])) {
      merged.push_back(std::move(block[i++]));
      continue;
    }
    Merged best = merge_from(outline, std::span(block).subspan(i), counts, to_one_target);
    if (!best.item) outline.note("merge", "dropped stores that nothing reads");
    if (best.item && best.count > 1)
      outline.note("merge", text(best.count, " assignments became one"));
    if (best.item) merged.push_back(std::move(*best.item));
    i += best.count;
  }
  block = std::move(merged);
}

}  // namespace strida::detail::passes
