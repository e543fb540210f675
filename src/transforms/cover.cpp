// A box has the strides that its members have. Each offset and each stride of theirs is a number
// written in those strides as digits, and the box spans the digits that they reach. Where it would
// then overlap itself, it does without a stride, down to one flat axis.
#include "transforms/cover.hpp"

#include <algorithm>

namespace strida::detail::transforms {
namespace {

/// In elements, from the largest down to 1.
using Radices = std::vector<int64_t>;

IntList digits_of(int64_t number, const Radices& radices) {
  IntList digits;
  for (const int64_t radix : radices) {
    digits.push_back(number / radix);
    number %= radix;
  }
  return digits;
}

int64_t bytes_before(const View& view) { return view.address - view.storage->origin; }

/// The map's starts are still counted from the buffer's.
AffineMap map_in_radices(const View& view, const Radices& radices, std::vector<Interval>& reach) {
  AffineMap map(filled(radices.size(), 0));
  map.shape = view.shape();
  map.starts = digits_of(bytes_before(view) / size_of(view.dtype), radices);
  std::vector<Interval> own;
  for (const int64_t start : map.starts) own.push_back({start, start});
  for (size_t axis = 0; axis < map.shape.size(); ++axis) {
    const IntList steps = digits_of(view.layout.strides()[axis], radices);
    for (size_t k = 0; k < steps.size() && map.shape[axis] > 1; ++k) {
      if (steps[k] == 0) continue;
      map.links.push_back({axis, k, steps[k]});
      (steps[k] < 0 ? own[k].low : own[k].high) += steps[k] * (map.shape[axis] - 1);
    }
  }
  for (size_t k = 0; k < reach.size(); ++k) reach[k] = hull(reach[k], own[k]);
  return map;
}

Cover box_around(const Tape& tape, const Views& views, std::span<const size_t> positions) {
  const View& first = *views[positions[0]];
  const int size = size_of(first.dtype);
  std::set<int64_t, std::greater<>> strides = {1};
  for (const size_t position : positions) {
    const Layout& layout = views[position]->layout;
    for (size_t axis = 0; axis < layout.shape().size(); ++axis) {
      if (layout.shape()[axis] > 1 && layout.strides()[axis] != 0)
        strides.insert(std::abs(layout.strides()[axis]));
    }
  }
  for (Radices radices(strides.begin(), strides.end());;) {
    std::vector<Interval> reach(radices.size(), no_bytes);
    Cover cover;
    for (const size_t position : positions)
      cover.members.push_back({position, map_in_radices(*views[position], radices, reach)});
    Shape shape;
    Interval elements;
    std::optional<size_t> spare;
    for (size_t k = radices.size(); k-- > 0;) {
      if (!spare && reach[k].low < reach[k].high && elements.high - elements.low >= radices[k])
        spare = k;
      elements = {elements.low + reach[k].low * radices[k],
                  elements.high + reach[k].high * radices[k]};
    }
    const int64_t bytes = tape.buffers.at(tape.buffer_of(first)).bytes;
    if (!spare &&
        (elements.low < 0 || elements.high >= bytes / size || radices.size() > max_rank / 2))
      spare = 0;
    if (spare && radices.size() > 1) {
      radices.erase(radices.begin() + static_cast<std::ptrdiff_t>(*spare));
      continue;
    }
    for (size_t k = 0; k < radices.size(); ++k) {
      shape.push_back(reach[k].high - reach[k].low + 1);
      for (Cover::Member& member : cover.members) member.map->starts[k] -= reach[k].low;
    }
    cover.box = ViewRef(new View(first.storage, first.dtype,
                                 Layout(shape, std::span<const int64_t>(radices), elements.low),
                                 bytes_before(first) % size));
    return cover;
  }
}

/// Where two axes of a view walk one of the box, its transpose sums over the shorter.
bool walks_each_axis_once(const Cover::Member& member) {
  AxisMask walked = 0;
  return std::ranges::none_of(member.map->links, [&](const AffineMap::Link& link) {
    return contains(std::exchange(walked, walked | axis_bit(link.source_axis)), link.source_axis);
  });
}

/// For views that are all the same.
Cover cover_alone(const Tape& tape, const Views& views, std::span<const size_t> positions) {
  const ViewRef& view = views[positions[0]];
  if (may_overlap_itself(view->layout)) return box_around(tape, views, positions);
  Cover cover = {view, {}};
  for (const size_t position : positions) cover.members.push_back({position, std::nullopt});
  return cover;
}

}  // namespace

std::vector<Cover> covers_of(const Tape& tape, const Views& views) {
  std::map<std::tuple<int, DType, int64_t>, std::vector<size_t>> groups;
  for (size_t i = 0; i < views.size(); ++i) {
    const View& view = *views[i];
    groups[{tape.buffer_of(view), view.dtype, bytes_before(view) % size_of(view.dtype)}].push_back(
        i);
  }
  std::vector<Cover> covers;
  for (const auto& [key, positions] : groups) {
    std::vector<std::vector<size_t>> alike;
    int64_t elements = 0;
    for (const size_t position : positions) {
      const auto same = std::ranges::find_if(alike, [&](const std::vector<size_t>& known) {
        return are_the_same(*views[known[0]], *views[position]);
      });
      if (same == alike.end()) elements += views[position]->layout.size();
      (same == alike.end() ? alike.emplace_back() : *same).push_back(position);
    }
    if (alike.size() > 1) {
      Cover all = box_around(tape, views, positions);
      if (all.box->layout.size() <= 2 * elements &&
          std::ranges::all_of(all.members, walks_each_axis_once)) {
        covers.push_back(std::move(all));
        continue;
      }
    }
    for (const std::vector<size_t>& same : alike) covers.push_back(cover_alone(tape, views, same));
  }
  return covers;
}

}  // namespace strida::detail::transforms
