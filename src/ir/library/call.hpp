// LibraryCall: work that is no loop over a box, which each back end does with a library or with
// code of its own. Its operands are in memory; kernels do all that lies around it.
#pragma once

#include <array>
#include <cstring>
#include <type_traits>
#include <vector>

#include <strida/layout.hpp>

#include "ir/kernel.hpp"

namespace strida::detail {

/// An op's fixed arguments, as words that a key can hold.
using Attributes = IntList;

template <class T>
constexpr size_t words_in = (sizeof(T) + sizeof(int64_t) - 1) / sizeof(int64_t);

/// A struct of attributes has no padding, so that equal ones give equal words.
template <class T>
requires std::has_unique_object_representations_v<T> Attributes pack(const T& fields) {
  Attributes words = filled(words_in<T>, 0);
  std::memcpy(words.data(), &fields, sizeof(T));
  return words;
}

template <class T>
T unpack(const Attributes& words, size_t first = 0) {
  T fields;
  std::memcpy(static_cast<void*>(&fields), words.data() + first, sizeof(T));
  return fields;
}

/// The elements of one buffer of a library call, from the address that its thunk is given.
struct Operand {
  DType dtype;
  Layout layout;
  int misalignment = 0;  ///< As `Buffer::misalignment`.
};

/// What the planner and the back ends agree on about one kind of library call.
struct LibraryOp {
  const char* name;
  /// Whether the buffer of this number may be as it is. It must take new row-major memory, which is
  /// what it gets otherwise.
  bool (*takes)(size_t buffer, const Operand& operand);
  /// For each of the first results, the input that it starts as a copy of, and then overwrites.
  /// Such an input is computed straight into the result, and has no buffer of its own.
  std::array<int, 2> overwrites = {absent, absent};
  /// An input that is a plain number has no buffer, and is an argument of the launch.
  bool takes_numbers = false;
};

/// Its buffers are the operands and then the results. None is empty, and a result overlaps no
/// other.
struct LibraryCall {
  const Operand& result() const { return results.front(); }

  const LibraryOp* op;
  Attributes attributes;
  std::vector<Operand> operands;
  std::vector<Operand> results;
};

}  // namespace strida::detail
