#include "plan/plan.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "graph/verify.hpp"
#include "ir/simplify.hpp"
#include "ir/strided.hpp"
#include "ir/verify.hpp"
#include "plan/fusion/fusion.hpp"
#include "plan/jobs.hpp"
#include "plan/library_calls.hpp"

namespace strida::detail {
namespace {

/// A kernel that copies dense row-major memory into a view.
Kernel copy_kernel(const View& target, PlanOptions options) {
  Kernel kernel;
  const Access source = add_strided_buffer(kernel, {target.dtype}, target.shape());
  kernel.instructions = {
      {.type = Instruction::Type::Load, .dtype = target.dtype, .access = source}};
  kernel.stores = {
      {add_strided_buffer(kernel, {target.dtype, target.misalignment()}, target.layout), 0}};
  options.keeps_axes ? sort_axes(kernel) : arrange_axes(kernel);
  return kernel;
}

/// Plans the launches that write the targets, then those that fill the temporaries which they read,
/// and so on down.
class Planner {
 public:
  Planner(const LoweredGraph& graph, std::span<const Output> outputs, const DeviceInfo& device,
          PlanOptions options)
      : graph_(graph),
        dag_(graph),
        outputs_(outputs),
        device_(device),
        options_(options),
        hazards_(dag_, outputs) {}

  Plan run() {
    std::vector<Draft> last;
    do {
      last = plan_outputs();
    } while (hazards_.stage_more(last));

    std::vector<Draft> steps;
    while (!wanted_.empty()) add_steps_backwards(take_last_job(), steps);
    std::ranges::reverse(steps);
    std::ranges::move(last, std::back_inserter(steps));
    for (const auto& [output, slot] : staging_) {
      steps.push_back({copy_kernel(*outputs_[output].target, options_),
                       {{{slot}}, {{{Slot::Type::Target, output}}}},
                       {}});
    }
    return finish(steps);
  }

 private:
  /// A temporary that holds no vertex of its own.
  Slot add_temporary(DType dtype, const Shape& shape, const Node& source, const char* reason) {
    spares_.push_back({{}, dtype, shape, name_of(source), reason});
    return {Slot::Type::Temporary, static_cast<int>(dag_.vertices.size() + spares_.size() - 1)};
  }

  Destination destination_of(int output) {
    const View& target = *outputs_[output].target;
    const int vertex = dag_.roots[output];
    if (!hazards_.is_staged(output)) {
      return {vertex,
              {Slot::Type::Target, output},
              target.dtype,
              Layout(target.shape(), target.layout.strides()),
              target.misalignment()};
    }
    staging_[output] = add_temporary(target.dtype, target.shape(), dag_.node(vertex),
                                     "its target overlaps elements that are still to be read");
    return {vertex, staging_[output], target.dtype, target.shape()};
  }

  std::vector<Draft> plan_outputs() {
    stored_.assign(dag_.vertices.size(), nullptr);
    wanted_.clear();
    spares_.clear();
    std::vector<Destination> outputs;
    outputs.reserve(outputs_.size());
    for (int i = 0; i < std::ssize(outputs_); ++i) outputs.push_back(destination_of(i));
    std::vector<Job> jobs = group_into_jobs(dag_, outputs);
    // Staged outputs go first, while all that they read is still as it was.
    std::stable_partition(jobs.begin(), jobs.end(), [](const Job& job) {
      return std::ranges::any_of(job, [](auto& to) { return to.slot.type != Slot::Type::Target; });
    });

    std::vector<Draft> steps;
    for (Job& job : jobs) {
      const auto start = std::ssize(steps);
      add_steps_backwards(std::move(job), steps);
      std::reverse(steps.begin() + start, steps.end());
    }
    return steps;
  }

  /// The job that stores the last wanted vertex: with its sibling reductions, or for a library
  /// call, all the results that are used.
  Job take_last_job() {
    const auto take = [&] { return wanted_.extract(std::prev(wanted_.end())).value(); };
    const int vertex = take();
    Job job;
    for (const int result : dag_.vertices[vertex].results)
      job.push_back(own_temporary(dag_, result));
    if (dag_.node(vertex).type == Node::Type::Call) return job;
    job.push_back(own_temporary(dag_, vertex));
    while (!wanted_.empty() && can_join(job, *wanted_.rbegin()))
      job.push_back(own_temporary(dag_, take()));
    return job;
  }

  /// A reduction that the job needs may join it only if one kernel can sweep their rows twice.
  bool can_join(Job job, int reduction) const {
    if (!can_reduce_beside(dag_, job, reduction)) return false;
    if (!may_need(dag_, job, reduction)) return true;
    job.push_back(own_temporary(dag_, reduction));
    const std::optional<Draft> kernel = fuse(dag_, stored_, job, device_, options_);
    return kernel && std::ranges::none_of(kernel->reads(), [&](const Access& read) {
             const Slot slot = kernel->buffers[read.buffer].slice.slot;
             return slot.type == Slot::Type::Temporary && slot.index >= reduction;
           });
  }

  /// Adds the steps that do a job, the last first.
  void add_steps_backwards(Job first, std::vector<Draft>& steps) {
    std::vector<Job> jobs = {std::move(first)};
    while (!jobs.empty()) {
      const Job job = std::move(jobs.back());
      jobs.pop_back();
      const Node& node = dag_.node(job[0].vertex);
      if (std::optional<CallDraft> call = as_library_call(job)) {
        add_step(std::move(call->step), steps);
        for (const Destination& start : call->starts) jobs.push_back({start});
      } else if (job.size() == 1 && is_wide_concat(node) && node.shape == job[0].layout.shape()) {
        add_slices(job[0], jobs);
      } else if (std::optional<Draft> kernel = fuse(dag_, stored_, job, device_, options_)) {
        add_step(std::move(*kernel), steps);
      } else {
        part_by_shape(job, jobs);
      }
    }
  }

  /// Nothing unless the job is all the used results of one call, which can write them itself.
  std::optional<CallDraft> as_library_call(const Job& job) {
    std::map<int64_t, Destination> given;
    int call = absent;
    for (const Destination& to : job) {
      const std::optional<Destination> result = as_call_result(dag_, to);
      if (!result || (call != absent && call != call_of(dag_, result->vertex))) return std::nullopt;
      call = call_of(dag_, result->vertex);
      given.emplace(dag_.node(result->vertex).parameters[0], *result);
    }
    if (std::ssize(job) != dag_.vertices[call].uses) return std::nullopt;

    Job results;
    for (const ValueType& type : result_types(dag_.node(call))) {
      if (const auto used = given.find(std::ssize(results)); used != given.end()) {
        results.push_back(used->second);
        continue;
      }
      const DType dtype = type.is_rounded ? type.dtype : compute_type(type.dtype);
      const Slot slot = add_temporary(dtype, type.shape, dag_.node(call),
                                      "a library call writes even a result that is not used");
      results.push_back({absent, slot, dtype, type.shape});
    }
    return plan_call(dag_, call, results, hazards_);
  }

  /// For a job whose rows no one kernel can both sweep and store.
  static void part_by_shape(const Job& job, std::vector<Job>& jobs) {
    const auto start = std::ssize(jobs);
    for (Destination to : job) {
      to.reduced = 0;
      const auto alike = std::find_if(jobs.begin() + start, jobs.end(), [&](const Job& other) {
        return other[0].layout.shape() == to.layout.shape();
      });
      (alike != jobs.end() ? *alike : jobs.emplace_back()).push_back(to);
    }
  }

  void add_step(Draft step, std::vector<Draft>& steps) {
    for (const Access& read : step.reads()) {
      const Draft::Buffer& buffer = step.buffers[read.buffer];
      const int vertex = buffer.slice.slot.index;
      if (buffer.slice.slot.type != Slot::Type::Temporary || stored_[vertex] != nullptr) continue;
      stored_[vertex] = buffer.reason;
      wanted_.insert(dag_.node(vertex).type == Node::Type::Result ? call_of(dag_, vertex) : vertex);
    }
    steps.push_back(std::move(step));
  }

  void add_slices(const Destination& whole, std::vector<Job>& jobs) const {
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

  Temporary temporary_of(size_t slot) const {
    if (slot >= dag_.vertices.size()) return spares_[slot - dag_.vertices.size()];
    const Node& node = *dag_.vertices[slot].node;
    return {{},
            stored_type(node),
            node.shape,
            name_of(node),
            stored_[slot] != nullptr ? stored_[slot]
                                     : "it was planned for work that proved not to be needed"};
  }

  /// Gives the slots and the arguments their final numbers.
  Plan finish(std::vector<Draft>& drafts) const {
    Plan plan;
    std::map<int, int> numbers;
    for (size_t i = 0; i < drafts.size(); ++i) {
      Step& step = plan.steps.emplace_back(Step{std::move(drafts[i].work), {}, {}});
      for (const int constant : drafts[i].constants)
        step.arguments.push_back(graph_.argument_of(dag_.node(constant)));
      for (const Draft::Buffer& buffer : drafts[i].buffers) {
        BufferSlice& slice = step.buffers.emplace_back(buffer.slice);
        if (slice.slot.type == Slot::Type::Input)
          slice = graph_.origin_of(dag_.node(slice.slot.index));
        if (slice.slot.type != Slot::Type::Temporary) continue;
        const auto [number, is_new] = numbers.emplace(slice.slot.index, numbers.size());
        if (is_new) {
          Temporary& added = plan.temporaries.emplace_back(temporary_of(slice.slot.index));
          added.lifetime = {static_cast<size_t>(product(added.shape)) * size_of(added.dtype), i, i};
        }
        slice.slot.index = number->second;
        plan.temporaries[number->second].lifetime.last_step = i;
      }
    }
    return plan;
  }

  const LoweredGraph& graph_;
  Dag dag_;
  std::span<const Output> outputs_;
  const DeviceInfo& device_;
  PlanOptions options_;
  Hazards hazards_;
  Reasons stored_;
  std::set<int> wanted_;  ///< Stored vertices, or their calls, whose steps are not planned yet.
  std::vector<Temporary> spares_;
  std::map<int, Slot> staging_;  ///< By output.
};

}  // namespace

Plan make_plan(const GraphKey& key, std::span<const Output> outputs, const DeviceInfo& device,
               PlanOptions options) {
  if (is_verifying()) {
    std::vector<const Node*> values;
    for (const Output& output : outputs) values.push_back(output.value);
    verify(values);
  }
  const LoweredGraph graph(key, outputs, device);
  if (is_verifying()) verify(graph.roots());
  Plan plan = Planner(graph, outputs, device, options).run();
  for (const Step& step : plan.steps) {
    const auto* kernel = std::get_if<Kernel>(&step.work);
    if (kernel != nullptr && is_verifying()) verify(*kernel);
  }
  return plan;
}

}  // namespace strida::detail
