// Replaying a schedule as one of its device's graphs.
#pragma once

#include <memory>
#include <vector>

#include "program/schedule.hpp"

namespace strida::detail {

/// A few graphs of one schedule, each built for the addresses of some call. Arguments are never
/// copied: a call with other addresses or numbers changes the commands that have them.
class Graphs {
 public:
  Graphs(const Schedule& schedule, const Thunks& thunks)
      : schedule_(schedule), thunks_(thunks), operands_(schedule) {}

  /// Queues the schedule's first commands, and gives how many: all but the end of a very long one,
  /// or none if the device has no graph for it.
  size_t launch(Queue& queue, const CallFrame& frame);
  /// The same, as a part of the graph that the queue is being captured into.
  size_t capture(Queue& queue, const CallFrame& frame);
  /// For when the arenas have moved.
  void clear() { built_.clear(); }

  struct Built {
    /// One of the graph's commands, and the schedule's that it came from.
    struct Origin {
      size_t in_graph;
      size_t in_schedule;
    };

    std::unique_ptr<CommandGraph> graph;
    CallFrame frame;
    std::vector<Origin> variable = {};  ///< Those with an argument, a result or a bound number.
    size_t size = 0;
    size_t end = 0;        ///< Of the schedule's commands that it has.
    int64_t launches = 0;  ///< With a loop that runs on the device counted as one iteration.
  };

 private:
  std::optional<Built> build(Queue& queue, const CallFrame& frame);
  bool update(Built& built, const CallFrame& frame);

  const Schedule& schedule_;
  const Thunks& thunks_;
  LaunchOperands operands_;
  std::vector<Built> built_;  ///< The latest used first.
};

}  // namespace strida::detail
