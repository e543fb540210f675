// Finding memory for a library call's operands and results, with no copy where strides will do.
#pragma once

#include <optional>

#include "plan/hazards.hpp"

namespace strida::detail {

/// The same destination in terms of a library call's result, if its vertex is that or a
/// rearrangement of it, nothing else needs it, and the call can write there.
std::optional<Destination> as_call_result(const Dag& dag, Destination to);

/// The call of which a vertex is a result.
inline int call_of(const Dag& dag, int result) { return dag.vertices[result].inputs[0]; }

struct CallDraft {
  Draft step;
  /// The inputs that results overwrite, which must be written to those first.
  std::vector<Destination> starts;
};

/// The step for a call, given a destination for each of its results in order. An operand that it
/// cannot read where it lies comes from a temporary.
CallDraft plan_call(const Dag& dag, int call, const Job& results, const Hazards& hazards);

}  // namespace strida::detail
