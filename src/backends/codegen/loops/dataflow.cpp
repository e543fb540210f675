#include "backends/codegen/loops/dataflow.hpp"

#include <algorithm>

#include "backends/codegen/loops/loop_schedules.hpp"

namespace strida::detail::codegen {
namespace {

/// The planes of one version of a field, the newest first.
struct PlaneQueue {
  int field;
  int64_t lag;
  std::vector<int> patches = {};
};

int patch_at(Dataflow& flow, PlaneQueue& queue, int64_t lag) {
  while (std::ssize(queue.patches) <= lag - queue.lag) {
    const auto patch = static_cast<int>(flow.fields.size());
    flow.fields.push_back(queue.field);
    if (!queue.patches.empty())
      flow.shifts.insert(flow.shifts.begin(), {patch, queue.patches.back()});
    queue.patches.push_back(patch);
  }
  return queue.patches[lag - queue.lag];
}

}  // namespace

Dataflow Dataflow::in_place(const ByTile& order) {
  Dataflow flow;
  for (int field = 0; field < std::ssize(order.fields); ++field) {
    flow.fields.push_back(field);
    flow.ends.push_back({field, field});
  }
  for (const ByTile::Stage& stage : order.stages) {
    Step step = {.stage = flow.steps.size(), .made = stage.writes, .replaced = stage.writes};
    for (const ByTile::Read& read : stage.reads) step.reads.push_back({read.field, read.offset});
    flow.steps.push_back(std::move(step));
  }
  return flow;
}

Dataflow Dataflow::marching(const ByTile& order, int iterations) {
  Dataflow flow;
  flow.marches = true;
  std::vector<PlaneQueue> latest;
  for (int field = 0; field < std::ssize(order.fields); ++field) {
    latest.push_back({field, 0});
    flow.ends.push_back({patch_at(flow, latest.back(), 0), absent});
  }
  for (size_t number = 0; number < iterations * order.stages.size(); ++number) {
    Step step = {.stage = number % order.stages.size(),
                 .iteration = static_cast<int>(number / order.stages.size())};
    const ByTile::Stage& stage = order.stages[step.stage];
    for (const ByTile::Read& read : stage.reads) {
      // Other threads' values are exchanged before any step of this plane.
      const bool is_apart = std::any_of(read.offset.begin() + 1, read.offset.end(),
                                        [](int64_t by) { return by != 0; });
      step.lag = std::max(step.lag, latest[read.field].lag + read.offset[0] + (is_apart ? 1 : 0));
    }
    for (const int field : stage.writes) step.lag = std::max(step.lag, latest[field].lag);
    for (const ByTile::Read& read : stage.reads)
      step.reads
          .emplace_back(
              Read{patch_at(flow, latest[read.field], step.lag - read.offset[0]), read.offset})
          .offset[0] = 0;
    for (const int field : stage.writes) {
      step.replaced.push_back(patch_at(flow, latest[field], step.lag));
      latest[field] = {field, step.lag};
      step.made.push_back(flow.ends[field].last = patch_at(flow, latest[field], step.lag));
      flow.ends[field].lag = step.lag;
    }
    flow.steps.push_back(std::move(step));
  }
  return flow;
}

std::vector<std::span<const Dataflow::Step>> Dataflow::groups() const {
  if (marches) return {steps};
  std::vector<std::span<const Step>> each;
  each.reserve(steps.size());
  for (const Step& step : steps) each.emplace_back(&step, 1);
  return each;
}

OtherInputs::OtherInputs(const KernelLoop& loop, const ByTile& order, size_t stage) {
  const KernelLoop::Member& member = loop.members[stage];
  const Analysis analysis(member.kernel);
  const bool looks_up = !lookups_of(member.kernel).empty();
  for (const int value : inputs_of(member.kernel)) {
    if (std::ranges::count(order.stages[stage].reads, value, &ByTile::Read::load) != 0) continue;
    const int buffer = member.kernel.instructions[value].access.buffer;
    const bool moves = buffer != absent && loop.steps[member.first_buffer + buffer] != 0;
    const bool is_uniform = analysis.value_axes(value) == 0;
    (looks_up ? moving : is_uniform ? uniform : moves ? moving : fixed).push_back(value);
  }
}

}  // namespace strida::detail::codegen
