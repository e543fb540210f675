// The one walk over the graph that every evaluation pays for.
#pragma once

#include <span>
#include <vector>

#include "graph/node.hpp"

namespace strida::detail {

/// A value to write. It broadcasts to the target's shape, and a plain cast gives its dtype.
struct Output {
  const View& written() const { return part != nullptr ? *part : *target; }

  const View* target;
  const Node* value;
  const View* part =
      nullptr;  ///< For a scatter: a part of the target that holds all that it writes.
};

/// A graph flattened into dependency order, with a key that holds everything a plan depends on:
/// structure, shapes, strides, alignment and overlap, but no address and no number's value.
/// A thread reuses one, so a walk allocates nothing.
class GraphKey {
 public:
  struct Entry {
    const Node* node;
    size_t inputs;  ///< Where their entries are in the key.
  };

  /// Throws `Error` if Strida has overwritten a leaf's elements since the leaf was made.
  void record(Backend& backend, std::span<const Output> outputs);
  /// Frees the buffers if a huge graph has grown them.
  void shrink() {
    constexpr size_t most_kept = 1 << 14;
    if (entries_.size() > most_kept) *this = GraphKey();
  }

  std::span<const int64_t> words() const { return {key_.data(), key_size_}; }
  /// Whether a leaf or a target is in memory that a queue may be using.
  bool has_queued_memory() const { return has_queued_memory_; }
  size_t size() const { return entries_.size(); }
  const Node& node(int entry) const { return *entries_[entry].node; }
  std::span<const int64_t> inputs(int entry) const {
    return {key_.data() + entries_[entry].inputs, node(entry).inputs.size()};
  }
  /// The entry of each output's value.
  int root(size_t output) const { return finished_[output]; }

 private:
  struct Frame {
    const Node* node;
    size_t next_input;
  };
  /// A place in the open-addressed table of nodes seen. It is free unless `walk` is the present
  /// one.
  struct Seen {
    const void* identity = nullptr;
    uint64_t walk = 0;
    int entry = 0;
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
  void enter(const Node& node);
  void finish(const Node& node);
  int add_entry(const Node& node, size_t inputs);
  Seen& find(const Node& node);
  void remember(Seen& place, const Node& node, int entry);
  void grow_seen();
  int64_t* extend_key(size_t words) {
    key_size_ += words;
    if (key_size_ > key_.size()) [[unlikely]]
      key_.resize(2 * key_size_);
    return key_.data() + key_size_ - words;
  }
  void add_view(int64_t heading, const View& view);

  std::vector<Region> regions_;  ///< In order of address.
  std::vector<Entry> entries_;
  std::vector<Frame> stack_;
  std::vector<int> finished_;  ///< Entries that wait for their consumer; at the end, the roots.
  std::vector<int64_t> key_;
  size_t key_size_ = 0;
  std::vector<Seen> seen_ = std::vector<Seen>(64);
  size_t seen_count_ = 0;
  uint64_t walk_ = 0;
  bool has_queued_memory_ = false;
};

/// A node's type, op, fold, dtype and number of inputs in one word.
inline int64_t signature(const Node& node) {
  return static_cast<int64_t>(node.type) | static_cast<int64_t>(node.op) << 8 |
         static_cast<int64_t>(node.reducer) << 16 | static_cast<int64_t>(node.dtype) << 24 |
         static_cast<int64_t>(node.inputs.size()) << 32;
}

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
