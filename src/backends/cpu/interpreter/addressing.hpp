// Resolving an access's index expressions for a block of points.
//
// Between the places where a quotient steps, a ramp bends or a mask flips, every index expression
// is linear. So an irregular access is read as a few strided runs, and never element by element.
#pragma once

#include <vector>

#include "backends/cpu/interpreter/box.hpp"
#include "core/heap_bytes.hpp"
#include "ir/analysis.hpp"

namespace strida::detail::cpu {

/// An offset and a mask, with just the index expressions that they need.
class Addressing {
 public:
  Addressing() = default;
  /// Either index expression may be `absent`.
  Addressing(const Kernel& kernel, const Analysis& analysis, int offset, int mask);

  /// The offset's stride along each regular axis of the kernel.
  const IntList& strides() const { return strides_; }
  AxisMask irregular_axes() const { return irregular_; }
  size_t bytes() const { return heap_bytes(index_exprs_, index_axes_); }

  /// Finds the offset at a point. False if the mask does not hold there.
  bool locate(const IntList& point, int64_t& offset) const {
    if (!is_plain_) return locate_slowly(point, offset);
    offset = constant_;
    for (size_t axis = 0; axis < strides_.size(); ++axis) offset += point[axis] * strides_[axis];
    return true;
  }

  /// Fills a register with the elements of a box that starts at `origin`, 0 where masked.
  void gather(const Mover& mover, const std::byte* base, const IntList& origin, const Box& box,
              std::byte* out) const;
  /// Fills a register with the offsets themselves.
  void enumerate(const IntList& origin, const Box& box, int64_t* out) const;

 private:
  /// A stretch of evenly spaced points along which the offset is linear and the mask constant.
  struct Run {
    int64_t length;
    bool valid;
    int64_t offset;
    int64_t slope;
    int64_t start = 0;  ///< Its first position along the axis, within the box.
  };
  using Runs = SmallVector<Run, 8>;

  bool locate_slowly(const IntList& point, int64_t& offset) const;
  /// Parts of the mask that depend on an `ignored` axis are taken to hold.
  Run run_from(const IntList& point, size_t axis, int64_t step, int64_t most,
               AxisMask ignored) const;
  /// Appends the valid runs along one axis of a box, from a point at its start.
  void find_runs(IntList point, const Box::Axis& along, AxisMask ignored, Runs& runs) const;
  /// Whether no index expression ties two of these axes together, so that each has its own runs.
  bool is_separable(AxisMask axes) const;
  void gather_separately(const Mover& mover, const std::byte* base, const IntList& origin,
                         const Box& box, AxisMask axes, std::byte* out) const;
  /// Calls `visit(position in the register, its stride there, run)` for the valid runs along one
  /// axis of the box, at each combination of the `looped` axes.
  template <class Visit>
  void for_each_run(const IntList& origin, const Box& box, const Box::Axis& along, AxisMask looped,
                    const Visit& visit) const;

  int64_t constant_ = 0;
  IntList strides_;
  AxisMask irregular_ = 0;
  bool is_plain_ = true;
  bool is_masked_ = false;
  /// The mask's come first, and the offset is last.
  std::vector<IndexExpr> index_exprs_;
  std::vector<AxisMask> index_axes_;  ///< Of each one's sum, for all but the offset.
  /// For each axis, a step at which quotients by small divisors are linear, as in `inflate`.
  IntList periods_;
};

}  // namespace strida::detail::cpu
