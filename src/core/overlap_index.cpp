#include "core/overlap_index.hpp"

#include <algorithm>
#include <utility>

namespace strida::detail {
namespace {

/// Up to this many candidates for each view, no better order is looked for.
constexpr size_t few_neighbours = 8;

/// A range that holds every address, give or take multiples of a period. It starts in the first
/// period and is no longer than one. A period of 0 stands for none.
Interval range_modulo(const Footprint& footprint, int64_t period) {
  if (period == 0) return byte_range(footprint);
  Interval range = {footprint.address, footprint.address + footprint.element_size - 1};
  const Layout& layout = footprint.layout;
  for (size_t axis = 0; axis < layout.shape().size(); ++axis) {
    if (layout.shape()[axis] == 1) continue;
    const int64_t step = layout.strides()[axis] * footprint.element_size;
    if (step % period != 0)
      (step < 0 ? range.low : range.high) += step * (layout.shape()[axis] - 1);
  }
  const int64_t start = floor_mod(range.low, period);
  return {start, start + std::min(range.high - range.low, period - 1)};
}

}  // namespace

OverlapIndex::OverlapIndex(std::vector<Footprint> footprints)
    : footprints_(std::move(footprints)), items_(sorted_by(0)) {
  const auto meeting_pairs = [](const std::vector<Item>& items) {
    size_t pairs = 0;
    for (auto item = items.begin(); item != items.end(); ++item) {
      const auto starts_within = [&](const Item& other) {
        return other.range.low <= item->range.high;
      };
      pairs += std::partition_point(item + 1, items.end(), starts_within) - (item + 1);
    }
    return pairs;
  };
  if (size_t fewest = meeting_pairs(items_); fewest > few_neighbours * items_.size()) {
    const Footprint& sample = footprints_[footprints_.size() / 2];
    for (size_t axis = 0; axis < sample.layout.shape().size(); ++axis) {
      if (sample.layout.shape()[axis] == 1) continue;
      const int64_t period = std::abs(sample.layout.strides()[axis]) * sample.element_size;
      std::vector<Item> items = sorted_by(period);
      const size_t pairs = meeting_pairs(items);
      if (pairs >= fewest) continue;
      fewest = pairs;
      period_ = period;
      items_ = std::move(items);
    }
  }
  link(0, items_.size());
}

std::vector<OverlapIndex::Item> OverlapIndex::sorted_by(int64_t period) const {
  std::vector<Item> items;
  items.reserve(footprints_.size());
  for (const Footprint& footprint : footprints_)
    items.push_back({range_modulo(footprint, period), items.size()});
  std::ranges::sort(items, {}, [](const Item& item) { return item.range.low; });
  return items;
}

int64_t OverlapIndex::link(size_t first, size_t last) {
  if (first == last) return INT64_MIN;
  const size_t middle = (first + last) / 2;
  return items_[middle].highest =
             std::max({items_[middle].range.high, link(first, middle), link(middle + 1, last)});
}

void OverlapIndex::collect(size_t first, size_t last, Interval range,
                           std::vector<size_t>& found) const {
  const size_t middle = (first + last) / 2;
  if (first == last || items_[middle].highest < range.low) return;
  collect(first, middle, range, found);
  if (items_[middle].range.low > range.high) return;
  if (items_[middle].range.high >= range.low) found.push_back(items_[middle].position);
  collect(middle + 1, last, range, found);
}

std::vector<size_t> OverlapIndex::overlapping(const Footprint& footprint) const {
  std::vector<size_t> found;
  if (footprint.layout.size() == 0) return found;
  const Interval range = range_modulo(footprint, period_);
  // Either range may run on into the next period.
  for (int64_t turn = period_ == 0 ? 1 : -1; turn <= 1; ++turn)
    collect(0, items_.size(), {range.low + turn * period_, range.high + turn * period_}, found);
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());
  std::erase_if(found, [&](size_t i) { return !may_overlap(footprint, footprints_[i]); });
  return found;
}

}  // namespace strida::detail
