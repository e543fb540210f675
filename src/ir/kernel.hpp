// Kernel: the plain description of one fused loop nest, which every back end runs.
//
// A kernel visits each point of a box. Its first axes are outer ones, and a choice of those is a
// row; the rest, if any, are reduced or scanned. Two small programs, each in dependency order, say
// what happens at a point: index expressions turn the point into offsets and masks, and
// instructions turn loaded values into stored ones. Addresses and the values of numbers are
// arguments of a launch.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include <strida/shape.hpp>

#include "core/layouts.hpp"
#include "core/shapes.hpp"
#include "ir/ops.hpp"
#include "ir/reducer.hpp"

namespace strida::detail {

/// No index expression, or no instruction.
inline constexpr int absent = -1;

/// `constant + sum(axes[i] * point[i]) + sum(coefficient * expr)`, modulo 2^64. Partial sums may
/// wrap, but the whole is in range wherever it is used.
struct AffineExpr {
  struct Term {
    int expr;
    int64_t coefficient;
  };

  int64_t constant = 0;
  IntList axes;
  SmallVector<Term, 2> terms;
};

/// An integer that depends on the point. Every index map lowers to these five.
struct IndexExpr {
  enum class Type : std::uint8_t {
    Linear,    ///< The sum.
    Quotient,  ///< The sum, which is not negative, divided by `bound`.
    Ramp,      ///< The sum if it is positive, else 0.
    InRange,   ///< A mask: 1 if the sum is in [0, bound) and `guard` holds, else 0.
    /// The index at offset sum of `buffer`, counted from `bound` if negative; 0 where `guard` does
    /// not hold. One that is out of range is reported, and gives `bound`.
    Lookup,
  };

  Type type = Type::Linear;
  AffineExpr sum;
  int64_t bound = 0;
  int guard = absent;
  /// Bounds on the sum, at the points where it is used.
  Interval range;
  int buffer = absent;
  Indexer indexer = Indexer::Take;
};

/// Where a load or a store goes.
struct Access {
  int buffer = absent;
  int offset = absent;  ///< A `Linear` index expression, in elements from the buffer's address.
  int mask = absent;    ///< Where this is 0, a load touches no memory and gives 0.
  friend auto operator<=>(const Access&, const Access&) = default;
};

struct Instruction {
  enum class Type : std::uint8_t {
    Load,      ///< The element at `access`.
    Argument,  ///< Number `item` of the launch.
    Literal,   ///< The value with these `bits`.
    Position,  ///< The value of index expression `item`.
    Apply,     ///< `op` of the operands.
    /// The reduction of operand 0 over the row. A positional reducer gives operand 1 at the best
    /// element, or without one, that element's row-major position.
    Reduce,
    Scan,  ///< the running reduction of operand 0 along the only reduced axis.
    /// A user's `BlockLoop` over all the instructions before it, which are loads of any dtype. The
    /// loop and its functor are arguments 0 and 1. Only the CPU runs it.
    Call,
  };

  Type type = Type::Literal;
  /// 16-bit floats are only loaded, cast and stored. Complex values are only moved, split, joined
  /// and folded.
  DType dtype = DType::Bool;
  ScalarOp op = ScalarOp::Add;
  Reducer reducer = Reducer::Sum;
  std::array<int, 3> operands = {absent, absent, absent};
  int item = absent;
  uint64_t bits = 0;
  Access access = {};

  bool has_reducer() const { return type == Type::Reduce || type == Type::Scan; }
  friend auto operator<=>(const Instruction&, const Instruction&) = default;
};

inline bool applies(const Instruction& step, ScalarOp op) {
  return step.type == Instruction::Type::Apply && step.op == op;
}

struct Store {
  Access access;
  int value;
};

/// A back end knows each address modulo this many bytes. New memory starts at a multiple of it.
inline constexpr int known_alignment = 64;

struct Buffer {
  DType dtype;
  int misalignment = 0;  ///< The address modulo `known_alignment`, the same on every launch.
  /// Buffers with one anchor are views of one tensor, at these distances in bytes from one point.
  int anchor = absent;
  int64_t distance = 0;
};

struct Kernel {
  /// Each is at least 2, and the axis with the shortest strides is last in its group.
  Shape extents;
  size_t outer_rank = 0;
  std::vector<Buffer> buffers;
  std::vector<IndexExpr> index_exprs;
  std::vector<Instruction> instructions;
  /// Each goes to every point, or once to each row. Any of the first kind come first.
  std::vector<Store> stores;
  int argument_count = 0;
  /// Some load reads what a store at the same point overwrites. Nothing else overlaps a store.
  bool in_place = false;

  size_t rank() const { return extents.size(); }
  bool has_reduced_axes() const { return outer_rank < rank(); }
  AxisMask reduced_axes() const { return axis_bit(rank()) - axis_bit(outer_rank); }
  int64_t row_count() const { return span(0, outer_rank); }
  int64_t row_length() const { return span(outer_rank, rank()); }
  /// The product of the extents in [first, last).
  int64_t span(size_t first, size_t last) const {
    int64_t size = 1;
    for (size_t axis = first; axis < last; ++axis) size *= extents[axis];
    return size;
  }
  DType dtype_of(const Access& access) const { return buffers[access.buffer].dtype; }
  const AffineExpr& offset_of(const Access& access) const { return index_exprs[access.offset].sum; }
};

}  // namespace strida::detail
