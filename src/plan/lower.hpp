#pragma once

#include <unordered_map>
#include <vector>

#include "graph/op_def.hpp"
#include "plan/plan.hpp"

namespace strida::detail {

/// A graph with every op replaced by primitives and by library calls that a device has. It knows
/// how its leaves and numbers follow from the key's bindings, and has none of those numbers'
/// values.
class LoweredGraph {
 public:
  /// Throws `DeviceError` for an op that the device has no way to compute.
  LoweredGraph(const GraphKey& key, std::span<const Output> outputs, const DeviceInfo& device);

  /// The value of each output.
  std::vector<const Node*> roots() const;
  /// The input that a leaf is a view of.
  BufferSlice origin_of(const Node& leaf) const;
  /// Where a leaf lies from others that are views of the same tensor.
  Shift shift_of(const Node& leaf) const;
  Argument argument_of(const Node& constant) const;

 private:
  const GraphKey& key_;
  Values roots_;
  std::unordered_map<const Storage*, int> inputs_;
  std::unordered_map<const Node*, int> numbers_;
  Values placeholders_;  ///< They keep the keys of those two alive.
};

}  // namespace strida::detail
