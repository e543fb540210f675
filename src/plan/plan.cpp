#include "plan/plan.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "core/overlap_index.hpp"
#include "core/text.hpp"
#include "graph/verify.hpp"
#include "ir/analysis.hpp"
#include "ir/simplify.hpp"
#include "ir/strided.hpp"
#include "ir/verify.hpp"
#include "plan/fusion/fusion.hpp"
#include "plan/library_calls.hpp"

namespace strida::detail {
namespace {

constexpr size_t most_outputs_in_a_kernel = 16;

/// Throws `Error` where the elements of the targets overlap.
Overwriters find_overwriters(const Dag& dag, std::span<const Output> outputs) {
  std::vector<Footprint> footprints;
  for (const Output& output : outputs) footprints.push_back(output.target->footprint());
  const OverlapIndex targets(std::move(footprints));
  for (size_t i = 0; i < outputs.size(); ++i) {
    check_distinct_elements("assign", *outputs[i].target);
    const size_t first = targets.overlapping(outputs[i].target->footprint()).front();
    if (first != i) fail<Error>("assign", "targets ", first, " and ", i, " overlap");
  }
  Overwriters overwriters(dag.vertices.size());
  for (size_t vertex = 0; vertex < overwriters.size(); ++vertex) {
    const Ref<const View>& source = dag.vertices[vertex].node->view;
    if (!source) continue;
    overwriters[vertex] = targets.overlapping(source->footprint());
    // The target that `explain` plans for has an address, but no bytes.
    std::erase_if(overwriters[vertex],
                  [&](size_t i) { return !intersect(source->bytes, outputs[i].target->bytes); });
  }
  return overwriters;
}

/// A kernel that copies dense row-major memory into a view.
Kernel copy_kernel(const View& target) {
  Kernel kernel;
  const Access source = add_strided_buffer(kernel, {target.dtype}, target.shape());
  kernel.instructions = {
      {.type = Instruction::Type::Load, .dtype = target.dtype, .access = source}};
  kernel.stores = {
      {add_strided_buffer(kernel, {target.dtype, target.misalignment()}, target.layout), 0}};
  arrange_axes(kernel);
  return kernel;
}

std::vector<Access> reads_of(const Step& step) {
  std::vector<Access> reads = lookups_of(step.kernel);
  for (const Instruction& load : step.kernel.instructions) {
    if (load.type == Instruction::Type::Load) reads.push_back(load.access);
  }
  for (int i = 0; step.call && i + 1 < std::ssize(step.buffers); ++i) reads.push_back({i});
  return reads;
}

/// Plans the kernels that write the targets, then those that fill the temporaries which they load,
/// and so on down. Until the end, a temporary slot has the number of its vertex; that of an output
/// which goes through a copy comes after all vertices.
class Planner {
 public:
  Planner(const GraphKey& graph_key, std::span<const Output> outputs, const DeviceInfo& device)
      : dag_(graph_key, outputs.size()),
        outputs_(outputs),
        device_(device),
        overwriters_(find_overwriters(dag_, outputs)),
        deferred_(outputs.size(), false) {}

  Plan run() {
    std::vector<Step> last;
    do {
      last = plan_outputs();
    } while (defer_hazards(last));

    std::vector<Step> steps;
    while (!wanted_.empty()) {
      const int vertex = wanted_.extract(std::prev(wanted_.end())).value();
      const Node& node = dag_.node(vertex);
      add_job({{vertex, {Slot::Type::Temporary, vertex}, stored_type(node), node.shape}}, steps);
    }
    std::reverse(steps.begin(), steps.end());
    std::move(last.begin(), last.end(), std::back_inserter(steps));
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (!deferred_[i]) continue;
      steps.push_back({copy_kernel(*outputs_[i].target), {staging_slot(i), target_slot(i)}, {}});
    }
    return number_temporaries(std::move(steps));
  }

 private:
  static Slot target_slot(size_t output) { return {Slot::Type::Target, static_cast<int>(output)}; }
  Slot staging_slot(size_t output) const {
    return {Slot::Type::Temporary, static_cast<int>(dag_.vertices.size() + output)};
  }

  Destination destination_of(size_t output) const {
    const View& target = *outputs_[output].target;
    const int vertex = dag_.roots[output];
    if (deferred_[output]) return {vertex, staging_slot(output), target.dtype, target.shape()};
    return {vertex, target_slot(output), target.dtype,
            Layout(target.shape(), target.layout.strides()), target.misalignment()};
  }

  std::vector<Step> plan_outputs() {
    stored_.assign(dag_.vertices.size(), false);
    wanted_.clear();
    std::vector<std::vector<Destination>> jobs;
    std::unordered_map<std::vector<int64_t>, size_t, WordsHash> open_jobs;  // By their shapes.
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const Shape& shape = outputs_[i].target->shape();
      size_t& job = open_jobs.try_emplace({shape.begin(), shape.end()}, jobs.size()).first->second;
      if (job < jobs.size() && jobs[job].size() == most_outputs_in_a_kernel) job = jobs.size();
      (job == jobs.size() ? jobs.emplace_back() : jobs[job]).push_back(destination_of(i));
    }
    // Kernels that allocate go first, so that running out of memory leaves the targets untouched.
    std::stable_partition(jobs.begin(), jobs.end(), [](const std::vector<Destination>& job) {
      return std::ranges::any_of(job, [](auto& to) { return to.slot.type != Slot::Type::Target; });
    });
    std::vector<Step> steps;
    for (std::vector<Destination>& job : jobs) add_job(std::move(job), steps);
    return steps;
  }

  void add_job(std::vector<Destination> first, std::vector<Step>& steps) {
    if (first.size() == 1) {
      if (std::optional<Step> step = plan_call(dag_, first[0], overwriters_))
        return add_step(std::move(*step), steps);
    }
    std::vector<std::vector<Destination>> jobs = {std::move(first)};
    while (!jobs.empty()) {
      const std::vector<Destination> job = std::move(jobs.back());
      jobs.pop_back();
      const Node& node = dag_.node(job[0].vertex);
      if (job.size() == 1 && is_wide_concat(node) && node.shape == job[0].layout.shape()) {
        add_slices(job[0], jobs);
        continue;
      }
      add_step(fuse(dag_, stored_, job, device_), steps);
    }
  }

  void add_step(Step step, std::vector<Step>& steps) {
    for (const Access& read : reads_of(step)) {
      const Slot slot = step.buffers[read.buffer];
      if (slot.type != Slot::Type::Temporary || stored_[slot.index]) continue;
      stored_[slot.index] = true;
      wanted_.insert(slot.index);
    }
    steps.push_back(std::move(step));
  }

  void add_slices(const Destination& whole, std::vector<std::vector<Destination>>& jobs) const {
    const Vertex& concat = dag_.vertices[whole.vertex];
    const Strides& strides = whole.layout.strides();
    const auto axis = static_cast<size_t>(concat.node->parameters[0]);
    int64_t offset = whole.layout.offset();
    for (const int input : concat.inputs) {
      const Shape& shape = dag_.node(input).shape;
      jobs.push_back(
          {{input, whole.slot, whole.dtype, Layout(shape, strides, offset), whole.misalignment}});
      offset += shape[axis] * strides[axis];
    }
  }

  /// Sends an output through a copy if writing it could change what is still to be read. Gives
  /// whether it found one.
  bool defer_hazards(std::vector<Step>& steps) {
    bool found = false;
    std::vector<bool> written(outputs_.size(), false);
    for (Step& step : steps) {
      for (const Access& read : reads_of(step)) {
        const Slot slot = step.buffers[read.buffer];
        if (slot.type != Slot::Type::Leaf) continue;
        for (const size_t i : overwriters_[slot.index]) {
          if (deferred_[i] || (!written[i] && reads_before_writing(step, read, i))) continue;
          deferred_[i] = true;
          found = true;
        }
      }
      for (const Slot slot : step.buffers) {
        if (slot.type == Slot::Type::Target) written[slot.index] = true;
      }
    }
    return found;
  }

  /// Whether a step's load of a leaf sees the old values of an output that overlaps it.
  bool reads_before_writing(Step& step, const Access& read, size_t output) const {
    const auto store = std::ranges::find_if(step.kernel.stores, [&](const Store& candidate) {
      return step.buffers[candidate.access.buffer] == target_slot(output);
    });
    if (store == step.kernel.stores.end()) return true;
    const View& source = *dag_.node(step.buffers[read.buffer].index).view;
    const View& target = *outputs_[output].target;
    step.kernel.in_place = true;
    return source.address == target.address && read.offset == store->access.offset &&
           size_of(source.dtype) == size_of(target.dtype);
  }

  size_t bytes_of(size_t slot) const {
    if (slot >= dag_.vertices.size()) {
      const View& target = *outputs_[slot - dag_.vertices.size()].target;
      return target.layout.size() * size_of(target.dtype);
    }
    const Node& node = *dag_.vertices[slot].node;
    return product(node.shape) * size_of(stored_type(node));
  }

  Plan number_temporaries(std::vector<Step> steps) const {
    Plan plan{std::move(steps), {}};
    std::map<int, int> numbers;
    for (size_t i = 0; i < plan.steps.size(); ++i) {
      for (Slot& slot : plan.steps[i].buffers) {
        if (slot.type != Slot::Type::Temporary) continue;
        const auto [place, is_new] = numbers.emplace(slot.index, static_cast<int>(numbers.size()));
        if (is_new) plan.temporaries.push_back({bytes_of(slot.index), i, i});
        slot.index = place->second;
        plan.temporaries[slot.index].last_step = i;
      }
    }
    return plan;
  }

  Dag dag_;
  std::span<const Output> outputs_;
  const DeviceInfo& device_;
  Overwriters overwriters_;
  std::vector<bool> deferred_;
  std::vector<bool> stored_;
  std::set<int> wanted_;  ///< Stored vertices whose kernels are not planned yet.
};

}  // namespace

Plan make_plan(const GraphKey& graph_key, std::span<const Output> outputs,
               const DeviceInfo& device) {
  if (!is_verifying()) return Planner(graph_key, outputs, device).run();
  std::vector<const Node*> roots;
  for (const Output& output : outputs) roots.push_back(output.value);
  verify(roots);
  Plan plan = Planner(graph_key, outputs, device).run();
  for (const Step& step : plan.steps) {
    if (!step.call) verify(step.kernel);
  }
  return plan;
}

}  // namespace strida::detail
