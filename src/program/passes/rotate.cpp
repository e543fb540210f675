// A loop that hands its state on by copying it can let the buffers change roles instead. After a
// few iterations each has its first role again, so that many become one iteration of a new loop.
#include <algorithm>

#include "core/text.hpp"
#include "program/passes/passes.hpp"

namespace strida::detail::passes {
namespace {

constexpr int64_t longest_period = 6;
constexpr size_t most_rotated = 64;

/// For each buffer that does not stay as it is, the one whose memory it has.
using Roles = std::map<int, int>;

int memory_of(const Roles& roles, int buffer) {
  const auto found = roles.find(buffer);
  return found != roles.end() ? found->second : buffer;
}

/// What stands for an assignment, if it only moves whole buffers whose old values are then dead.
std::optional<Roles> as_roles(const Outline& outline, const Item& item) {
  if (!outline.has_graph(item)) return std::nullopt;
  const Pattern& pattern = outline.pattern_of(item);
  const size_t count = pattern.targets.size();
  const auto is_leaf = [](const NodeRef& value) { return value->type == Node::Type::Leaf; };
  if (pattern.inputs.size() != count || !std::ranges::all_of(pattern.values, is_leaf))
    return std::nullopt;
  const auto operands = operands_of(pattern);
  Roles roles;
  Roles takers;
  for (size_t i = 0; i < count; ++i) {
    const Place& from = item.places[operands.at(pattern.values[i].get())];
    const Place& to = item.places[count + i];
    const View& view = *pattern.targets[i];
    const ProgramBuffer& source = outline.buffers[from.buffer];
    const ProgramBuffer& target = outline.buffers[to.buffer];
    if (source.type < ProgramBuffer::Type::Own || target.type < ProgramBuffer::Type::Own ||
        view.layout.size() * size_of(view.dtype) != target.bytes || source.bytes != target.bytes ||
        source.memory != target.memory || from.offset != to.offset || from.steps.size() != 0 ||
        !are_one_input(*pattern.values[i]->view, view) ||
        !takers.emplace(from.buffer, to.buffer).second)
      return std::nullopt;
    roles.emplace(to.buffer, from.buffer);
  }
  // A buffer that only gives has the memory of the one at the end of its chain, which only takes.
  for (const Place& from : std::span(item.places).first(count)) {
    if (roles.contains(from.buffer)) continue;
    if (!from.dies) return std::nullopt;
    int last = from.buffer;
    while (takers.contains(last)) last = takers.at(last);
    roles.emplace(from.buffer, last);
  }
  return roles;
}

/// Moves an assignment on by some iterations, and makes each of its steps several.
Item advanced(Item item, int64_t iterations, int64_t at_a_time) {
  for (Place& place : item.places) {
    place.offset += iterations * place.steps[0];
    place.steps.set(0, at_a_time * place.steps[0]);
  }
  return item;
}

/// The loop that does whole periods.
std::optional<Item> rotated(const Outline& outline, const Item& loop, int64_t& period) {
  std::vector<std::optional<Roles>> moves;
  for (const Item& item : loop.body) moves.push_back(as_roles(outline, item));
  if (std::ranges::none_of(moves, &std::optional<Roles>::has_value)) return std::nullopt;

  std::vector<std::pair<Item, int64_t>> kept;
  Roles roles;
  period = 0;
  do {
    if (2 * (period + 1) > loop.count || period == longest_period) return std::nullopt;
    for (size_t i = 0; i < moves.size(); ++i) {
      if (const std::optional<Roles>& move = moves[i]) {
        const Roles before = roles;
        for (const auto& [buffer, other] : *move) roles[buffer] = memory_of(before, other);
      } else {
        for (Place& place : kept.emplace_back(loop.body[i], period).first.places)
          place.buffer = memory_of(roles, place.buffer);
      }
    }
    ++period;
  } while (std::ranges::any_of(roles, [](const auto& role) { return role.first != role.second; }));
  if (kept.empty()) return std::nullopt;

  Item whole = {.type = Statement::Type::Repeat, .count = loop.count / period};
  for (auto& [item, iteration] : kept)
    whole.body.push_back(advanced(std::move(item), iteration, period));
  return whole;
}

}  // namespace

void rotate(Outline& outline, Block& block, const Counts& /*counts*/) {
  Block all;
  for (Item& loop : block) {
    int64_t period = 0;
    std::optional<Item> whole;
    if (is_innermost(loop) && loop.body.size() <= most_rotated &&
        std::ranges::none_of(loop.body, &Item::has_own_numbers))
      whole = rotated(outline, loop, period);
    if (whole) {
      outline.note("rotate",
                   text("buffers change roles in a period of ", period, ", and are not copied"));
      const int64_t done = whole->count * period;
      all.push_back(std::move(*whole));
      if (done == loop.count) continue;
      for (Item& item : loop.body) item = advanced(std::move(item), done, 1);
      loop.count -= done;
      loop.first_count += done;
    }
    all.push_back(std::move(loop));
  }
  block = std::move(all);
}

}  // namespace strida::detail::passes
