// How the CPU cuts a kernel's domain into pieces. It depends on shapes and strides alone, so a sum
// has the same order at any thread count.
#pragma once

#include <string>
#include <vector>

#include "ir/analysis.hpp"

namespace strida::detail::cpu {

/// The fewest points that are worth handing to another thread.
int64_t points_in_a_task(const Kernel& kernel);
/// How many tasks to make of work that has room for `most`.
int64_t task_count(int64_t most);
/// Whether all that a kernel does is to copy what indices choose.
bool only_gathers(const Kernel& kernel);
/// Whether the stores should bypass the cache.
bool should_stream(const Kernel& kernel, const Analysis& analysis);

struct Blocking {
  Blocking(const Kernel& kernel, const Analysis& analysis);

  std::string describe(const Kernel& kernel) const;

  /// The extents of a block: the points that each step handles at once, in the first-level cache.
  IntList block;
  /// The extents of a tile: the blocks that one thread takes together. It holds whole rows, unless
  /// they are relayed.
  IntList tile;
  /// The axes along which a block has several points, outermost in a register first.
  std::vector<size_t> block_axes;
  /// Loads that are transposed. Each is turned a tile at a time.
  std::vector<int> staged_loads;
  /// A register holds a block row by row, rather than column by column.
  bool dense_rows = true;
  /// Its one load is folded down columns where it lies, a few long lines at a time.
  bool folds_lines = false;
  /// A block has several long rows, which a chain that sums them takes one by one.
  bool sums_rows = false;
  /// It is a scan of a few long rows, whose blocks are each a tile, and go through a `Relay`.
  bool relays = false;
  int64_t tile_count = 1;
  int64_t blocks_in_a_row = 1;
  /// How many tasks share each tile's rows, when there are too few tiles to keep threads busy.
  int64_t splits = 1;
  /// How many tiles make a task.
  int64_t tiles_in_a_task = 1;
  bool streams = false;
  /// The thread count that it was cut for, or 0. Only a scan down columns is, whose result is the
  /// same however they are shared out.
  int threads = 0;
};

}  // namespace strida::detail::cpu
