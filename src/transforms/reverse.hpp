// Reverse mode: some entries run forward, and then each is undone, from the last to the first.
#pragma once

#include <unordered_map>

#include "transforms/adjoints.hpp"
#include "transforms/modes.hpp"

namespace strida::detail::transforms {

/// The plan for that. The backward pass reads a value where it lies, unless the forward pass goes
/// on to overwrite it. Then that saves a copy, which in a loop is one slice of a stack.
class Reversal {
 public:
  /// All three must outlive it.
  Reversal(const Tape& tape, const Entries& entries, const BufferSet& active);

  /// Gives the saved copies.
  Tensors forward(Frame& frame) const;
  void backward(Frame& frame, const Tensors& saved, Adjoints& adjoints) const;

  /// The buffers that `backward` reads in its frame.
  const BufferSet& buffers_read() const { return buffers_read_; }

 private:
  class Planner;
  class Forward;
  class Backward;

  struct Save {
    ViewRef box;
    int64_t iterations;  ///< 0 outside any loop.
  };
  /// A leaf, as a part of a `Save`.
  struct Restored {
    size_t save;
    std::optional<AffineMap> map;
  };
  /// All that is known of an entry that has a derivative.
  struct Step {
    std::vector<size_t> saves_before;
    std::vector<size_t> saves_after;
    // For an assignment, as `Adjoints::pass_back` takes them, but with the tape's leaves.
    Views targets;
    std::vector<Write> terms;
    std::vector<Transposed::Sparse> spills;
    std::unordered_map<const Node*, Restored> restored;
    // For a region.
    std::vector<size_t> snapshots;  ///< The saves of whole buffers that it reads.
    std::shared_ptr<const Reversal> inner;
  };

  const Tape& tape_;
  const Entries& entries_;
  const BufferSet& active_;
  std::unordered_map<const Entry*, Step> steps_;
  std::vector<Save> saves_;
  BufferSet buffers_read_;
};

}  // namespace strida::detail::transforms
