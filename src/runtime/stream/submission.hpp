// Putting work on a queue, in order with whatever else uses the same memory.
#pragma once

#include "runtime/memory/view.hpp"

namespace strida::detail {

/// One piece of work. Name what it reads and writes, then queue it before the scope ends. On the
/// CPU, naming a view waits for any transfer that is still using it.
class Submission {
 public:
  explicit Submission(Queue& queue);
  Submission(const Submission&) = delete;
  Submission& operator=(const Submission&) = delete;
  ~Submission();

  /// The storage must outlive the submission.
  void uses(const Storage& storage, Interval bytes, bool writes);
  void reads(const View& view) { uses(*view.storage, view.bytes, false); }
  void writes(const View& view) { uses(*view.storage, view.bytes, true); }
  /// The work includes the user's own, which may go on for as long as the storage lives.
  void leave_open() { is_open_ = true; }

 private:
  struct Use {
    UseLog* log;
    Interval bytes;
    bool writes;
  };

  Queue& queue_;
  bool is_captured_;
  bool is_open_;
  SmallVector<Use, 8> uses_;
};

/// Device memory for work on one queue, for the length of a scope. In a capture, it stays out of
/// the pool for as long as the graph lives.
class Workspace {
 public:
  Workspace(Queue& queue, size_t bytes);
  Workspace(Workspace&& other) noexcept = default;
  Workspace& operator=(Workspace&&) = delete;
  ~Workspace();

  std::byte* data() const { return storage_->origin; }

 private:
  Queue* queue_ = nullptr;
  Ref<const Storage> storage_;
};

/// Readies a view for the user's own kernels on a queue. They then run after Strida's work on it,
/// and count as a use of it for other queues and for the pool.
void lend(Queue& queue, const View& view, bool writes);

}  // namespace strida::detail
