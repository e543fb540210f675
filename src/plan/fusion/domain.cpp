#include "plan/fusion/domain.hpp"

namespace strida::detail {
Domain::Domain(IndexBuilder& builder, const Shape& result, AxisFactors& factors)
    : builder_(builder), factors_(factors) {
  for (const int64_t extent : result) root_.coordinates.push_back(add_axis(extent));
}

Coordinate Domain::add_axis(int64_t extent) {
  Coordinate x = IndexBuilder::constant(0);
  if (extent == 1) return x;
  const size_t whole = whole_axes_++;
  IntList& factors = factors_[whole];
  if (product(factors) != extent) factors = {extent};
  for (size_t i = 0; i < factors.size(); ++i) {
    origins_.push_back({whole, i});
    x = builder_.add(builder_.add_axis(factors[i]), x, factors[i]);
  }
  return x;
}

bool Domain::request(const IndexBuilder::Split& split) {
  if (scans_ && contains(reduced_, split.axis)) return false;
  const Origin origin = origins_[split.axis];
  IntList& factors = factors_[origin.whole];
  IntList finer;
  for (size_t i = 0; i < factors.size(); ++i) {
    if (i == origin.factor) finer.push_back(factors[i] / split.factor);
    finer.push_back(i == origin.factor ? split.factor : factors[i]);
  }
  factors = finer;
  return true;
}

int64_t Domain::volume(AxisMask axes) const {
  int64_t size = 1;
  for (size_t i = 0; i < builder_.extents().size(); ++i) {
    if (contains(axes, i)) size *= builder_.extents()[i];
  }
  return size;
}

std::optional<AxisMask> Domain::distinct_axes(const Node& node, const IndexMap& map) const {
  if (map.mask != absent) return std::nullopt;
  AxisMask axes = 0;
  for (const Coordinate& x : map.coordinates) axes |= builder_.axes_of(x);
  if (volume(axes) > product(node.shape)) return std::nullopt;
  return axes;
}

std::optional<IndexMap> Domain::enter_reduction(const Node& node, const IndexMap& map, bool nested,
                                                std::optional<IndexBuilder::Split>* split) {
  const std::optional<AxisMask> outer = distinct_axes(node, map);
  if (scans_ || !outer) return std::nullopt;
  const Shape& source = node.input(0).shape;
  const auto node_axes = static_cast<AxisMask>(node.parameters[0]);
  Shape lengths;
  for (size_t i = 0; i < source.size(); ++i) {
    if (contains(node_axes, i)) lengths.push_back(source[i]);
  }

  AxisMask rest = all_axes() & ~*outer;
  if (rest == 0 && reduced_ == 0) {
    if (Int128{points()} * product(lengths) > max_elements) return std::nullopt;
    for (const int64_t length : lengths) add_axis(length);
    rest = all_axes() & ~*outer;
  } else {
    const bool revisits = nested || reduced_ == 0;
    if ((reduced_ != 0 && rest != reduced_) || volume(rest) != product(lengths) ||
        (revisits && !can_revisit_rows(node.input(0), node_axes, volume(*outer), volume(rest)))) {
      return std::nullopt;
    }
  }
  reduced_ = rest;

  std::vector<Coordinate> along;
  Shape extents;
  for (size_t i = 0; i < builder_.extents().size(); ++i) {
    if (!contains(reduced_, i)) continue;
    along.push_back(builder_.axis(i));
    extents.push_back(builder_.extents()[i]);
  }
  along = reshape_coordinates(builder_, along, extents, lengths, split);
  IndexMap inner = map;
  for (size_t i = 0, next = 0; i < source.size(); ++i) {
    if (contains(node_axes, i)) inner.coordinates[i] = along[next++];
  }
  return inner;
}

bool Domain::enter_scan(const Node& node, const IndexMap& map) {
  if (reduced_ != 0 || distinct_axes(node, map) != all_axes()) return false;
  const auto axis = static_cast<size_t>(node.parameters[0]);
  const AffineExpr& sum = map.coordinates[axis].sum;
  const AxisMask along = builder_.axes_of(map.coordinates[axis]);
  if (!std::has_single_bit(along) || !sum.terms.empty() || sum.constant != 0 ||
      sum.axes.back() != 1) {
    return false;
  }
  for (size_t i = 0; i < map.coordinates.size(); ++i) {
    if (i != axis && (builder_.axes_of(map.coordinates[i]) & along) != 0) return false;
  }
  reduced_ = along;
  scans_ = true;
  return true;
}

void Domain::finish(Kernel& kernel) const {
  std::vector<size_t> order;
  for (const bool reduced : {false, true}) {
    if (reduced) kernel.outer_rank = order.size();
    for (size_t i = 0; i < builder_.extents().size(); ++i) {
      if (contains(reduced_, i) == reduced) order.push_back(i);
    }
  }
  for (const size_t axis : order) kernel.extents.push_back(builder_.extents()[axis]);
  kernel.index_exprs = builder_.index_exprs(order);
}

}  // namespace strida::detail
