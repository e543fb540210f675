#pragma once

#include <algorithm>

#include "plan/dag.hpp"

namespace strida::detail {

/// How many loads one kernel may make. Each is a stream that the hardware must follow, and
/// registers that a thread must hold.
class LoadBudget {
 public:
  LoadBudget() = default;
  explicit LoadBudget(const DeviceInfo& device) : counts_streams_(device.is_host) {}

  /// Counts one more read of a node, which is its first or is not.
  void add(const Vertex& vertex, bool is_first) { weight_ += weight_of(vertex, is_first); }
  /// Takes back all the reads of a node that is computed instead.
  void remove(const Vertex& vertex, size_t reads) {
    weight_ -= weight_of(vertex, true) + (reads - 1) * weight_of(vertex, false);
  }
  bool admits(size_t extra_loads) const {
    return weight_ + extra_loads * whole <= most_loads_ * whole;
  }
  /// For a kernel that had more arguments than its device takes.
  void tighten() { most_loads_ = std::max<size_t>(most_loads_ * 2 / 3, 1); }

 private:
  static constexpr size_t whole = 4;  ///< The weight of a load that starts a stream.
  static constexpr int64_t cached_elements = 4096;

  /// A wide stencil's load costs a quarter as much. On the CPU, so does any load of what is small
  /// or is being read anyway.
  size_t weight_of(const Vertex& vertex, bool is_first) const {
    if (vertex.is_shifted) return 1;
    return !counts_streams_ || (is_first && product(vertex.node->shape) > cached_elements) ? whole
                                                                                           : 1;
  }

  bool counts_streams_ = false;
  size_t most_loads_ = 32;
  size_t weight_ = 0;
};

}  // namespace strida::detail
