#include "plan/fusion/search.hpp"

#include <algorithm>
#include <utility>

namespace strida::detail {
namespace {

// All in the units of OpInfo::cost, beyond the load that would take the work's place.
/// Work that is stored rather than repeated along a broadcast: more than a division.
constexpr int costly = 12;
/// Repeated work that is not worth another launch.
constexpr int64_t negligible_total = int64_t{1} << 20;
/// Work that a kernel may repeat for one point, as a stencil does, or that two kernels may both do.
constexpr int repeat_allowance = 64;

/// Each load under a nest of concatenations or paddings makes every test above it, so work and
/// memory grow as the square of the nest's depth.
constexpr int deepest_mask = 16;

bool is_free(const Node& node) {
  return node.type == Node::Type::Constant || node.type == Node::Type::Literal ||
         node.type == Node::Type::Iota;
}

bool is_fold(const Node& node) {
  return node.type == Node::Type::Reduce || node.type == Node::Type::Scan;
}

}  // namespace

Expansion::Expansion(const Dag& dag, const std::vector<bool>& stored,
                     std::span<const Destination> job, Lessons& lessons)
    : dag_(dag),
      stored_(stored),
      job_(job),
      lessons_(lessons),
      domain_(builder_, job[0].layout.shape(), lessons.factors) {
  if (job[0].slot == Slot{Slot::Type::Temporary, job[0].vertex}) own_ = job[0].vertex;
}

bool Expansion::run() {
  for (const Destination& destination : job_) {
    const int place = intern(broadcast_place(domain_.root(), dag_.node(destination.vertex).shape));
    roots_.push_back(request(destination.vertex, place, {.reads = {}, .points = domain_.points()}));
    ++pending_[destination.vertex].sole_uses;
  }
  while (!pending_.empty()) {
    auto next = pending_.extract(pending_.begin());
    const Choice choice = choose(next.key(), next.mapped());
    if (choice == Choice::Restart) return false;
    if (choice == Choice::Compute) expand(next.key(), next.mapped());
    if (const auto split = std::exchange(split_, std::nullopt); split && domain_.request(*split)) {
      return false;
    }
  }
  return true;
}

int Expansion::intern(Place place) {
  std::vector<int64_t> key = {place.mask};
  for (const Coordinate& x : place.coordinates) append_key(key, x.sum);
  const auto [found, is_new] =
      known_places_.emplace(std::move(key), static_cast<int>(places_.size()));
  if (is_new) places_.push_back(std::move(place));
  return found->second;
}

int Expansion::request(int vertex, int place, const Demand& consumer) {
  Demand& demand = pending_[vertex];
  demand.points = std::max(demand.points, consumer.points);
  demand.nested |= consumer.nested;
  demand.row_consumer = std::max(demand.row_consumer, consumer.row_consumer);
  for (const int read : demand.reads) {
    if (reads_[read].place == place) return read;
  }
  demand.reads.push_back(static_cast<int>(reads_.size()));
  reads_.push_back({vertex, place});
  quarters_ +=
      quarters_for(vertex, demand.reads.size()) - quarters_for(vertex, demand.reads.size() - 1);
  return demand.reads.back();
}

bool Expansion::is_root(int vertex) const {
  return std::ranges::any_of(job_, [&](const Destination& to) { return to.vertex == vertex; });
}

bool Expansion::is_sole(int vertex, const Demand& demand) const {
  return vertex == own_ || demand.sole_uses == dag_.vertices[vertex].uses;
}

bool Expansion::is_repeated(int vertex, const Demand& demand) const {
  const Place& at = place(reads_[demand.reads[0]]);
  if (at.mask == absent) return demand.points >= 2 * product(dag_.node(vertex).shape);
  // Padding makes more points than elements, but repeats none. Windows over it do.
  AxisMask axes = 0;
  double places = 1;
  for (const Coordinate& x : at.coordinates) {
    axes |= builder_.axes_of(x);
    places *= builder_.spread(x);
  }
  return demand.points >= 2 * domain_.volume(axes) ||
         static_cast<double>(demand.points) >= 2 * places;
}

bool Expansion::is_costly_to_repeat(int vertex, int64_t points) const {
  const int work = dag_.vertices[vertex].cost - load_cost;
  return work >= costly && points >= negligible_total / work;
}

size_t Expansion::quarters_for(int vertex, size_t reads) const {
  constexpr int64_t cached_elements = 4096;
  const Node& node = dag_.node(vertex);
  if (is_free(node) || reads == 0) return 0;
  if (!lessons_.counts_streams) return 4 * reads;
  return reads + (product(node.shape) > cached_elements ? 3 : 0);
}

bool Expansion::fits(int vertex, const Demand& demand) const {
  const Node::Type type = dag_.node(vertex).type;
  if ((type == Node::Type::Concat || type == Node::Type::Pad) &&
      builder_.depth_of(place(reads_[demand.reads[0]]).mask) >= deepest_mask) {
    return false;
  }
  size_t inputs = 0;
  for (const int input : dag_.vertices[vertex].inputs) {
    if (!is_free(dag_.node(input)) && !pending_.contains(input)) ++inputs;
  }
  const size_t count = demand.reads.size();
  // A map may be far larger than its input, so it is the last thing to store.
  const size_t most_reads = lessons_.most_reads * (dag_.node(vertex).inputs.size() == 1 ? 2 : 1);
  return reads_.size() + count <= most_reads &&
         (inputs <= 1 || quarters_ + 4 * count * (inputs - 1) <= 4 * lessons_.most_loads);
}

Expansion::Choice Expansion::choose(int vertex, Demand& demand) {
  const Vertex& facts = dag_.vertices[vertex];
  const Node& node = *facts.node;
  if (is_free(node)) return Choice::Compute;
  if (is_fold(node)) return choose_fold(vertex, demand);
  if (node.type == Node::Type::Leaf || node.type == Node::Type::Routine) return Choice::Load;
  if (vertex == own_) return Choice::Compute;
  if (stored_[vertex] || is_wide_concat(node) || lessons_.to_store.contains(vertex))
    return Choice::Load;
  if (!is_root(vertex) && !fits(vertex, demand)) return Choice::Load;
  if (node.type != Node::Type::Apply) return Choice::Compute;

  const int work = facts.cost - load_cost;
  const int times = static_cast<int>(demand.reads.size()) + (is_sole(vertex, demand) ? 0 : 1);
  if (times > 1 && times * work > repeat_allowance) return Choice::Load;
  if (is_repeated(vertex, demand)) {
    if (facts.reads_reduction) {
      demand.row_consumer = std::max(demand.row_consumer, vertex);
    } else if (is_costly_to_repeat(vertex, demand.points)) {
      return Choice::Load;
    }
  }
  return Choice::Compute;
}

Expansion::Choice Expansion::choose_fold(int vertex, Demand& demand) {
  const Node& node = dag_.node(vertex);
  const bool is_free_to_fuse = vertex == own_ || (!stored_[vertex] && is_sole(vertex, demand));
  if (is_free_to_fuse && demand.reads.size() == 1) {
    const int at = reads_[demand.reads[0]].place;
    fold_input_ = absent;
    if (node.type == Node::Type::Scan) {
      if (domain_.enter_scan(node, places_[at])) fold_input_ = at;
    } else if (auto inner = domain_.enter_reduction(node, places_[at], demand.nested, &split_)) {
      fold_input_ = intern(std::move(*inner));
    }
    if (fold_input_ != absent) {
      demand.points = domain_.points();
      demand.nested = true;
      demand.row_consumer = absent;
      return Choice::Compute;
    }
  }
  // The work between the reduction and the broadcast belongs in the reduction's own kernel.
  const int consumer = demand.row_consumer;
  if (consumer != absent && (is_free_to_fuse || is_costly_to_repeat(consumer, demand.points))) {
    lessons_.to_store.insert(consumer);
    return Choice::Restart;
  }
  return Choice::Load;
}

void Expansion::expand(int vertex, const Demand& demand) {
  const Node& node = dag_.node(vertex);
  const auto& inputs = dag_.vertices[vertex].inputs;
  quarters_ -= quarters_for(vertex, demand.reads.size());
  for (const int read : demand.reads) {
    const int at = reads_[read].place;
    SmallVector<Read::Input, 3> found;
    if (is_fold(node)) {
      found.push_back({request(inputs[0], fold_input_, demand), absent});
    } else if (node.type == Node::Type::Apply) {
      for (const int input : inputs) {
        const Shape& shape = dag_.node(input).shape;
        const int inner = shape == node.shape ? at : intern(broadcast_place(places_[at], shape));
        found.push_back({request(input, inner, demand), absent});
      }
    } else if (node.type == Node::Type::Gather) {
      const Place inner = gathered_place(builder_, node, inputs[1], places_[at]);
      const int place = intern(broadcast_place(inner, node.input(0).shape));
      found.push_back({request(inputs[0], place, demand), inner.mask});
    } else if (!inputs.empty()) {
      const int outer_mask = places_[at].mask;
      const std::vector<Place> inner = input_places(builder_, node, places_[at], &split_);
      for (size_t i = 0; i < inner.size(); ++i) {
        if (inner[i].mask == never) continue;
        const int place = intern(broadcast_place(inner[i], dag_.node(inputs[i]).shape));
        const bool everywhere = inner[i].mask == outer_mask;
        found.push_back({request(inputs[i], place, demand), everywhere ? absent : inner[i].mask});
        if (everywhere) break;
      }
    }
    reads_[read].is_computed = true;
    reads_[read].inputs = found;
  }
  if (node.type == Node::Type::Gather) {
    lessons_.to_store.insert(inputs[1]);
    // A table that is read many times over is computed once.
    if (demand.points >= 2 * product(node.input(0).shape) &&
        is_costly_to_repeat(inputs[0], demand.points)) {
      lessons_.to_store.insert(inputs[0]);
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
