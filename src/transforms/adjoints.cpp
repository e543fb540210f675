#include "transforms/adjoints.hpp"

#include <algorithm>

#include "ops/parts.hpp"
#include "transforms/cover.hpp"
#include "transforms/cuts.hpp"

namespace strida::detail::transforms {
namespace {

void emit_one(const Write& write) { emit({&write, 1}); }

}  // namespace

Expr Adjoints::value_of(const View& taped) {
  if (!is_zero(taped)) return read(frame_.view(taped));
  return Expr(make_affine(cast("grad", 0, taped.dtype).node(),
                          broadcast_map("grad", {}, taped.shape()), tape_.backend));
}

ViewRef Adjoints::stored(const View& taped) {
  if (tape_.buffer_of(taped) == absent) return fresh(*tape_.backend, taped.dtype, taped.shape());
  store(tape_.buffer_of(taped));
  return frame_.view(taped);
}

void Adjoints::store(int buffer) {
  if (!nonzero_.insert(buffer).second) return;
  const View& whole = *tape_.buffers.at(buffer).whole;
  emit_one({frame_.view(whole), cast("grad", 0, whole.dtype)});
}

Write Adjoints::sum_with(const Write& term) {
  const View& part = *term.target;
  if (!is_zero(part)) return {frame_.view(part), value_of(part) + term.value};
  const int buffer = tape_.buffer_of(part);
  if (tape_.is_whole(part)) {
    nonzero_.insert(buffer);
  } else if (const Cover all = covers_of(tape_, {term.target, tape_.buffers.at(buffer).whole})[0];
             all.members.size() == 2 && tape_.is_whole(*all.box) &&
             !is_scatter(term.value.node())) {
    // The zeros around it are stored with it.
    const std::optional<AffineMap>& map = all.members[0].map;
    if (map) return sum_with({all.box, transposed_affine(*map, all.box->shape(), term.value)});
  }
  return {stored(part), term.value};
}

void Adjoints::add_spill(const Transposed::Sparse& sparse) {
  const ViewRef all = stored(*sparse.leaf);
  emit_one({all, sparse.spill.added_to(read(all))});
}

std::optional<Write> Adjoints::clear(const View& target) {
  if (tape_.is_whole(target)) nonzero_.erase(tape_.buffer_of(target));
  if (is_zero(target)) return std::nullopt;
  return Write{frame_.view(target), cast("grad", 0, target.dtype)};
}

// Each buffer then gets one write at most.
bool Adjoints::can_replace(const Views& targets, const std::vector<Write>& terms) const {
  std::map<int, const View*> target_in;
  for (const ViewRef& target : targets) {
    if (!target_in.emplace(tape_.buffer_of(*target), target.get()).second) return false;
  }
  return std::ranges::all_of(terms, [&](const Write& term) {
    const View* target = std::exchange(target_in[tape_.buffer_of(*term.target)], nullptr);
    return target != nullptr && (are_the_same(*target, *term.target) ||
                                 (tape_.is_whole(*target) && tape_.is_whole(*term.target)));
  });
}

void Adjoints::replace(const Views& targets, const std::vector<Write>& terms,
                       std::vector<Write> writes) {
  // A scatter works in place only if nothing beside it reads what it overwrites.
  if (std::ranges::any_of(terms, [](const Write& term) { return is_scatter(term.value.node()); }))
    emit(std::exchange(writes, {}));
  for (const ViewRef& target : targets) {
    const auto term = std::ranges::find(terms, tape_.buffer_of(*target), [&](const Write& each) {
      return tape_.buffer_of(*each.target);
    });
    if (term == terms.end()) {
      if (std::optional<Write> zeros = clear(*target)) writes.push_back(std::move(*zeros));
    } else if (is_zero(*target)) {
      writes.push_back(sum_with(*term));
    } else {
      const ViewRef place = frame_.view(*term->target);
      const ViewRef& source = term->value.node().view;
      if (!source || !are_the_same(*source, *place)) writes.push_back({place, term->value});
    }
  }
  emit(writes);
}

void Adjoints::pass_back(const Views& targets, std::vector<Write> terms,
                         std::vector<Transposed::Sparse> spills) {
  BufferSet undone;
  for (const ViewRef& target : targets) undone.insert(tape_.buffer_of(*target));

  // The other buffers come first. One term for each waits, and so shares its work with the rest.
  std::erase_if(spills, [&](const Transposed::Sparse& sparse) {
    if (tape_.is_in(undone, *sparse.leaf)) return false;
    add_spill(sparse);
    return true;
  });
  std::map<int, Write> waiting;
  std::erase_if(terms, [&](const Write& term) {
    if (tape_.is_in(undone, *term.target)) return false;
    if (!waiting.emplace(tape_.buffer_of(*term.target), term).second) emit_one(sum_with(term));
    return true;
  });
  std::vector<Write> writes;
  writes.reserve(waiting.size());
  for (const auto& [buffer, term] : waiting) writes.push_back(sum_with(term));
  if (spills.empty() && can_replace(targets, terms))
    return replace(targets, terms, std::move(writes));

  const auto set_aside = [&](const Expr& value) {
    writes.push_back({fresh(*tape_.backend, value.dtype(), value.shape()), value});
  };
  const size_t first = writes.size();
  for (const Write& term : terms) set_aside(term.value);
  for (const Transposed::Sparse& sparse : spills) set_aside(sparse.spill.values);
  emit(writes);
  for (const ViewRef& target : targets) {
    if (const std::optional<Write> zeros = clear(*target)) emit_one(*zeros);
  }
  size_t next = first;
  for (const Write& term : terms) emit_one(sum_with({term.target, read(writes[next++].target)}));
  for (Transposed::Sparse& sparse : spills) {
    sparse.spill.values = read(writes[next++].target);
    add_spill(sparse);
  }
}

}  // namespace strida::detail::transforms
