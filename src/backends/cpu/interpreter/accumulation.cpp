#include "backends/cpu/interpreter/accumulation.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace strida::detail::cpu {
namespace {

/// How many partial sums are added in a line before they join the tree.
constexpr int64_t serial_terms = 16;

int64_t work_bytes(const Accumulator& accumulator, int64_t points) {
  return round_up(points * accumulator.size, 64) + 2 * static_cast<int64_t>(accumulator.row_bytes);
}

}  // namespace

int64_t Accumulation::bytes(const Accumulator& accumulator, int64_t points,
                            const Blocking& blocking) {
  const auto levels =
      std::bit_width(static_cast<uint64_t>(blocking.blocks_in_a_row / serial_terms));
  return static_cast<int64_t>((2 + levels) * accumulator.row_bytes) +
         work_bytes(accumulator, points);
}

Accumulation::Accumulation(const Accumulator& accumulator, std::byte* scratch, int64_t points,
                           bool dense_rows)
    : accumulator_(&accumulator),
      dense_rows_(dense_rows),
      state_(scratch + accumulator.place),
      extra_(state_ + accumulator.row_bytes),
      work_(extra_ + accumulator.row_bytes),
      levels_(work_ + work_bytes(accumulator, points)) {}

void Accumulation::start(int64_t rows) {
  rows_ = rows;
  in_state_ = 0;
  pushed_ = 0;
}

void Accumulation::add(const std::byte* block, int64_t length, int64_t position) {
  if (is_positional(accumulator_->reducer)) {
    accumulator_->loop({block, rows_, length, in_state_++ == 0, state_, extra_, position, nullptr});
    return;
  }
  if (dense_rows_) {
    accumulator_->loop({block, rows_, length, true, work_, nullptr, 0, nullptr});
    add_partial(work_);
    return;
  }
  if (accumulator_->widens) return add_lines(block, length, rows_);
  // Folding the block in half over and over is pairwise, and vectorises however narrow it is.
  const int64_t line = rows_ * accumulator_->size;
  for (; length > 1; length -= length / 2, block = work_) {
    const int64_t half = length / 2;
    combine(work_, block, block + (length - half) * line, half * rows_);
    if (length % 2 == 1 && block != work_)
      std::memcpy(work_ + half * line, block + half * line, line);
  }
  add_partial(block);
}

void Accumulation::add_lines(const std::byte* first, int64_t count, int64_t pitch) {
  make_room();
  accumulator_->loop({first, rows_, count, in_state_++ == 0, state_, nullptr, 0, nullptr, pitch});
}

void Accumulation::make_room() {
  if (!accumulator_->pairwise || in_state_ < serial_terms) return;
  int depth = 0;
  for (; ((pushed_ >> depth) & 1U) != 0; ++depth) combine(state_, level(depth), state_, rows_);
  std::memcpy(level(depth), state_, rows_ * accumulator_->size);
  ++pushed_;
  in_state_ = 0;
}

void Accumulation::add_partial(const std::byte* partial) {
  const size_t line = rows_ * accumulator_->size;
  make_room();
  if (in_state_++ == 0) {
    std::memcpy(state_, partial, line);
  } else {
    combine(state_, state_, partial, rows_);
  }
}

void Accumulation::join(Relay& relay, int64_t number, const std::byte* block, int64_t length,
                        bool starts_a_row) {
  accumulator_->fold({block, 1, length, true, work_, nullptr, 0, nullptr});
  relay.hand_on(number, [&](Relay::Carry& carry) {
    std::ranges::copy(carry.sum, state_);
    std::ranges::copy(carry.error, extra_);
    accumulator_->loop({work_, 1, 1, starts_a_row, carry.sum, carry.error, 0, work_});
  });
  in_state_ = starts_a_row ? 0 : 1;
}

void Accumulation::scan(const std::byte* block, int64_t length, std::byte* out, bool streams) {
  accumulator_->loop({block, rows_, length, in_state_++ == 0, state_, extra_, 0, out, 0, streams});
}

const std::byte* Accumulation::total() {
  for (; pushed_ != 0; pushed_ &= pushed_ - 1) {
    combine(state_, level(std::countr_zero(pushed_)), state_, rows_);
  }
  return is_positional(accumulator_->reducer) ? extra_ : state_;
}

void Accumulation::save(std::byte* out) {
  total();
  std::memcpy(out, state_, saved_bytes(*accumulator_));
}

void Accumulation::resume(const std::byte* saved) {
  if (!is_positional(accumulator_->reducer)) {
    add_partial(saved);
    return;
  }
  // The saved values compete as a block at position -1; where one wins, its own position follows.
  add(saved, 1, -1);
  auto* positions = reinterpret_cast<int64_t*>(extra_);
  const auto* saved_positions = reinterpret_cast<const int64_t*>(saved + accumulator_->row_bytes);
  for (int64_t row = 0; row < rows_; ++row) {
    if (positions[row] < 0) positions[row] = saved_positions[row];
  }
}

}  // namespace strida::detail::cpu
