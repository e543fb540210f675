// A Program: what a function did while it was traced. Its statements are assignments and loops, in
// the order in which they were made, so running them in that order is always right.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include <strida/detail/flat.hpp>

#include "plan/plan.hpp"
#include "runtime/tracing.hpp"

namespace strida::detail {

namespace transforms {
struct Entry;
}

/// Some bytes of a program's buffer, counted from where that starts.
struct Location {
  int buffer;
  int64_t offset;
  friend bool operator==(const Location&, const Location&) = default;
};

/// A view whose place is known only within its buffer.
struct Part {
  Location first;  ///< Of element (0, 0, ...).
  DType dtype;
  Layout layout;  ///< Its offset is 0.
  bool writable = true;
  friend bool operator==(const Part&, const Part&) = default;
};

struct ProgramBuffer {
  enum class Type : std::uint8_t {
    Argument,  ///< It starts at the first element of tensor `argument`.
    Capture,   ///< `storage`, which the function found for itself.
    Import,    ///< `storage`, which it wrapped while it was traced, and only reads.
    Constant,  ///< `storage`, which was made from literal values while it was traced.
    Own,       ///< Made by the function, and gone when it returns.
    Result,    ///< Made by the function, and returned.
  };

  Type type;
  int argument = 0;
  Ref<const Storage> storage = {};
  size_t content = 0;  ///< A hash of a constant's values, or of an import's if the host has them.
  // For those that the function makes.
  Backend* backend = nullptr;
  Memory memory = Memory::Device;
  int64_t bytes = 0;
  int depth = 0;  ///< How many loops were open.

  int64_t start = 0;  ///< Its address in the trace.
  /// The bytes that are there, which for an argument are those of all that share its placeholder.
  Interval extent = no_bytes;
  Interval used = no_bytes;
  /// For those that it does not make: what a call writes, or a few views that cover that.
  std::vector<Part> written = {};
};

/// What statements with one key share, so that a long program is little more than its addresses.
/// One that a pass has made from a loop has a plan, and no values.
struct Pattern {
  /// An input, or after those a target.
  const View& view(size_t i) const {
    return *(i < inputs.size() ? inputs[i] : targets[i - inputs.size()]);
  }

  // The first such statement.
  std::vector<Ref<const View>> inputs;
  std::vector<Ref<const View>> targets;
  std::vector<NodeRef> values = {};
  std::vector<const Node*> constants = {};  ///< Where the values have each number.
  size_t number_count = 0;
  std::vector<int64_t> key = {};
  Plan plan = {};
  /// In place of the values and the plan: a user's functor, whose buffers are the inputs and then
  /// the targets. It may touch any other memory too.
  std::function<std::unique_ptr<Thunk>()> functor = {};
  const char* name = "assign";
  /// Or, only while a transform records: a `checkpoint` or a `custom_vjp`, which reads the inputs.
  std::shared_ptr<const transforms::Entry> region = {};
};

struct Statement {
  enum class Type : std::uint8_t {
    Assign,  ///< `pattern`, on a location for each input and then for each target.
    Repeat,  ///< Runs what lies before its `End`, `count` times.
    While,   ///< Runs what lies before its `End`, again and again.
    Test,    ///< Leaves its `While` unless the bool at its one location is true.
    End,
  };

  Type type;
  int pattern = absent;
  size_t first_location = 0;
  size_t first_number = 0;
  int64_t count = 0;
  /// For a `Repeat`: the buffer of an int64 that starts as `first_count`, and that only the last
  /// statement of its body changes, by adding 1.
  int counter = absent;
  int64_t first_count = 0;
};

/// A number that the host makes at each call. The slots of a program are its `Scalar` arguments,
/// and then one for each of these.
struct Derivation {
  ScalarRule rule;
  const char* operation;
  Scalar a, b;  ///< Plain, or bound to earlier slots.
  DType dtype;
};

struct Program {
  std::span<const Location> locations_of(const Statement& statement) const;
  std::span<const Argument> numbers_of(const Statement& statement) const;

  Backend* backend = nullptr;  ///< Null if it has no statement.
  size_t tensor_count = 0;     ///< Of its arguments.
  size_t scalar_count = 0;
  std::vector<ProgramBuffer> buffers;
  std::vector<Derivation> derivations;
  std::vector<Pattern> patterns;
  std::vector<Statement> statements;
  std::vector<Location> locations;
  std::vector<Argument> numbers;  ///< Each is a slot, or fixed bits.

  std::vector<Part> returned_tensors;
  /// All the rest of what it returns. A `Scalar` here may be bound to a slot.
  Flat returned;

  std::vector<std::string> notes;  ///< What the passes did, for `explain`.
};

/// The outputs that a key has recorded, with no plan, or with one.
Pattern unplanned_pattern(const GraphKey& key, std::span<const Output> outputs);
Pattern make_pattern(const GraphKey& key, std::span<const Output> outputs, const DeviceInfo& device,
                     PlanOptions options = {});

/// Where the patterns with each key are in a list.
class PatternIndex {
 public:
  template <class Patterns>
  int find(const Patterns& patterns, std::span<const int64_t> key) const {
    for (auto [known, end] = positions_.equal_range(hash_words(key)); known != end; ++known) {
      if (WordsEqual()(patterns[known->second].key, key)) return known->second;
    }
    return absent;
  }

  void add(std::span<const int64_t> key, int position) {
    positions_.emplace(hash_words(key), position);
  }

 private:
  std::unordered_multimap<size_t, int> positions_;
};

/// All that tells one number from another, within a trace.
std::array<int64_t, 4> words_of(const Scalar& number);

/// The values of all slots, given the arguments'. Throws what the plain calls would.
std::vector<Scalar> fill_slots(const Program& program, std::span<const Scalar> arguments);
inline const Scalar& value_of(const Scalar& number, std::span<const Scalar> slots) {
  return is_bound(number) ? slots[number.bound().slot] : number;
}

/// The range of a view's bytes, if its first element were at this offset.
inline Interval bytes_at(const View& view, int64_t offset) {
  return shifted(view.bytes, offset - view.footprint().address);
}

/// A view of real storage, for a part whose buffer starts at an address.
Ref<const View> view_at(const Part& part, const Storage& storage, const std::byte* start);

/// Its graph, as text.
std::string print(const Pattern& pattern);
/// Its statements and each pattern's graph, as text.
std::string print(const Program& program);
/// Its statements and each pattern's plan, for `explain`.
std::string describe(const Program& program);
/// Throws, with its text, if it breaks a rule that replaying relies on.
void verify(const Program& program);
/// How a second trace of a function differs from the first; empty if it does not.
std::string difference(const Program& first, const Program& second);

}  // namespace strida::detail
