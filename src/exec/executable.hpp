#pragma once

#include <memory>
#include <vector>

#include "plan/plan.hpp"
#include "runtime/stream/submission.hpp"

namespace strida::detail {

/// A plan whose launches are ready for one device. It serves one thread at a time.
class Executable {
 public:
  Executable(const Plan& plan, Backend& backend);

  /// Queues its work on the current stream, and logs the writes. It takes all its memory before its
  /// first launch, so `OutOfMemory` leaves the targets as they were. After any other exception it
  /// has logged those that may have changed.
  void run(const Bindings& bindings);

  /// About how much memory it holds between runs.
  size_t bytes() const;

 private:
  struct Launch {
    std::unique_ptr<Thunk> thunk;
    /// Then the thunk's workspaces. A `Temporary` slot here is an arena.
    std::vector<BufferSlice> buffers;
    std::vector<Argument> arguments;
    int kernels = thunk->launches();
  };

  void run_in_arenas(Queue& queue, const Bindings& bindings);
  void launch_all(Queue& queue, const Bindings& bindings, const Workspace* arenas);
  void start(const Launch& launch, Queue& queue, const Bindings& bindings, const Workspace* arenas);
  void note_writes(size_t launches, const Bindings& bindings) const;

  Backend* backend_;
  std::vector<Launch> launches_;
  std::vector<size_t> arena_bytes_;
  // Filled in for each launch.
  std::vector<std::byte*> addresses_;
  std::vector<uint64_t> values_;
};

}  // namespace strida::detail
