// How threads share the rows of a reduction or a scan. It depends on shapes and strides alone,
// never on addresses, so a sum has the same order on every run.
#pragma once

#include "backends/codegen/generate.hpp"
#include "ir/analysis.hpp"

namespace strida::detail::codegen {

/// A row group of threads works through the vectors of one row tile. Where rows are dense, a row
/// tile is a row and a vector is a vector along it. Where columns are, a row tile is a vector of
/// neighbouring rows and a vector is one position along them.
struct RowGroups {
  RowGroups(const Kernel& kernel, const Analysis& analysis, const Limits& limits, bool may_split);

  int threads() const { return threads_per_row * tiles_per_block; }
  /// How many rows a row tile has.
  int rows() const { return dense_rows ? 1 : width; }
  /// How many vectors a row group takes in one iteration.
  int vectors_per_iteration() const { return threads_per_row * unroll; }
  /// How far apart the blocks' first row tiles are.
  int block_step() const { return tiles_per_block - overlap; }
  int64_t row_blocks() const { return ceil_div(row_tiles + overlap, block_step()); }
  std::string describe() const;

  bool scans;
  bool dense_rows;
  size_t axis;     ///< That vectors lie along.
  int width = 1;   ///< Of a vector.
  int unroll = 1;  ///< How many vectors a thread takes in one iteration.
  int threads_per_row = 1;
  int tiles_per_block = 1;
  int64_t row_tiles = 1;
  /// Vectors start this far before the first row. That changes no row's order of addition.
  int64_t head = 0;
  /// How many rows neighbouring blocks both compute, so that each stores only whole sectors.
  int overlap = 0;
  int64_t vectors_per_row = 1;  ///< In a row tile.
  /// One iteration covers a row, which then stays in registers from sweep to sweep.
  bool resident = false;
  bool shuffles = false;  ///< Threads join their results through warp shuffles.
  bool shifts_stores = false;
  bool joins_adjacent = false;  ///< As in `Lanes`.
  /// A split scan's blocks take one iteration each, and hand their totals on within one launch.
  bool looks_back = false;
  /// The sweep finds only which of the threads' iterations has a row's extreme. One thread then
  /// does that iteration again, for the position.
  bool locates_later = false;
  /// A scan loads its next iteration's terms before it joins this one's.
  bool reads_ahead = false;
  /// How many vectors further on a block that looks back asks for memory, or 0.
  int64_t prefetch_distance = 0;
  /// How many blocks share a row, and how many vectors each has.
  int64_t splits = 1;
  int64_t chunk = 0;
};

}  // namespace strida::detail::codegen
