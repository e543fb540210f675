// A device's queues, and the points in them that other queues and the host can wait for.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include <strida/detail/ref.hpp>

#include "core/arithmetic.hpp"
#include "core/counted.hpp"

namespace strida::detail {

class Backend;

/// A device's event.
class DeviceEvent : public Counted {
 public:
  explicit DeviceEvent(Backend& device) : backend(device) {}
  virtual ~DeviceEvent() = default;

  virtual void wait() const = 0;
  virtual bool is_done() const = 0;

  Backend& backend;
};

/// What a back end gives of a queue.
class NativeQueue {
 public:
  /// The graph that work is being recorded into, rather than run.
  struct Capture {
    uint64_t id = 0;  ///< 0 for none.
    bool is_behind_default_queue = false;
  };

  virtual ~NativeQueue() = default;

  /// What `native_stream` gives.
  virtual void* handle() = 0;
  /// The user's own, which may be gone whenever no `UseStream` is on it.
  virtual bool is_borrowed() const { return false; }

  virtual Ref<const DeviceEvent> record() = 0;
  /// Makes later work wait for an event of the same device.
  virtual void wait_for(const DeviceEvent& event) = 0;
  /// Waits for all of its work.
  virtual void drain() = 0;
  /// Queues a copy between addresses that the device can reach.
  virtual void copy(void* to, const void* from, size_t bytes) = 0;
  /// Calls `launch(context, handle())`, which queues a kernel of the user's.
  virtual void run_foreign(void (*launch)(const void* context, void* handle),
                           const void* context) = 0;

  virtual Capture capture() { return {}; }
  /// While capturing: holds the storage for as long as the graph lives.
  virtual void keep(const Storage& /*storage*/) {}
};

/// Names a point in a queue by the number of the first event that can come after it.
using Sequence = uint64_t;
/// All that the queue has at the time of asking. It stands for work that Strida cannot see.
inline constexpr Sequence open_ended = UINT64_MAX;

/// Finds an event for each sequence number. While a device has one queue nothing needs any, so they
/// are made on demand. With more, each piece of work leaves one, or a wait would take in later work
/// too.
///
/// Memory remembers the queues that used it, so a `Queue` is never destroyed. Once it has no handle
/// and its work is done, it serves the next new stream.
class Queue {
 public:
  Queue(Backend& backend, std::unique_ptr<NativeQueue> native, bool is_default);

  Backend& backend() const { return backend_; }
  /// Only for a caller that has a handle on it.
  NativeQueue& native() const { return *native_; }
  bool is_default() const { return is_default_; }
  bool is_capturing() const { return !is_default_ && native_->capture().id != 0; }

  /// The end of the work queued so far.
  Sequence now() const { return recorded_.load() + 1; }
  /// Leaves an event there. A failure shows at the device's next use.
  void record_event() noexcept;
  /// Makes later work wait for a point in another queue.
  void follow(Queue& other, Sequence sequence);
  void wait_until(Sequence sequence);
  /// It queues nothing, so a point with no event yet counts as not reached.
  bool has_reached(Sequence sequence);

  void add_handle();
  void drop_handle() noexcept;
  void enter_scope();
  void leave_scope() noexcept;
  /// Takes over `native`, and has one handle, if it had none and its work is done.
  bool recycle(std::unique_ptr<NativeQueue>& native);

 private:
  struct Point {
    Sequence sequence = 0;
    Ref<const DeviceEvent> event = {};
  };
  struct Followed {
    const Queue* queue;
    Sequence sequence;
  };

  /// Whether the native queue is known to exist.
  bool is_at_hand() const;
  void add_event();
  /// The nearest event at or after the sequence number, or else the last. None if that has been
  /// reached.
  Point point_at(Sequence sequence, bool may_record);
  void note_reached(Sequence sequence);
  void follow_in_capture(Queue& other, Sequence sequence);
  Sequence& followed(const Queue& other);

  Backend& backend_;
  const bool is_default_;
  std::mutex mutex_;
  std::unique_ptr<NativeQueue> native_;
  int handles_ = 1;
  int scopes_ = 0;
  std::atomic<Sequence> recorded_{0};
  Sequence reached_ = 0;
  /// The latest events, by their numbers. A later one stands in for one that has been replaced.
  std::array<Ref<const DeviceEvent>, 64> events_;
  std::vector<Followed> followed_;
  /// For a borrowed queue whose last scope ended in a capture: where, and in which.
  Ref<const DeviceEvent> branch_end_;
  uint64_t branch_capture_ = 0;
};

/// The innermost queue of the device that this thread has pushed, or else its default one.
Queue& scoped_queue(Backend& backend);
/// Makes a queue the current one of its device, and undoes that.
void push_queue(Queue& queue);
void pop_queue(Queue& queue) noexcept;

}  // namespace strida::detail
