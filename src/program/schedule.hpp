// A program's launches as one flat list, with all of its own memory packed by lifetime.
#pragma once

#include <memory>
#include <vector>

#include "program/program.hpp"

namespace strida::detail {

/// One for each step of each pattern, in order.
using Thunks = std::vector<std::unique_ptr<Thunk>>;
Thunks prepare_thunks(const Program& program);

/// All that differs between calls.
struct CallFrame {
  /// Null, from which captures count; then each tensor argument's address, each result's and each
  /// arena's.
  std::vector<std::byte*> bases;
  std::vector<uint64_t> slots;
  friend bool operator==(const CallFrame&, const CallFrame&) = default;
};

struct Schedule {
  struct Slice {
    int base;
    bool writes;
    int64_t offset;  ///< Of the address that the thunk is given.
    Interval bytes;  ///< All that the launch may touch through it.
  };

  struct Command {
    Statement::Type type;     ///< `Assign` is one launch.
    bool is_barrier = false;  ///< It may touch more than its slices.
    int thunk = absent;
    /// A loop's `End`, and that one's loop. A `Test` has its loop's `End`.
    size_t partner = 0;
    int64_t count = 0;
    /// A `Test` has its flag, and a `Repeat` room for a counter.
    size_t first_slice = 0;
    size_t slice_count = 0;
    size_t first_number = 0;
    size_t number_count = 0;
  };

  /// The thunks say only how much workspace each needs.
  Schedule(const Program& program, const Thunks& thunks);

  std::span<const Slice> slices_of(const Command& command) const {
    return std::span(slices).subspan(command.first_slice, command.slice_count);
  }
  std::span<const Argument> numbers_of(const Command& command) const {
    return std::span(numbers).subspan(command.first_number, command.number_count);
  }
  std::byte* address_of(const Slice& slice, const CallFrame& frame) const {
    return std::bit_cast<std::byte*>(std::bit_cast<int64_t>(frame.bases[slice.base]) +
                                     slice.offset);
  }

  std::vector<Command> commands;
  std::vector<Slice> slices;
  std::vector<Argument> numbers;

  std::vector<size_t> arena_bytes;
  size_t most_slices = 0;  ///< Of any command.
  size_t most_numbers = 0;
  bool has_loops = false;
};

/// Room for what one thunk is run on.
class LaunchOperands {
 public:
  explicit LaunchOperands(const Schedule& schedule)
      : schedule_(schedule), addresses_(schedule.most_slices), values_(schedule.most_numbers) {}

  void fill(const Schedule::Command& command, const CallFrame& frame) {
    std::byte** address = addresses_.data();
    for (const Schedule::Slice& slice : schedule_.slices_of(command))
      *address++ = schedule_.address_of(slice, frame);
    uint64_t* value = values_.data();
    for (const auto& [slot, bits] : schedule_.numbers_of(command))
      *value++ = slot == absent ? bits : frame.slots[slot];
  }

  std::byte* const* addresses() const { return addresses_.data(); }
  const uint64_t* values() const { return values_.data(); }

 private:
  const Schedule& schedule_;
  std::vector<std::byte*> addresses_;
  std::vector<uint64_t> values_;
};

}  // namespace strida::detail
