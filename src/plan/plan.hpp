// A plan: the launches that compute some outputs, and where each finds its memory and numbers. It
// holds no node and no address, so it serves every graph that has the same key.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "graph/key.hpp"
#include "ir/kernel_loop.hpp"
#include "plan/buffers.hpp"

namespace strida::detail {

/// Names memory without its address.
struct Slot {
  enum class Type : std::uint8_t { Input, Target, Temporary };

  Type type;
  int index;  ///< Among the bindings' inputs or targets, or the plan's temporaries.

  friend auto operator<=>(const Slot&, const Slot&) = default;
};

/// A kernel's buffer, or a library call's operand or result.
struct BufferSlice {
  Slot slot;
  int64_t offset = 0;  ///< In bytes.
};

/// A number that a kernel is launched with.
struct Argument {
  int number = absent;  ///< Among the bindings' numbers.
  uint64_t bits = 0;    ///< Without one: a value that lowering has fixed.
};

struct Step {
  Work work;
  std::vector<BufferSlice> buffers;
  std::vector<Argument> arguments;
};

struct Temporary {
  Lifetime lifetime;
  // For `explain`.
  DType dtype;
  Shape shape;
  const char* source;  ///< The name of the operation whose result it holds.
  const char* reason;  ///< Why that is stored.
};

struct Plan {
  std::vector<Step> steps;
  std::vector<Temporary> temporaries;
};

/// What a pass may ask for, of a plan that no key's cache holds.
struct PlanOptions {
  bool keeps_axes = false;      ///< Neighbouring axes do not become one.
  bool repeats_work = false;    ///< A stencil computes its operands again, however costly they are.
  bool stores_cheaply = false;  ///< Its temporaries will stay in the cache, so it repeats less.
};

/// Lowers the graph that a key has recorded and cuts it into launches, for outputs that are not
/// empty. Throws `Error` where the elements of the targets overlap.
Plan make_plan(const GraphKey& key, std::span<const Output> outputs, const DeviceInfo& device,
               PlanOptions options = {});

}  // namespace strida::detail
