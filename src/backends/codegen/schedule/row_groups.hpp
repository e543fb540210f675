// How threads share the rows of a reduction or a scan. It depends on shapes and strides alone,
// never on addresses, so a sum has the same order on every run.
#pragma once

#include "backends/codegen/generate.hpp"
#include "ir/analysis.hpp"

namespace strida::detail::codegen {

/// A team of threads works through the slots of one seat. Where rows are dense, a seat is a row
/// and a slot is a vector along it. Where columns are, a seat is a vector of neighbouring rows and
/// a slot is one position along them.
struct Teams {
  Teams(const Kernel& kernel, const Analysis& analysis, const Limits& limits, bool may_split);

  int threads() const { return members * seats_in_a_block; }
  /// How many rows a seat has.
  int rows() const { return dense_rows ? 1 : width; }
  /// How many slots a team takes in one turn.
  int turn() const { return members * count; }
  int64_t row_blocks() const { return ceil_div(seats, seats_in_a_block); }
  std::string describe() const;

  bool scans;
  bool dense_rows;
  size_t axis;    ///< That vectors lie along.
  int width = 1;  ///< Of a vector.
  int count = 1;  ///< Of the slots that a member takes in one turn.
  int members = 1;
  int seats_in_a_block = 1;
  int64_t seats = 1;
  /// Vectors start this far before the first row. That changes no row's order of addition.
  int64_t head = 0;
  int64_t slots = 1;  ///< In a seat.
  /// One turn covers a row, which then stays in registers from sweep to sweep.
  bool resident = false;
  bool shuffles = false;  ///< Members join their results through warp shuffles.
  bool shifts_stores = false;
  /// How many blocks share a row, and how many slots each has.
  int64_t splits = 1;
  int64_t share = 0;
};

}  // namespace strida::detail::codegen
