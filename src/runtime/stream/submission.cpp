#include "runtime/stream/submission.hpp"

namespace strida::detail {
namespace {

bool is_host(const Queue& queue) { return queue.backend().info().is_host; }

}  // namespace

// A graph may be launched at any later time, so what it uses is open-ended.
Submission::Submission(Queue& queue)
    : queue_(queue), is_captured_(queue.is_capturing()), is_open_(is_captured_) {}

void Submission::uses(const Storage& storage, Interval bytes, bool writes) {
  if (storage.side == Side::Pageable) return;
  if (is_host(queue_)) return storage.uses.wait(bytes, writes);
  // Pinned memory may also have been used by another device.
  if (queue_.backend().had_streams() || storage.side == Side::Pinned) {
    storage.uses.order(queue_, bytes, writes);
  }
  if (is_captured_) queue_.native().keep(storage);
  uses_.push_back({&storage.uses, bytes, writes});
}

Submission::~Submission() {
  if (uses_.empty()) return;
  const Sequence sequence = is_open_ ? open_ended : queue_.now();
  for (const Use& use : uses_) use.log->note({&queue_, sequence, use.bytes, use.writes});
  if (!is_open_ && queue_.backend().has_streams()) queue_.record_event();
}

Workspace::Workspace(Queue& queue, size_t bytes)
    : queue_(&queue),
      storage_(allocate_storage(queue.backend(), Memory::Device, static_cast<int64_t>(bytes))) {
  if (!queue.backend().had_streams() || is_host(queue)) return;
  storage_->uses.order(queue, UseLog::everything, true);
  if (queue.is_capturing()) queue.native().keep(*storage_);
}

Workspace::~Workspace() {
  if (!storage_ || is_host(*queue_)) return;
  storage_->uses.note({queue_, queue_->now(), UseLog::everything, true});
}

void lend(Queue& queue, const View& view, bool writes) {
  Submission submission(queue);
  submission.leave_open();
  submission.uses(*view.storage, view.bytes, writes);
}

}  // namespace strida::detail
