// A plan: the kernels that compute some outputs, and where each finds its memory and numbers.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "graph/key.hpp"
#include "ir/kernel.hpp"

namespace strida::detail {

/// Names memory without its address, so that a plan serves every key with the same key.
struct Slot {
  enum class Type : std::uint8_t { Leaf, Target, Temporary };

  Type type;
  int index;  ///< A key's entry, an output's number or a temporary's number.
  friend auto operator<=>(const Slot&, const Slot&) = default;
};

/// A kernel, or else a library call with a buffer for each operand.
struct Step {
  Kernel kernel;
  std::vector<Slot> buffers;
  std::vector<int> arguments;  ///< The key's entry for each.
  std::optional<LibraryCall> call = {};
};

struct Temporary {
  size_t bytes;
  size_t first_step;
  size_t last_step;
};

struct Plan {
  std::vector<Step> steps;
  std::vector<Temporary> temporaries;
};

/// Cuts a traced graph into kernels, for outputs that are not empty. Throws `Error` where the
/// elements of the targets overlap.
Plan make_plan(const GraphKey& graph_key, std::span<const Output> outputs,
               const DeviceInfo& device);

}  // namespace strida::detail
