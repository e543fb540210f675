#include "plan/indexing/index_maps.hpp"

#include "core/text.hpp"

namespace strida::detail {
namespace {

Place affine_place(const IndexBuilder& builder, const AffineMap& map, const Place& place) {
  Place result{{}, place.mask};
  for (const int64_t start : map.starts)
    result.coordinates.push_back(IndexBuilder::constant(start));
  for (const AffineMap::Link& link : map.links) {
    Coordinate& x = result.coordinates[link.source_axis];
    x = builder.add(x, place.coordinates[link.result_axis], link.step);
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

Place padded_place(IndexBuilder& builder, const Node& map, Place place) {
  const Shape& source = map.input(0).shape;
  const auto mode = static_cast<PadMode>(map.parameters[0]);
  for (size_t i = 0; i < source.size(); ++i) {
    const int64_t length = source[i];
    Coordinate x = builder.shift(place.coordinates[i], -map.parameters[1 + i]);
    if (mode == PadMode::Constant) {
      place.mask = builder.within(x, length, place.mask);
    } else if (mode == PadMode::Edge) {
      x = builder.add(builder.ramp(x), builder.ramp(builder.shift(x, 1 - length)), -1);
    } else if (mode == PadMode::Wrap) {
      x = builder.remainder(x, builder.quotient(x, length), length);
    } else if (length > 1) {
      x = mirror(builder, x, length, mode == PadMode::Symmetric ? 1 : 0);
    }
    place.coordinates[i] = IndexBuilder::confine(x, length);
  }
  return place;
}

Place inflated_place(IndexBuilder& builder, const Node& map, Place place) {
  for (size_t i = 0; i < place.coordinates.size(); ++i) {
    const int64_t step = map.parameters[i];
    const Coordinate x = place.coordinates[i];
    place.coordinates[i] = builder.quotient(x, step);
    place.mask = builder.within(builder.remainder(x, place.coordinates[i], step), 1, place.mask);
  }
  return place;
}

std::vector<Place> concatenated_places(IndexBuilder& builder, const Node& map, const Place& place) {
  const auto axis = static_cast<size_t>(map.parameters[0]);
  std::vector<Place> places(map.inputs.size(), place);
  int64_t start = 0;
  for (size_t i = 0; i < places.size(); ++i) {
    const int64_t length = map.input(i).shape[axis];
    const Coordinate x = builder.shift(place.coordinates[axis], -start);
    places[i].mask = builder.within(x, length, place.mask);
    places[i].coordinates[axis] = IndexBuilder::confine(x, length);
    start += length;
  }
  return places;
}

}  // namespace

Place broadcast_place(const Place& place, const Shape& operand) {
  Place result{{place.coordinates.end() - std::ssize(operand), place.coordinates.end()}, absent};
  for (size_t i = 0; i < operand.size(); ++i) {
    if (operand[i] == 1) {
      result.coordinates[i] = IndexBuilder::constant(0);
    } else {
      result.mask = place.mask;  // A single element is always safe to read.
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

std::vector<Place> input_places(IndexBuilder& builder, const Node& map, const Place& place,
                                std::optional<IndexBuilder::Split>* split) {
  switch (map.type) {
    case Node::Type::Affine: return {affine_place(builder, map_of(map), place)};
    case Node::Type::Reshape:
      return {
          {reshape_coordinates(builder, place.coordinates, map.shape, map.input(0).shape, split),
           place.mask}};
    case Node::Type::Pad:
      if (map.inputs.size() == 1) return {padded_place(builder, map, place)};
      return {padded_place(builder, map, place), Place{{}, place.mask}};
    case Node::Type::Inflate: return {inflated_place(builder, map, place)};
    case Node::Type::Concat: return concatenated_places(builder, map, place);
    default: internal_error("a node that is not a map was lowered as one");
  }
}

Place gathered_place(IndexBuilder& builder, const Node& gather, int indices, Place place) {
  const Node& held = gather.input(1);
  const auto axis = static_cast<size_t>(gather.parameters[0]);
  const int64_t length = gather.input(0).shape[axis];
  const Layout layout = held.view ? held.view->layout : Layout(held.shape);
  const Coordinate offset =
      offset_at(builder, broadcast_place(place, held.shape), layout.strides(), 0);
  const Coordinate x = builder.lookup(indices, offset, length, place.mask,
                                      static_cast<Indexer>(gather.parameters[1]));
  place.mask = builder.within(x, length, place.mask);
  place.coordinates[axis] = IndexBuilder::confine(x, length);
  return place;
}

Coordinate offset_at(const IndexBuilder& builder, const Place& place, const Strides& strides,
                     int64_t start) {
  Coordinate offset = IndexBuilder::constant(start);
  for (size_t i = 0; i < strides.size(); ++i) {
    offset = builder.add(offset, place.coordinates[i], strides[i]);
  }
  return offset;
}

}  // namespace strida::detail
