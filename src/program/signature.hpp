// All that a trace may assume of its arguments.
#pragma once

#include <vector>

#include "program/program.hpp"

namespace strida::detail {

struct Signature {
  explicit Signature(const Flat& arguments);

  /// The position of the first argument in which two differ, if there is one.
  std::optional<size_t> first_difference(const Signature& other) const;

  /// For each argument: its static words; each tensor's dtype, shape, strides, device, kind of
  /// memory, writability and alignment, and its distance from those that it overlaps; and each
  /// number's dtype.
  std::vector<int64_t> words;
  SmallVector<size_t, 8> ends;  ///< Of each argument's words.
  /// For each tensor, the first that it overlaps, directly or through others, in the same storage.
  SmallVector<int, 8> owners;
};

/// How a program's arguments lay against its captures when it was traced. Where the two meet and
/// either is written, its plans hold only for those very addresses.
class Pins {
 public:
  Pins(const Program& program, const Flat& arguments, const Signature& signature);

  bool hold_for(const Flat& arguments) const;

 private:
  /// The tensor's address if it matters, else null.
  const std::byte* pin_of(size_t tensor, const View& view) const;

  // In order, and apart from each other.
  std::vector<Interval> captured_;
  std::vector<Interval> captured_and_written_;
  std::vector<bool> is_written_;
  std::vector<const std::byte*> pins_;
};

}  // namespace strida::detail
