// The one walk over the graph that every evaluation pays for.
#pragma once

#include <bit>
#include <span>
#include <vector>

#include "graph/node.hpp"

namespace strida::detail {

/// A value to write. It broadcasts to the target's shape, and a plain cast gives its dtype.
struct Output {
  const View* target;
  const Node* value;
};

/// What a plan is run on.
struct Bindings {
  std::span<const View* const> inputs;
  std::span<const View* const> targets;
  std::span<const uint64_t> numbers;
};

/// For two views at one address. A traced argument has the address of a captured tensor only in
/// this call, so they stay apart.
inline bool are_one_input(const View& a, const View& b) {
  return a.dtype == b.dtype && a.shape() == b.shape() && a.layout.strides() == b.layout.strides() &&
         a.storage->trace == b.storage->trace;
}

/// Where an input lies from the first of those that are the same view but for a small shift.
struct Shift {
  int anchor = absent;
  int64_t bytes = 0;
};

/// A graph parted in two: words that hold everything a plan depends on (structure, shapes, strides,
/// alignment and overlap), and bindings that hold what it does not (addresses and the values of
/// numbers). A thread reuses one, so a walk allocates nothing.
class GraphKey {
 public:
  /// Throws `Error` if Strida has overwritten a leaf's elements since the leaf was made.
  void record(Backend& backend, std::span<const Output> outputs);

  /// Frees the buffers if a huge graph has grown them.
  void shrink() {
    constexpr size_t most_kept = 1 << 15;
    if (word_count_ > most_kept) *this = GraphKey();
  }

  std::span<const int64_t> words() const { return {words_.data(), word_count_}; }
  Bindings bindings() const { return {inputs_, targets_, numbers_}; }
  /// The `Constant` that each number came from.
  std::span<const Node* const> constants() const { return constants_; }
  /// Whether it has a placeholder or a bound number.
  bool is_traced() const { return traces_ != 0; }
  /// Which of the inputs a leaf of the graph reads.
  int input_of(const Node& leaf) const { return seen_[slot_of(leaf)].input; }
  /// It is known only for the many inputs that make a wide stencil.
  Shift shift_of(size_t input) const { return input < shifts_.size() ? shifts_[input] : Shift{}; }

 private:
  /// A place in the open-addressed table of nodes seen. It is free unless `walk` is the present
  /// one.
  struct Seen {
    const Node* node = nullptr;
    uint64_t walk = 0;
    std::uint32_t start = 0;  ///< Of its words.
    int input = 0;
  };
  /// Targets whose ranges of addresses meet, directly or through others. Views that meet a region
  /// are placed by their distance from its first target, which fixes their distance from all.
  struct Region {
    Interval bytes;
    size_t first_output;
    int64_t origin;  ///< The lowest address of that output's target.
  };

  void find_regions(std::span<const Output> outputs);
  void join_regions();
  bool add_node(const Node& node);
  size_t slot_of(const Node& node) const;
  void remember(size_t slot, const Node& node);
  void grow_seen();
  int64_t* extend(size_t words) {
    word_count_ += words;
    if (word_count_ > words_.size()) [[unlikely]]
      words_.resize(2 * word_count_);
    return words_.data() + word_count_ - words;
  }
  void add_view(int64_t heading, const View& view);
  int add_distances(Interval bytes);
  void add_shifts();

  std::vector<int64_t> words_;
  size_t word_count_ = 0;
  std::vector<const View*> inputs_;
  std::vector<const View*> targets_;
  std::vector<uint64_t> numbers_;
  std::vector<const Node*> constants_;
  std::vector<Shift> shifts_;

  std::vector<Region> regions_;  ///< In order of address.
  Interval all_regions_;
  std::vector<const Node*> waiting_;
  std::vector<Seen> seen_ = std::vector<Seen>(64);
  size_t seen_count_ = 0;
  std::uint32_t traces_ = 0;  ///< The ids of all that it has met, as one.
  uint64_t walk_ = 0;
};

/// A key has each output's value and then its target. A node is followed by its inputs, or if it
/// came before is only a reference. Each of these starts with this word, which fixes how many
/// follow.
struct Heading {
  static Heading of(const Node& node) {
    return {node.type, node.op, node.reducer, static_cast<std::uint8_t>(node.dtype),
            static_cast<std::uint32_t>(node.inputs.size())};
  }
  int64_t word() const { return std::bit_cast<int64_t>(*this); }

  Node::Type type;
  ScalarOp op;
  Reducer reducer;
  std::uint8_t dtype;   ///< Records reach the planner as words, so a byte holds it.
  std::uint32_t count;  ///< Of a node's inputs. For a reference, where the node's words start.
};

/// Hashes a key.
inline size_t hash_words(std::span<const int64_t> words) {
  uint64_t sum = 0;
  uint64_t factor = 0x9e3779b97f4a7c15U;
  for (const int64_t word : words) {  // The products are independent, so they overlap in the CPU.
    sum += static_cast<uint64_t>(word) * factor;
    factor = std::rotl(factor, 7) + 0xd1b54a32d192ed03U;
  }
  return sum ^ (sum >> 29);
}

/// For hash tables whose keys are vectors of words and whose look-ups are spans.
struct WordsHash {
  using is_transparent = void;
  size_t operator()(std::span<const int64_t> words) const { return hash_words(words); }
};

struct WordsEqual {
  using is_transparent = void;
  bool operator()(std::span<const int64_t> a, std::span<const int64_t> b) const {
    return a.size() == b.size() && std::memcmp(a.data(), b.data(), a.size_bytes()) == 0;
  }
};

}  // namespace strida::detail
