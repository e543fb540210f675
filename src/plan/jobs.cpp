#include "plan/jobs.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "plan/library_calls.hpp"

namespace strida::detail {
namespace {

constexpr size_t most_outputs_in_a_kernel = 16;

using Words = std::vector<int64_t>;

/// Whether a shape has one element for each row of a reduction, with or without the reduced axes.
bool is_per_row(const Shape& shape, const Node& reduction) {
  Shape dropped;
  for (size_t axis = 0; axis < reduction.shape.size(); ++axis) {
    if (!contains(reduction.parameters[0], axis)) dropped.push_back(reduction.shape[axis]);
  }
  return shape == reduction.shape || shape == dropped;
}

/// Two reductions with the same words run along the same rows.
Words rows_of(const Node& reduction) {
  Words words(reduction.input(0).shape.begin(), reduction.input(0).shape.end());
  words.push_back(reduction.parameters[0]);
  return words;
}

/// Moves each job that stores once for each row into one that sweeps those rows and stores all
/// along them, as a layer norm does beside its mean.
void join_row_jobs(const Dag& dag, std::vector<Job>& jobs) {
  const auto reduction_of = [&](const Destination& to) {
    const int vertex = dag.vertices[to.vertex].reduction;
    return vertex == absent ? nullptr : &dag.node(vertex);
  };
  std::unordered_map<Words, Job*, WordsHash> sweeps;
  std::set<const Job*> hosts;
  for (Job& job : jobs) {
    for (const Destination& to : job) {
      const Node* reduction = reduction_of(to);
      if (reduction == nullptr || reduction->input(0).shape != to.layout.shape()) continue;
      sweeps.emplace(rows_of(*reduction), &job);
      hosts.insert(&job);
    }
  }
  for (Job& job : jobs) {
    if (hosts.contains(&job)) continue;
    std::erase_if(job, [&](Destination to) {
      const Node* reduction = reduction_of(to);
      if (reduction == nullptr || !is_per_row(to.layout.shape(), *reduction)) return false;
      const auto host = sweeps.find(rows_of(*reduction));
      if (host == sweeps.end() || host->second->size() == most_outputs_in_a_kernel) return false;
      to.reduced = static_cast<AxisMask>(reduction->parameters[0]);
      host->second->push_back(std::move(to));
      return true;
    });
  }
  std::erase_if(jobs, [](const Job& job) { return job.empty(); });
}

}  // namespace

bool can_reduce_beside(const Dag& dag, const Job& job, int vertex) {
  constexpr size_t most_siblings = 4;
  const Node& first = dag.node(job[0].vertex);
  const Node& next = dag.node(vertex);
  return job.size() < most_siblings && first.type == Node::Type::Reduce &&
         next.type == Node::Type::Reduce && rows_of(first) == rows_of(next) &&
         dense_axis(first.input(0)) == dense_axis(next.input(0));
}

bool may_need(const Dag& dag, const Job& job, int vertex) {
  constexpr size_t most_searched = 256;
  std::set<int> beneath;
  for (const Destination& to : job) beneath.insert(to.vertex);
  for (size_t searched = 0; !beneath.empty() && *beneath.rbegin() > vertex; ++searched) {
    if (searched == most_searched) return true;
    const auto& inputs = dag.vertices[beneath.extract(std::prev(beneath.end())).value()].inputs;
    beneath.insert(inputs.begin(), inputs.end());
  }
  return beneath.contains(vertex);
}

std::vector<Job> group_into_jobs(const Dag& dag, const std::vector<Destination>& outputs) {
  std::vector<int> calls;
  calls.reserve(outputs.size());
  std::map<int, int> claimed;  // How many results of each call can go straight to an output.
  for (const Destination& to : outputs) {
    const std::optional<Destination> result = as_call_result(dag, to);
    ++claimed[calls.emplace_back(result ? call_of(dag, result->vertex) : absent)];
  }

  std::vector<Job> jobs;
  std::unordered_map<Words, size_t, WordsHash>
      open_jobs;  // By a shape, or by a call's negated vertex.
  for (size_t i = 0; i < outputs.size(); ++i) {
    const int call = calls[i];
    const bool is_direct = call != absent && claimed[call] == dag.vertices[call].uses;
    const Shape& shape = outputs[i].layout.shape();
    size_t& job =
        open_jobs
            .try_emplace(is_direct ? Words{-call} : Words(shape.begin(), shape.end()), jobs.size())
            .first->second;
    if (job < jobs.size() && jobs[job].size() == most_outputs_in_a_kernel) job = jobs.size();
    (job == jobs.size() ? jobs.emplace_back() : jobs[job]).push_back(outputs[i]);
  }
  join_row_jobs(dag, jobs);
  return jobs;
}

}  // namespace strida::detail
