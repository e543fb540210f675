// What each index map does to the coordinates at which a node is read.
#pragma once

#include <optional>
#include <vector>

#include "graph/node.hpp"
#include "plan/indexing/index_builder.hpp"

namespace strida::detail {

/// Which element of a node each point of a kernel reads.
struct IndexMap {
  std::vector<Coordinate> coordinates;  ///< One for each axis of the node.
  /// Where this is 0 the value is not used, and the coordinates may be out of range.
  int mask = absent;
};

/// Where an operand of this shape is read when its consumer is read through `map`.
IndexMap through_broadcast(const IndexMap& map, const Shape& operand);

/// The coordinates in shape `to` of the element that has these coordinates in shape `from`.
std::vector<Coordinate> reshape_coordinates(IndexBuilder& builder,
                                            const std::vector<Coordinate>& coordinates,
                                            const Shape& from, const Shape& to,
                                            std::optional<IndexBuilder::Split>* split);

/// Where each input of a map is read. At a point, the map's value is that of the first input whose
/// mask holds, or 0 if none does.
std::vector<IndexMap> input_maps(IndexBuilder& builder, const Node& node, const IndexMap& map,
                                 std::optional<IndexBuilder::Split>* split);

/// Where the source of a `Gather` is read, given the vertex whose memory has its indices.
IndexMap through_gather(IndexBuilder& builder, const Node& gather, int indices, IndexMap map);

/// The offset of an index map in memory with these strides.
Coordinate offset_at(const IndexBuilder& builder, const IndexMap& map, const Strides& strides,
                     int64_t start);

}  // namespace strida::detail
