#include "exec/plan_cache.hpp"

#include <algorithm>
#include <utility>

namespace strida::detail {
namespace {

constexpr size_t capacity = size_t{8} << 20;

}  // namespace

Executable* PlanCache::look_up(std::span<const int64_t> key) {
  const auto found = entries_.find(key);
  if (found == entries_.end()) return nullptr;
  if (last_ != nullptr) last_->next = &found->second;
  return use(found->second);
}

Executable& PlanCache::add(std::span<const int64_t> key, Executable executable) {
  const size_t bytes = sizeof(Entry) + key.size_bytes() + executable.bytes();
  if (bytes_ + bytes > capacity) make_room(bytes);
  auto& [words, entry] =
      *entries_.emplace(std::vector(key.begin(), key.end()), Entry{std::move(executable), bytes})
           .first;
  entry.key = words;
  if (bytes <= capacity) bytes_ += bytes;
  return *use(entry);
}

void PlanCache::make_room(size_t bytes) {
  last_ = nullptr;
  for (auto& [key, entry] : entries_) entry.next = nullptr;
  if (bytes > capacity) {
    std::erase_if(entries_, [](const auto& item) { return item.second.bytes > capacity; });
    return;
  }
  std::vector<const Entry*> by_age;
  by_age.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) by_age.push_back(&entry);
  std::ranges::sort(by_age, {}, &Entry::last_use);
  // An eighth more than is needed, so that this sort is rare.
  for (const Entry* oldest : by_age) {
    if (bytes_ == 0 || bytes_ + bytes <= capacity - capacity / 8) break;
    if (oldest->bytes <= capacity) bytes_ -= oldest->bytes;
    entries_.erase(entries_.find(oldest->key));
  }
}

}  // namespace strida::detail
