#include "transforms/activity.hpp"

#include <algorithm>
#include <unordered_set>

#include "core/text.hpp"
#include "ops/derivatives/tangents.hpp"

namespace strida::detail::transforms {
namespace {

/// From a buffer to one that depends on it.
using Edges = std::set<std::pair<int, int>>;

BufferSet reached(const Edges& edges, BufferSet found) {
  found.erase(absent);
  for (std::vector<int> next(found.begin(), found.end()); !next.empty();) {
    const int from = next.back();
    next.pop_back();
    for (auto edge = edges.lower_bound({from, 0}); edge != edges.end() && edge->first == from;
         ++edge) {
      if (found.insert(edge->second).second) next.push_back(edge->second);
    }
  }
  return found;
}

BufferSet buffers_among(const Tape& tape, const Views& views) {
  BufferSet buffers;
  for (const ViewRef& view : views) buffers.insert(tape.buffer_of(*view));
  return buffers;
}

/// With `is_smooth`, it follows only what has a derivative. A leaf counts whatever its dtype, since
/// it may be the bits of floats.
BufferSet buffers_beneath(const Tape& tape, const Expr& value, bool is_smooth) {
  BufferSet buffers;
  std::unordered_set<const Node*> seen;
  for (std::vector<const Node*> next = {&value.node()}; !next.empty();) {
    const Node& node = *next.back();
    next.pop_back();
    if (!seen.insert(&node).second) continue;
    if (node.view) buffers.insert(tape.buffer_of(*node.view));
    if (is_smooth && has_no_tangent(node)) continue;
    if (is_smooth && is_from_bits(node))
      buffers.merge(buffers_beneath(tape, inputs_of(node)[0], false));
    next.insert(next.end(), node.inputs.begin(), node.inputs.end());
  }
  return buffers;
}

void connect(Edges& edges, const BufferSet& sources, const BufferSet& targets) {
  for (const int source : sources) {
    for (const int target : targets) {
      if (source != absent && target != absent) edges.emplace(source, target);
    }
  }
}

void add_smooth_edges(const Tape& tape, const Entries& entries, Edges& edges) {
  for (const Entry& entry : entries) {
    if (entry.rule) {
      BufferSet sources = sources_of(tape, entry.body);
      sources.merge(buffers_among(tape, entry.reads));
      Views results = entry.rule->results;
      std::erase_if(results, [](const ViewRef& view) { return !is_inexact(view->dtype); });
      connect(edges, sources, buffers_among(tape, results));
      continue;
    }
    add_smooth_edges(tape, entry.body, edges);
    for (const auto& [target, value] : entry.writes) {
      if (entry.functor && !is_inexact(target->dtype)) continue;
      connect(edges,
              entry.functor ? buffers_among(tape, entry.reads) : buffers_beneath(tape, value, true),
              {tape.buffer_of(*target)});
    }
  }
}

void add_all_edges(const Tape& tape, const Entries& entries, Edges& edges) {
  for (const Entry& entry : entries) {
    add_all_edges(tape, entry.body, edges);
    for (const auto& [target, value] : entry.writes) {
      connect(
          edges,
          entry.functor ? buffers_among(tape, entry.reads) : buffers_beneath(tape, value, false),
          {tape.buffer_of(*target)});
    }
    if (entry.type == Entry::Type::While) {  // Its test decides how often each write is made.
      const auto test = std::ranges::find(entry.body, Entry::Type::Test, &Entry::type);
      BufferSet lasting = written_by(tape, entry.body);
      std::erase_if(lasting,
                    [&](int buffer) { return tape.buffers.at(buffer).depth >= entry.depth; });
      connect(edges, buffers_among(tape, test->reads), lasting);
    }
    if (!entry.rule) continue;
    add_all_edges(tape, entry.rule->backward, edges);
    BufferSet touched;
    for_each_view(entry, [&](const View& view, bool /*is_written*/) {
      touched.insert(tape.buffer_of(view));
    });
    for (const Views* views :
         {&entry.rule->results, &entry.rule->cotangents, &entry.rule->gradients})
      connect(edges, touched, buffers_among(tape, *views));
  }
}

}  // namespace

BufferSet differentiated(const Tape& tape, const Views& results) {
  Edges edges;
  add_smooth_edges(tape, tape.entries, edges);
  Edges reversed;
  for (const auto& [source, target] : edges) reversed.emplace(target, source);
  BufferSet found = reached(edges, buffers_among(tape, tape.arguments));
  const BufferSet useful = reached(reversed, buffers_among(tape, results));
  std::erase_if(found, [&](int buffer) { return !useful.contains(buffer); });
  for (const int buffer : found) {
    const Tape::Buffer& own = tape.buffers.at(buffer);
    if (own.is_reinterpreted) refuse_derivative("bitcast", ", nor has any view with another dtype");
  }
  return found;
}

BufferSet depending_on(const Tape& tape, BufferSet first) {
  Edges edges;
  add_all_edges(tape, tape.entries, edges);
  return reached(edges, std::move(first));
}

bool writes_to(const Tape& tape, const Entry& entry, const BufferSet& set) {
  bool is_found = false;
  for_each_view(entry, [&](const View& view, bool is_written) {
    is_found |= is_written && tape.is_in(set, view);
  });
  return is_found;
}

BufferSet written_by(const Tape& tape, const Entries& entries) {
  BufferSet buffers;
  for (const Entry& entry : entries) {
    for_each_view(entry, [&](const View& view, bool is_written) {
      if (is_written) buffers.insert(tape.buffer_of(view));
    });
  }
  buffers.erase(absent);
  return buffers;
}

BufferSet sources_of(const Tape& tape, const Entries& entries) {
  Edges edges;
  add_smooth_edges(tape, entries, edges);
  BufferSet sources;
  for (const auto& [source, target] : edges) sources.insert(source);
  return sources;
}

}  // namespace strida::detail::transforms
