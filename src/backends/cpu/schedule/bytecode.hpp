// A kernel as the interpreter runs it: a list of steps over registers that each hold one block.
#pragma once

#include <array>
#include <vector>

#include "backends/cpu/interpreter/addressing.hpp"
#include "backends/cpu/interpreter/lookups.hpp"
#include "backends/cpu/schedule/blocking.hpp"
#include "backends/cpu/schedule/chain.hpp"
#include "backends/cpu/simd/loops.hpp"

namespace strida::detail::cpu {

/// How many values a register holds for one block: one, one for each row, or one for each point.
enum class Level : std::uint8_t { Uniform, Row, Element };

/// A step's result goes by the step's own number. It lies in the step's register, or wherever the
/// step found it already laid out as one.
struct Step {
  enum class Type : std::uint8_t {
    Number,      ///< Argument `item`, or without one, `bits`.
    Load,        ///< Through route `item`.
    Shift,       ///< Operand 0, a load with a halo, from `rows` further on.
    Position,    ///< The offsets of route `item`.
    Apply,       ///< `loop` of the operands.
    Call,        ///< The user's loop, of the `inputs`.
    Output,      ///< Only the place for a result of the next `Chain`.
    Sums,        ///< The same, for the partial sums of each of a block's long rows.
    Chain,       ///< Chain `item`, whose links have the `inputs` as their operands.
    Spread,      ///< Operand 0, repeated from its lower level.
    Accumulate,  ///< Folds operand 0 into accumulator `item`.
    Total,       ///< The result of accumulator `item`.
    Scan,        ///< Of operand 0, carried along in accumulator `item`.
    Store,       ///< Operand 0, through route `item`.
  };

  Type type;
  Level level;
  int size;  ///< Of one element of the result.
  std::array<int, 3> operands = {absent, absent, absent};
  int item = absent;
  uint64_t bits = 0;
  ElementLoop loop = nullptr;
  /// The route of a store into whose memory the step writes directly, if it is dense.
  int destination = absent;
  /// A load that often meets the same elements again, and so keeps its register to itself.
  bool keeps = false;
  /// For a load: how far it goes past the block, along the outermost axis.
  int64_t rows = 0;
  size_t place = 0;  ///< Of its register, in the scratch memory.
  Mover mover = {};
  std::vector<int> inputs = {};
};

/// The way to a buffer's elements.
struct Route {
  int buffer;  ///< `absent` reads the byte 1, which turns a mask into a value.
  Addressing addressing;
  Lookups lookups;  ///< If it has any, they take the place of `addressing`'s runs.
  /// The axes of a block along which it is not evenly strided.
  AxisMask irregular = 0;
  /// For a staged load, where its tile lies in the scratch memory.
  bool staged = false;
  size_t place = 0;
};

/// The state of a reduction or a scan, for each row of a block.
struct Accumulator {
  Reducer reducer;
  int size;
  FoldLoop loop;
  ElementLoop combine;
  bool pairwise;            ///< Partial results are kept apart and joined as a tree.
  bool widens;              ///< Its terms are narrower than it is.
  FoldLoop fold = nullptr;  ///< For a scan that is relayed: gives a block's total.
  size_t place = 0;
  size_t row_bytes = 0;  ///< The size of each array that has an entry for every row.
};

/// A range of steps.
struct Section {
  size_t begin;
  size_t end;
};

/// Steps that run once for a tile's rows, then steps that run for each of its blocks.
struct Pass {
  Section rows;
  Section sweep;
};

struct Bytecode {
  explicit Bytecode(Kernel kernel);

  /// About how much memory its lists hold.
  size_t bytes() const;

  Shape extents;
  size_t outer_rank;
  Blocking blocking;
  /// A block's axes at each level, outermost first.
  std::array<std::vector<size_t>, 3> level_axes;
  std::vector<Step> steps;
  std::vector<Route> routes;
  std::vector<Accumulator> accumulators;
  std::vector<Chain> chains;
  size_t strips_place = 0;  ///< Of the chains' spare strips, in the scratch memory.

  Section setup;  ///< Steps whose results never change.
  std::vector<Pass> passes;
  /// A load must be copied even where it could be read in place, since a store overwrites it early.
  bool copies_loads = false;
  size_t scratch_bytes = 0;
  int64_t prefetch_ahead = 0;  ///< For a `Prefetch` link: the bytes from one block to the next.
};

}  // namespace strida::detail::cpu
