#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "program/schedule.hpp"

namespace strida::detail {

/// Runs a program on the arguments of each call. Any thread may use it, on its current stream.
class Replay {
 public:
  explicit Replay(Program program);
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;
  ~Replay();

  const Program& program() const { return program_; }

  /// Queues the work for arguments that have the trace's signature, and gives what the function
  /// returned. Numbers are checked and all memory is taken before anything is written.
  Flat run(const Flat& arguments);

 private:
  class Instance;

  std::unique_ptr<Instance> take_instance(const Queue& queue);

  Program program_;
  std::vector<int> outer_buffers_;  ///< Those that outlive a call.
  std::mutex mutex_;
  std::optional<Schedule> schedule_;  ///< Made with the first instance.
  std::vector<std::unique_ptr<Instance>> idle_;
};

}  // namespace strida::detail
