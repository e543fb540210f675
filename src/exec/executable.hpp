#pragma once

#include <memory>
#include <span>
#include <vector>

#include "plan/plan.hpp"
#include "runtime/stream/submission.hpp"

namespace strida::detail {

/// A plan whose kernels are ready to launch. It serves one thread.
class Executable {
 public:
  Executable(Plan plan, Backend& backend);

  /// Queues its work on a key's leaves, and logs the writes. If it throws, it has logged the
  /// targets that may have changed.
  void run(const GraphKey& graph_key, std::span<const Output> outputs);

  /// About how much memory it holds.
  size_t bytes() const;

 private:
  struct Launch {
    std::unique_ptr<Thunk> thunk;
    std::vector<Slot> buffers;
    std::vector<int> arguments;
    std::vector<size_t> last_uses;
  };

  void launch_all(Queue& queue, const GraphKey& graph_key, std::span<const Output> outputs);
  void start(const Launch& launch, Queue& queue, const GraphKey& graph_key,
             std::span<const Output> outputs, const Workspace* blocks);
  void note_writes(size_t launches, std::span<const Output> outputs) const;

  Backend* backend_;
  std::vector<Temporary> temporaries_;  ///< In order of first use.
  std::vector<Launch> launches_;
  // Filled in for each launch.
  std::vector<std::byte*> addresses_;
  std::vector<uint64_t> values_;
};

}  // namespace strida::detail
