#include "plan/indexing/index_maps.hpp"

#include "core/text.hpp"

namespace strida::detail {
namespace {

IndexMap through_affine(const IndexBuilder& builder, const AffineMap& affine, const IndexMap& map) {
  IndexMap result{{}, map.mask};
  for (const int64_t start : affine.starts)
    result.coordinates.push_back(IndexBuilder::constant(start));
  for (const AffineMap::Link& link : affine.links) {
    Coordinate& x = result.coordinates[link.source_axis];
    x = builder.add(x, map.coordinates[link.result_axis], link.step);
  }
  return result;
}

/// Folds `x` back into [0, length) at both ends. With `repeat` the end elements appear twice.
Coordinate mirror(IndexBuilder& builder, Coordinate x, int64_t length, int64_t repeat) {
  const int64_t half_period = length - 1 + repeat;
  if (x.range.low < -half_period || x.range.high >= length + half_period) {
    x = builder.remainder(x, builder.quotient(x, 2 * half_period), 2 * half_period);
  }
  const Coordinate below = builder.add(IndexBuilder::constant(-repeat), x, -2);
  const Coordinate above = builder.add(IndexBuilder::constant(2 - 2 * length - repeat), x, 2);
  return builder.add(builder.add(x, builder.ramp(below)), builder.ramp(above), -1);
}

IndexMap through_pad(IndexBuilder& builder, const Node& node, IndexMap map) {
  const Shape& source = node.input(0).shape;
  const auto mode = static_cast<PadMode>(node.parameters[0]);
  for (size_t i = 0; i < source.size(); ++i) {
    const int64_t length = source[i];
    Coordinate x = builder.shift(map.coordinates[i], -node.parameters[1 + i]);
    if (mode == PadMode::Constant) {
      map.mask = builder.within(x, length, map.mask);
    } else if (mode == PadMode::Edge) {
      x = builder.add(builder.ramp(x), builder.ramp(builder.shift(x, 1 - length)), -1);
    } else if (mode == PadMode::Wrap) {
      x = builder.remainder(x, builder.quotient(x, length), length);
    } else if (length > 1) {
      x = mirror(builder, x, length, mode == PadMode::Symmetric ? 1 : 0);
    }
    map.coordinates[i] = IndexBuilder::confine(x, length);
  }
  return map;
}

IndexMap through_inflate(IndexBuilder& builder, const Node& node, IndexMap map) {
  for (size_t i = 0; i < map.coordinates.size(); ++i) {
    const int64_t step = node.parameters[i];
    const Coordinate x = map.coordinates[i];
    map.coordinates[i] = builder.quotient(x, step);
    map.mask = builder.within(builder.remainder(x, map.coordinates[i], step), 1, map.mask);
  }
  return map;
}

std::vector<IndexMap> through_concat(IndexBuilder& builder, const Node& node, const IndexMap& map) {
  const auto axis = static_cast<size_t>(node.parameters[0]);
  std::vector<IndexMap> maps(node.inputs.size(), map);
  int64_t start = 0;
  for (size_t i = 0; i < maps.size(); ++i) {
    const int64_t length = node.input(i).shape[axis];
    const Coordinate x = builder.shift(map.coordinates[axis], -start);
    maps[i].mask = builder.within(x, length, map.mask);
    maps[i].coordinates[axis] = IndexBuilder::confine(x, length);
    start += length;
  }
  return maps;
}

}  // namespace

IndexMap through_broadcast(const IndexMap& map, const Shape& operand) {
  IndexMap result{{map.coordinates.end() - std::ssize(operand), map.coordinates.end()}, absent};
  for (size_t i = 0; i < operand.size(); ++i) {
    if (operand[i] == 1) {
      result.coordinates[i] = IndexBuilder::constant(0);
    } else {
      result.mask = map.mask;  // A single element is always safe to read.
    }
  }
  return result;
}

std::vector<Coordinate> reshape_coordinates(IndexBuilder& builder,
                                            const std::vector<Coordinate>& coordinates,
                                            const Shape& from, const Shape& to,
                                            std::optional<IndexBuilder::Split>* split) {
  // From the last axis back, `rest` is the flat position within axes taken and not yet dealt out.
  std::vector<Coordinate> result(to.size());
  Coordinate rest = IndexBuilder::constant(0);
  int64_t rest_size = 1;
  size_t taken = from.size();
  for (size_t axis = to.size(); axis-- > 0;) {
    while (rest_size % to[axis] != 0) {
      --taken;
      rest = builder.add(rest, coordinates[taken], rest_size);
      rest_size *= from[taken];
    }
    rest = IndexBuilder::confine(rest, rest_size);
    const Coordinate next = builder.quotient(rest, to[axis], split);
    result[axis] = builder.remainder(rest, next, to[axis]);
    rest = next;
    rest_size /= to[axis];
  }
  return result;
}

std::vector<IndexMap> input_maps(IndexBuilder& builder, const Node& node, const IndexMap& map,
                                 std::optional<IndexBuilder::Split>* split) {
  switch (node.type) {
    case Node::Type::Affine: return {through_affine(builder, map_of(node), map)};
    case Node::Type::Reshape:
      return {
          {reshape_coordinates(builder, map.coordinates, node.shape, node.input(0).shape, split),
           map.mask}};
    case Node::Type::Pad:
      if (node.inputs.size() == 1) return {through_pad(builder, node, map)};
      return {through_pad(builder, node, map), IndexMap{{}, map.mask}};
    case Node::Type::Inflate: return {through_inflate(builder, node, map)};
    case Node::Type::Concat: return through_concat(builder, node, map);
    default: internal_error("a node that is not a map was lowered as one");
  }
}

IndexMap through_gather(IndexBuilder& builder, const Node& gather, int indices, IndexMap map) {
  const Node& held = gather.input(1);
  const auto axis = static_cast<size_t>(gather.parameters[0]);
  const int64_t length = gather.input(0).shape[axis];
  const Layout layout = held.view ? held.view->layout : Layout(held.shape);
  const Coordinate offset =
      offset_at(builder, through_broadcast(map, held.shape), layout.strides(), 0);
  const Coordinate x =
      builder.lookup(indices, offset, length, map.mask, static_cast<Indexer>(gather.parameters[1]));
  map.mask = builder.within(x, length, map.mask);
  map.coordinates[axis] = IndexBuilder::confine(x, length);
  return map;
}

Coordinate offset_at(const IndexBuilder& builder, const IndexMap& map, const Strides& strides,
                     int64_t start) {
  Coordinate offset = IndexBuilder::constant(start);
  for (size_t i = 0; i < strides.size(); ++i) {
    offset = builder.add(offset, map.coordinates[i], strides[i]);
  }
  return offset;
}

}  // namespace strida::detail
