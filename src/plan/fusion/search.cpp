#include "plan/fusion/search.hpp"

#include <algorithm>
#include <utility>

#include "ir/jam.hpp"
#include "plan/library_calls.hpp"
#include "plan/short_reductions.hpp"

namespace strida::detail {
namespace {

// All in the units of `Cost::work`, beyond the load that would take the work's place.
/// Work that is stored rather than repeated along a broadcast: more than a division.
constexpr int costly = 12;
/// Repeated work that is not worth another launch.
constexpr int64_t negligible_total = int64_t{1} << 20;
/// Work that a kernel may repeat for one point, as a stencil does, or that two kernels may both do.
constexpr int repeat_allowance = 64;

/// Each load under a nest of concatenations or paddings makes every test above it, so work and
/// memory grow as the square of the nest's depth.
constexpr int deepest_mask = 16;

constexpr const char* too_many_loads = "one kernel would have too many loads";

using Counting = FusionConstraints::Counting;

bool is_free(const Node& node) {
  return node.type == Node::Type::Constant || node.type == Node::Type::Literal ||
         node.type == Node::Type::Iota;
}

bool has_reducer(const Node& node) {
  return node.type == Node::Type::Reduce || node.type == Node::Type::Scan;
}

/// Whether it does next to nothing to one value of its own size, which others read too. If anything
/// is to be stored, it is that value.
bool is_cheap_step_from_shared(const Dag& dag, const Vertex& vertex) {
  int source = absent;
  for (const int input : vertex.inputs) {
    if (is_free(dag.node(input)) || input == source) continue;
    if (source != absent) return false;
    source = input;
  }
  return source != absent && info(vertex.node->op).cost <= 1 && dag.vertices[source].uses > 1 &&
         dag.node(source).type == Node::Type::Apply && dag.node(source).shape == vertex.node->shape;
}

}  // namespace

FusionSearch::FusionSearch(const Dag& dag, const Reasons& stored, const Job& job,
                           FusionConstraints& constraints)
    : dag_(dag),
      stored_(stored),
      job_(job),
      constraints_(constraints),
      domain_(builder_, job[0].layout.shape(), constraints.factors),
      budget_(constraints.budget),
      loaded_(constraints.budget) {}

bool FusionSearch::run() {
  for (const Destination& destination : job_) {
    const int map =
        intern(through_broadcast(map_of(destination), dag_.node(destination.vertex).shape));
    roots_.push_back(request(destination.vertex, map, {.reads = {}, .points = domain_.points()}));
    ++pending_[destination.vertex].sole_uses;
  }
  while (!pending_.empty()) {
    auto next = pending_.extract(pending_.begin());
    const Choice choice = choose(next.key(), next.mapped());
    if (choice.type == Choice::Type::Restart || !keeps_counting(next.key(), next.mapped(), choice))
      return false;
    if (choice.type == Choice::Type::Compute) expand(next.key(), next.mapped());
    for (const int read : next.mapped().reads) reads_[read].reason = choice.reason;
    if (const auto split = std::exchange(split_, std::nullopt); split && domain_.request(*split)) {
      return false;
    }
  }
  return true;
}

bool FusionSearch::keeps_counting(int vertex, const Demand& demand, const Choice& choice) {
  Counting& counting = constraints_.counting;
  if (counting == Counting::Pending && choice.reason == too_many_loads) {
    counting = Counting::Decided;
    return false;
  }
  if (counting != Counting::Decided || choice.type != Choice::Type::Load) return true;
  for (size_t i = 0; i < demand.reads.size(); ++i) loaded_.add(dag_.vertices[vertex], i == 0);
  if (loaded_.admits(0)) return true;
  counting = Counting::PendingForGood;
  return false;
}

IndexMap FusionSearch::map_of(const Destination& to) const {
  const std::vector<Coordinate>& point = domain_.root().coordinates;
  IndexMap map;
  for (size_t axis = 0; axis < point.size(); ++axis) {
    if (!contains(to.reduced, axis)) {
      map.coordinates.push_back(point[axis]);
    } else if (to.layout.shape().size() == point.size()) {
      map.coordinates.push_back(IndexBuilder::constant(0));
    }
  }
  return map;
}

int FusionSearch::intern(IndexMap map) {
  std::vector<int64_t> key = {map.mask};
  for (const Coordinate& x : map.coordinates) append_key(key, x.sum);
  const auto [found, is_new] = known_maps_.emplace(std::move(key), static_cast<int>(maps_.size()));
  if (is_new) maps_.push_back(std::move(map));
  return found->second;
}

int FusionSearch::request(int vertex, int map, const Demand& consumer) {
  Demand& demand = pending_[vertex];
  demand.points = std::max(demand.points, consumer.points);
  demand.nested |= consumer.nested;
  demand.row_consumer = std::max(demand.row_consumer, consumer.row_consumer);
  for (const int read : demand.reads) {
    if (reads_[read].map == map) return read;
  }
  demand.reads.push_back(static_cast<int>(reads_.size()));
  reads_.push_back({vertex, map});
  if (!is_free(dag_.node(vertex))) budget_.add(dag_.vertices[vertex], demand.reads.size() == 1);
  return demand.reads.back();
}

bool FusionSearch::is_root(int vertex) const {
  return std::ranges::any_of(job_, [&](const Destination& to) { return to.vertex == vertex; });
}

bool FusionSearch::is_own(int vertex) const {
  return std::ranges::any_of(
      job_, [&](const Destination& to) { return to.vertex == vertex && to.is_own(); });
}

bool FusionSearch::is_sole(int vertex, const Demand& demand) const {
  return is_own(vertex) || demand.sole_uses == dag_.vertices[vertex].uses;
}

bool FusionSearch::is_repeated(int vertex, const Demand& demand) const {
  const IndexMap& at = map(reads_[demand.reads[0]]);
  if (at.mask == absent) return demand.points >= 2 * product(dag_.node(vertex).shape);
  // Padding makes more points than elements, but repeats none. Windows over it do.
  AxisMask axes = 0;
  double distinct = 1;
  for (const Coordinate& x : at.coordinates) {
    axes |= builder_.axes_of(x);
    distinct *= builder_.spread(x);
  }
  return demand.points >= 2 * domain_.volume(axes) ||
         static_cast<double>(demand.points) >= 2 * distinct;
}

bool FusionSearch::is_costly_to_repeat(int vertex, int64_t points) const {
  const int work = dag_.vertices[vertex].cost - Cost::load;
  return work >= costly && points >= negligible_total / work;
}

/// The CPU starts a kernel quickly, and copies each broadcast operand of a short row to every
/// point. So there it pays to store even a sum of two loads, if that is far smaller than the
/// `points` of all the kernel's reads of it.
bool FusionSearch::is_cheaper_to_store(int vertex, int64_t points) const {
  constexpr int64_t fewest_repeats = 16;
  constexpr int64_t work_of_a_launch = 1 << 13;
  const int work = dag_.vertices[vertex].cost - Cost::load;
  return constraints_.is_host && work > Cost::load && points >= work_of_a_launch / work &&
         points / fewest_repeats >= product(dag_.node(vertex).shape);
}

bool FusionSearch::is_shared_by_rows(int vertex, const Demand& demand) const {
  const Vertex& facts = dag_.vertices[vertex];
  return demand.nested && is_pairwise(*facts.node, facts.source) &&
         demand.points / most_jammed_rows <= product(facts.node->shape);
}

const char* FusionSearch::lack_of_room(int vertex, const Demand& demand) const {
  const Node& node = dag_.node(vertex);
  if ((node.type == Node::Type::Concat || node.type == Node::Type::Pad) &&
      builder_.depth_of(map(reads_[demand.reads[0]]).mask) >= deepest_mask) {
    return "concatenations and paddings nest too deep for one kernel";
  }
  const size_t reads = demand.reads.size();
  // A map may be far larger than its input, so it is the last thing to store.
  if (reads_.size() + reads > constraints_.most_reads * (node.inputs.size() == 1 ? 2 : 1))
    return "one kernel would have too many operations";

  size_t new_inputs = 0;
  for (const int input : dag_.vertices[vertex].inputs) {
    if (!is_free(dag_.node(input)) && !pending_.contains(input)) ++new_inputs;
  }
  const bool is_counted =
      !constraints_.options.repeats_work && constraints_.counting != Counting::Decided;
  return new_inputs > 1 && is_counted && !budget_.admits(reads * (new_inputs - 1)) ? too_many_loads
                                                                                   : nullptr;
}

FusionSearch::Choice FusionSearch::choose(int vertex, Demand& demand) {
  const Vertex& facts = dag_.vertices[vertex];
  const Node& node = *facts.node;
  if (is_free(node)) return {};
  if (has_reducer(node)) return choose_reduction(vertex, demand);
  if (node.type == Node::Type::Leaf) return Choice::load(nullptr);
  if (node.type == Node::Type::Result)
    return Choice::load("a library call writes its result to memory");
  if (is_own(vertex)) return {};
  if (stored_[vertex] != nullptr) return Choice::load(stored_[vertex]);
  if (is_wide_concat(node)) return Choice::load("so many parts are written one by one");
  if (const auto found = constraints_.to_store.find(vertex); found != constraints_.to_store.end())
    return Choice::load(found->second);
  if (const char* lack = is_root(vertex) ? nullptr : lack_of_room(vertex, demand))
    return Choice::load(lack);
  if (node.type != Node::Type::Apply) return {};
  if (node.op == ScalarOp::Cast && is_half(node.dtype) &&
      as_call_result(dag_, own_temporary(dag_, vertex)))
    return Choice::load("a library call writes its result to memory, and rounds it");
  if (is_cheap_step_from_shared(dag_, facts)) return {};

  const int work = facts.cost - Cost::load;
  const int times = static_cast<int>(demand.reads.size()) + (is_sole(vertex, demand) ? 0 : 1);
  const int allowance = repeat_allowance / (constraints_.options.stores_cheaply ? 2 : 1);
  if (times > 1 && times * work > allowance && !constraints_.options.repeats_work)
    return Choice::load("it is costly, and several places or kernels read it");
  if (is_repeated(vertex, demand)) {
    if (facts.reduction != absent) {
      demand.row_consumer = std::max(demand.row_consumer, vertex);
    } else if ((is_costly_to_repeat(vertex, demand.points) ||
                is_cheaper_to_store(vertex, demand.points * std::ssize(demand.reads))) &&
               !is_shared_by_rows(vertex, demand)) {
      return Choice::load("it is costly, and a broadcast would repeat it");
    }
  }
  return {};
}

FusionSearch::Choice FusionSearch::choose_reduction(int vertex, Demand& demand) {
  const Node& node = dag_.node(vertex);
  const bool is_free_to_fuse =
      is_own(vertex) || (stored_[vertex] == nullptr && is_sole(vertex, demand));
  const char* reason = "it comes of a reduction that several places or kernels read";
  if (is_free_to_fuse && demand.reads.size() == 1) {
    const int at = reads_[demand.reads[0]].map;
    reduced_input_ = absent;
    if (node.type == Node::Type::Scan) {
      if (domain_.enter_scan(node, maps_[at])) reduced_input_ = at;
      reason = "a scan fuses only with work that runs once along its axis";
    } else {
      if (auto inner = domain_.enter_reduction(node, maps_[at], demand.nested, &split_))
        reduced_input_ = intern(std::move(*inner));
      reason =
          "it comes of a reduction whose rows are not its reader's, or are too long to sweep twice";
    }
    if (reduced_input_ != absent) {
      demand.points = domain_.points();
      demand.nested = true;
      demand.row_consumer = absent;
      return {};
    }
  }
  // The work between the reduction and the broadcast belongs in the reduction's own kernel.
  const int consumer = demand.row_consumer;
  if (consumer != absent && (is_free_to_fuse || is_costly_to_repeat(consumer, demand.points))) {
    constraints_.to_store.emplace(consumer, reason);
    return {Choice::Type::Restart};
  }
  return Choice::load(reason);
}

void FusionSearch::expand(int vertex, const Demand& demand) {
  const Node& node = dag_.node(vertex);
  const auto& inputs = dag_.vertices[vertex].inputs;
  if (!is_free(node)) budget_.remove(dag_.vertices[vertex], demand.reads.size());
  for (const int read : demand.reads) {
    const int at = reads_[read].map;
    SmallVector<Read::Input, 3> found;
    if (has_reducer(node)) {
      found.push_back({request(inputs[0], reduced_input_, demand), absent});
    } else if (node.type == Node::Type::Apply) {
      for (const int input : inputs) {
        const Shape& shape = dag_.node(input).shape;
        const int inner = shape == node.shape ? at : intern(through_broadcast(maps_[at], shape));
        found.push_back({request(input, inner, demand), absent});
      }
    } else if (node.type == Node::Type::Gather) {
      const IndexMap inner = through_gather(builder_, node, inputs[1], maps_[at]);
      const int map = intern(through_broadcast(inner, node.input(0).shape));
      found.push_back({request(inputs[0], map, demand), inner.mask});
    } else if (!inputs.empty()) {
      const int outer_mask = maps_[at].mask;
      const std::vector<IndexMap> inner = input_maps(builder_, node, maps_[at], &split_);
      for (size_t i = 0; i < inner.size(); ++i) {
        if (inner[i].mask == never) continue;
        const int map = intern(through_broadcast(inner[i], dag_.node(inputs[i]).shape));
        const bool everywhere = inner[i].mask == outer_mask;
        found.push_back({request(inputs[i], map, demand), everywhere ? absent : inner[i].mask});
        if (everywhere) break;
      }
    }
    reads_[read].is_computed = true;
    reads_[read].inputs = found;
  }
  if (node.type == Node::Type::Gather) {
    constraints_.to_store.emplace(inputs[1], held_indices);

    if (demand.points >= 2 * product(node.input(0).shape) &&
        is_costly_to_repeat(inputs[0], demand.points)) {
      constraints_.to_store.emplace(inputs[0], "it is a costly table that is read many times over");
    }
  }
  if (!is_sole(vertex, demand)) return;
  for (const int input : inputs) {
    if (node.type == Node::Type::Gather && input == inputs[1]) continue;
    if (const auto waiting = pending_.find(input); waiting != pending_.end()) {
      ++waiting->second.sole_uses;
    }
  }
}

}  // namespace strida::detail
