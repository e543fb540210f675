// Keeping the rule of `assign`: every read sees the values from before any write.
#pragma once

#include <span>
#include <vector>

#include "plan/draft.hpp"

namespace strida::detail {

class Hazards {
 public:
  /// Throws `Error` where the elements of the targets overlap.
  Hazards(const Dag& dag, std::span<const Output> outputs);

  /// Whether a vertex is a leaf that some target may overlap.
  bool is_overwritten(int vertex) const { return !overwriters_[vertex].empty(); }
  /// Whether a destination's vertex is a leaf of the very elements that it is to be written to.
  bool is_in_place(const Destination& to) const;

  /// Whether an output is computed into a temporary, and copied to its target at the end.
  bool is_staged(size_t output) const { return staged_[output]; }
  /// Stages each output whose writing, in these steps, could change what is still to be read. Gives
  /// whether there was one. It also marks the kernels that work in place.
  bool stage_more(std::span<Draft> steps);

 private:
  bool reads_before_writing(Draft& step, const Access& read, size_t output) const;

  const Dag& dag_;
  std::span<const Output> outputs_;
  std::vector<std::vector<size_t>>
      overwriters_;  ///< For each leaf, the outputs that may overlap it.
  std::vector<bool> staged_;
};

}  // namespace strida::detail
