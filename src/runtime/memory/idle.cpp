#include "runtime/memory/idle.hpp"

#include <mutex>
#include <unordered_set>

namespace strida::detail {
namespace {

struct Holders {
  std::mutex mutex;
  std::unordered_set<IdleMemory*> all;
};

Holders& holders() {
  static auto* const list =
      new Holders;  // It outlives every global that holds a compiled function.
  return *list;
}

}  // namespace

IdleMemory::IdleMemory(Backend& backend) : backend_(backend) {
  const std::lock_guard lock(holders().mutex);
  holders().all.insert(this);
}

IdleMemory::~IdleMemory() {
  const std::lock_guard lock(holders().mutex);
  holders().all.erase(this);
}

void IdleMemory::swap(Blocks& blocks) noexcept {
  const std::lock_guard lock(busy_);
  blocks_.swap(blocks);
}

void IdleMemory::release(const Backend& backend) {
  std::vector<Blocks> taken;
  const std::lock_guard lock(holders().mutex);
  // NOLINTNEXTLINE(bugprone-nondeterministic-pointer-iteration-order): any order will do.
  for (IdleMemory* holder : holders().all) {
    if (&holder->backend_ == &backend) holder->swap(taken.emplace_back());
  }
}

}  // namespace strida::detail
