#pragma once

#include "backends/cpu/interpreter/relay.hpp"
#include "backends/cpu/schedule/bytecode.hpp"

namespace strida::detail::cpu {

/// One accumulator at work on the rows of one tile.
class Accumulation {
 public:
  /// The scratch memory that it needs, for blocks of this many points.
  static int64_t bytes(const Accumulator& accumulator, int64_t points, const Blocking& blocking);

  Accumulation() = default;
  Accumulation(const Accumulator& accumulator, std::byte* scratch, int64_t points, bool dense_rows);

  void start(int64_t rows);
  /// Takes in a block whose first element is at this position in its rows.
  void add(const std::byte* block, int64_t length, int64_t position);
  /// Takes in a few lines of dense columns, wherever they lie.
  void add_lines(const std::byte* first, int64_t count, int64_t pitch);
  /// Readies a scan for the block of that number, from where the one before it ends.
  void join(Relay& relay, int64_t number, const std::byte* block, int64_t length,
            bool starts_a_row);
  void scan(const std::byte* block, int64_t length, std::byte* out, bool streams);
  /// One result for each row. It stays until the next `start`.
  const std::byte* total();

  /// The size of what `save` writes.
  static size_t saved_bytes(const Accumulator& accumulator) { return 2 * accumulator.row_bytes; }
  /// Hands over the result for a part of the rows.
  void save(std::byte* out);
  /// Takes in the result for the next part.
  void resume(const std::byte* saved);

 private:
  /// Moves a full state into the tree.
  void make_room();
  void add_partial(const std::byte* partial);
  std::byte* level(int depth) const { return levels_ + depth * accumulator_->row_bytes; }
  void combine(std::byte* into, const std::byte* a, const std::byte* b, int64_t count) const {
    accumulator_->combine(into, a, b, nullptr, count);
  }

  const Accumulator* accumulator_ = nullptr;
  bool dense_rows_ = true;
  std::byte* state_ = nullptr;
  std::byte* extra_ = nullptr;
  std::byte* work_ = nullptr;
  std::byte* levels_ = nullptr;
  int64_t rows_ = 0;
  int64_t in_state_ = 0;  ///< How many partial results `state_` holds.
  uint64_t pushed_ = 0;   ///< A binary counter: where bit `d` is set, `level(d)` holds 2^d states.
};

}  // namespace strida::detail::cpu
