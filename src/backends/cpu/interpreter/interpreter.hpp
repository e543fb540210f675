#pragma once

#include <memory>

#include "backends/cpu/interpreter/accumulation.hpp"
#include "backends/cpu/interpreter/relay.hpp"
#include "backends/cpu/schedule/bytecode.hpp"

namespace strida::detail::cpu {

/// The memory for registers.
class Scratch {
 public:
  std::byte* reserve(size_t bytes) {
    if (bytes > bytes_) {
      lines_ = std::make_unique_for_overwrite<Line[]>(bytes / sizeof(Line) + 1);
      bytes_ = bytes;
    }
    return reinterpret_cast<std::byte*>(lines_.get());
  }

 private:
  struct alignas(64) Line {
    std::array<std::byte, 64> bytes;
  };
  std::unique_ptr<Line[]> lines_;
  size_t bytes_ = 0;
};

/// Runs tiles of one launch on the calling thread.
class Interpreter {
 public:
  Interpreter(const Bytecode& code, std::byte* const* buffers, const uint64_t* arguments);
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;
  ~Interpreter();

  void run_tiles(int64_t first, int64_t last);

  /// Takes blocks of a long scan until there are none left.
  void run_relayed(Relay& relay);

  /// The size of what `run_split` saves.
  static size_t split_bytes(const Bytecode& code);
  /// Sweeps one chunk of a tile's rows, and saves what the accumulators gathered.
  void run_split(int64_t tile, int64_t split, std::byte* saved);
  /// Finishes a tile from what all its chunks saved, one after another.
  void join_splits(int64_t tile, const std::byte* saved);

 private:
  /// Where a step's result is.
  struct Result {
    const std::byte* data;
    const std::byte* source;  ///< What a load that keeps its register last read into it.
    uint64_t shape;           ///< And for which shape of block.
  };

  void seek_tile(int64_t tile);
  void next_tile();
  void enter_tile();
  void stage_tile();
  void seek_block(int64_t block);
  bool next_block();
  void fit_block();
  void start_accumulators(Section sweep);

  void execute(Section section);
  void accumulate(const Step& step);
  void scan(const Step& step, std::byte* out);
  void run_chain(const Step& step) const;
  const Box& box_of(const Step& step) const { return boxes_[static_cast<size_t>(step.level)]; }
  const std::byte* operand(const Step& step, size_t which) const {
    return step.operands[which] == absent ? nullptr : results_[step.operands[which]].data;
  }
  std::byte* output(const Step& step) const;
  std::byte* address_in(const Step& step, int route) const;
  const std::byte* load(const Step& step, const Box& box, Result& result);
  void enumerate(const Step& step, int64_t* out) const;
  void call(const Step& step, std::byte* out) const;
  void spread(const Step& step, std::byte* out) const;
  void store(const Step& step) const;
  int64_t position_in_row() const;

  const Bytecode& code_;
  const Blocking& blocking_;
  std::byte* const* buffers_;
  const uint64_t* arguments_;
  /// The thread's own, taken away for the while, since a user's functor or a signal's handler may
  /// call Strida.
  Scratch memory_;
  std::byte* scratch_;
  SmallVector<Result, 32> results_;
  SmallVector<Accumulation, 2> accumulations_;

  IntList tile_origin_;
  IntList tile_extents_;
  IntList tile_strides_;  ///< In a staged load's copy.
  IntList origin_;
  IntList extents_;
  std::array<Box, 3> boxes_;  ///< For each level.
  uint64_t shape_ = 1;        ///< Rises whenever a block's extents change.
  uint64_t blocks_done_ = 0;
  Relay* relay_ = nullptr;
  int64_t relayed_block_ = 0;
};

}  // namespace strida::detail::cpu
