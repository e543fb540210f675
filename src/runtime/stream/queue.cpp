#include "runtime/stream/queue.hpp"

#include <algorithm>

#include <strida/error.hpp>

#include "core/per_thread.hpp"
#include "runtime/backend.hpp"

namespace strida::detail {
namespace {

struct Scopes {
  std::vector<Queue*> queues;  ///< The innermost last.
};

}  // namespace

void retain(const DeviceEvent* event) noexcept { event->add_reference(); }
void release(const DeviceEvent* event) noexcept {
  if (event != nullptr && event->drop_reference()) delete event;
}
void retain(Queue* queue) noexcept { queue->add_handle(); }
void release(Queue* queue) noexcept {
  if (queue != nullptr) queue->drop_handle();
}

Queue::Queue(Backend& backend, std::unique_ptr<NativeQueue> native, bool is_default)
    : backend_(backend), is_default_(is_default), native_(std::move(native)) {}

bool Queue::is_at_hand() const { return handles_ > 0 && (scopes_ > 0 || !native_->is_borrowed()); }

void Queue::add_event() {
  // Counted first, so that work which saw the old count is ahead of the event.
  const Sequence sequence = ++recorded_;
  try {
    events_[sequence % events_.size()] = native_->record();
  } catch (...) {
    --recorded_;
    throw;
  }
}

void Queue::record_event() noexcept {
  const std::lock_guard lock(mutex_);
  try {
    if (is_at_hand() && !is_capturing()) add_event();
  } catch (const Error&) {
    // The device has failed, or the process has forked or is ending.
  }
}

Queue::Point Queue::point_at(Sequence sequence, bool may_record) {
  const std::lock_guard lock(mutex_);
  if (sequence > recorded_ && may_record && is_at_hand() && !is_capturing()) add_event();
  const Sequence last = recorded_;
  if (std::min(sequence, last) <= reached_) return {};
  const Sequence oldest = last < events_.size() ? 1 : last - events_.size() + 1;
  sequence = std::clamp(sequence, oldest, last);
  return {sequence, events_[sequence % events_.size()]};
}

void Queue::note_reached(Sequence sequence) {
  const std::lock_guard lock(mutex_);
  reached_ = std::max(reached_, sequence);
}

void Queue::wait_until(Sequence sequence) {
  if (is_default_ && sequence == open_ended) {
    native_->drain();
  } else if (const Point point = point_at(sequence, true); point.event) {
    point.event->wait();
    note_reached(point.sequence);
  }
}

bool Queue::has_reached(Sequence sequence) {
  if (sequence > recorded_) return false;
  const Point point = point_at(sequence, false);
  if (point.event && !point.event->is_done()) return false;
  note_reached(point.sequence);
  return true;
}

Sequence& Queue::followed(const Queue& other) {
  const auto found = std::ranges::find(followed_, &other, &Followed::queue);
  return (found != followed_.end() ? *found : followed_.emplace_back(Followed{&other, 0})).sequence;
}

void Queue::follow(Queue& other, Sequence sequence) {
  if (&other.backend_ != &backend_) return other.wait_until(sequence);
  if (is_capturing()) return follow_in_capture(other, sequence);
  if (const std::lock_guard lock(mutex_); sequence <= followed(other)) return;
  const Point point = other.point_at(sequence, true);
  if (!point.event) return;
  native_->wait_for(*point.event);
  const std::lock_guard lock(mutex_);
  followed(other) = std::max(followed(other), point.sequence);
}

/// A graph can depend only on its own branches. Other work is finished before it can be launched.
void Queue::follow_in_capture(Queue& other, Sequence sequence) {
  // Touching the default queue would end such a capture, and a launch there waits for it anyway.
  if (other.is_default_ && native_->capture().is_behind_default_queue) return;
  if (const std::lock_guard lock(other.mutex_); sequence == open_ended) {
    if (other.is_at_hand() && other.is_capturing()) {
      native_->wait_for(*other.native_->record());
    } else if (other.branch_end_ && other.branch_capture_ == native_->capture().id) {
      native_->wait_for(*other.branch_end_);
    }
  }
  other.wait_until(sequence);
}

void Queue::add_handle() {
  const std::lock_guard lock(mutex_);
  ++handles_;
}

void Queue::drop_handle() noexcept {
  std::unique_lock lock(mutex_);
  if (handles_ == 1) {
    lock.unlock();
    record_event();
    backend_.note_closed_queue();
    lock.lock();
  }
  --handles_;
}

void Queue::enter_scope() {
  const std::lock_guard lock(mutex_);
  ++scopes_;
}

void Queue::leave_scope() noexcept {
  const std::lock_guard lock(mutex_);
  --scopes_;
  if (!native_->is_borrowed()) return;
  try {  // The last chance to record an event in it. That takes in the user's own kernels too.
    branch_capture_ = native_->capture().id;
    branch_end_ = branch_capture_ != 0 ? native_->record() : Ref<const DeviceEvent>();
    if (!branch_end_) add_event();
  } catch (const Error&) {
    // As in `record_event`.
  }
}

bool Queue::recycle(std::unique_ptr<NativeQueue>& native) {
  if (const std::lock_guard lock(mutex_); handles_ > 0) return false;
  if (!has_reached(recorded_)) return false;
  const std::lock_guard lock(mutex_);
  native_ = std::move(native);
  followed_.clear();
  handles_ = 1;
  return true;
}

Queue& scoped_queue(Backend& backend) {
  const std::vector<Queue*>& queues = per_thread<Scopes>().queues;
  for (size_t i = queues.size(); i-- > 0;) {
    if (&queues[i]->backend() == &backend) return *queues[i];
  }
  return backend.default_queue();
}

void push_queue(Queue& queue) {
  per_thread<Scopes>().queues.push_back(&queue);
  queue.enter_scope();
}

void pop_queue(Queue& queue) noexcept {
  queue.leave_scope();
  std::vector<Queue*>& queues = per_thread<Scopes>().queues;
  const auto found = std::find(queues.rbegin(), queues.rend(), &queue);
  if (found != queues.rend()) queues.erase(std::prev(found.base()));
}

}  // namespace strida::detail
