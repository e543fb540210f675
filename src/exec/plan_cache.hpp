#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "exec/executable.hpp"

namespace strida::detail {

/// One thread's plans, by their keys. It holds about 8 MB, and beside that the latest plan that is
/// larger on its own.
class PlanCache {
 public:
  /// Null if there is none. A result is valid until the next `add`.
  Executable* find(std::span<const int64_t> key) {
    // Programs loop, so the plan that came next before is tried first, which takes no hashing.
    Entry* next = last_ != nullptr ? last_->next : nullptr;
    return next != nullptr && WordsEqual()(next->key, key) ? use(*next) : look_up(key);
  }

  Executable& add(std::span<const int64_t> key, Executable executable);

 private:
  struct Entry {
    Executable executable;
    size_t bytes;
    std::span<const int64_t> key = {};
    uint64_t last_use = 0;
    Entry* next = nullptr;  ///< The plan that followed it last time.
  };

  Executable* use(Entry& entry) {
    entry.last_use = ++clock_;
    last_ = &entry;
    return &entry.executable;
  }
  Executable* look_up(std::span<const int64_t> key);
  void make_room(size_t bytes);

  std::unordered_map<std::vector<int64_t>, Entry, WordsHash, WordsEqual> entries_;
  size_t bytes_ = 0;  ///< Of all but the one that is too large.
  uint64_t clock_ = 0;
  Entry* last_ = nullptr;
};

}  // namespace strida::detail
