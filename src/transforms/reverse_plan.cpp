// Planning a backward pass: each assignment's transpose, and what must be saved for it.
#include <algorithm>

#include "core/text.hpp"
#include "graph/walk.hpp"
#include "ops/derivatives/tangents.hpp"
#include "transforms/activity.hpp"
#include "transforms/cover.hpp"
#include "transforms/reverse.hpp"

namespace strida::detail::transforms {

class Reversal::Planner {
 public:
  explicit Planner(Reversal& plan) : plan_(plan), tape_(plan.tape_) {
    list_writes(plan.entries_);
    position_ = 0;
    plan_all(plan.entries_);
  }

 private:
  struct Written {
    size_t position;
    const View* view;
  };

  /// The entries are numbered in the order of the text, and a region counts as one.
  void list_writes(const Entries& entries) {
    for (const Entry& entry : entries) {
      ++position_;
      if (entry.is_loop()) {
        list_writes(entry.body);
        continue;
      }
      for_each_view(entry, [&](const View& view, bool is_written) {
        if (is_written) writes_[tape_.buffer_of(view)].push_back({position_, &view});
      });
    }
  }

  void plan_all(const Entries& entries) {
    for (const Entry& entry : entries) {
      ++position_;
      const bool is_active = writes_to(tape_, entry, plan_.active_);
      if (is_active && entry.functor) refuse_derivative(entry.functor->name);
      if (is_active && entry.type == Entry::Type::While) {
        fail<TraceError>(
            tape_.operation,
            "reverse mode needs to know how often a loop runs: use fori_loop with plain "
            "bounds, or scan; or use jvp; or give the loop a custom_vjp");
      }
      Step* step = is_active ? &plan_.steps_[&entry] : nullptr;
      if (entry.is_loop()) {
        plan_loop(entry);
      } else if (is_active) {
        entry.type == Entry::Type::Assign ? plan_assignment(entry, *step)
                                          : plan_region(entry, *step);
      }
    }
  }

  void plan_loop(const Entry& loop) {
    const int64_t outer = iterations_;
    if (outer == 0) loop_start_ = position_;
    iterations_ = static_cast<int64_t>(std::min<Int128>(
        Int128{std::max<int64_t>(outer, 1)} * std::max<int64_t>(loop.count, 1), INT64_MAX));
    auto outer_saves = std::exchange(recent_saves_, {});
    plan_all(loop.body);
    recent_saves_ = std::move(outer_saves);
    iterations_ = outer;
  }

  void plan_assignment(const Entry& entry, Step& step) {
    Linearizer linearizer([&](const Node& leaf) {
      return tape_.is_in(plan_.active_, *leaf.view) ? Tangent(read(tape_.mirror(*leaf.view)))
                                                    : std::nullopt;
    });
    BufferSet kept;
    for (const auto& [target, value] : entry.writes) {
      if (!entry.is_kept) break;
      linearizer.stand_in(value.node(), promote("grad", read(target), value.dtype()));
      kept.insert(tape_.buffer_of(*target));
    }
    std::vector<std::pair<Expr, Expr>> seeds;
    for (const auto& [target, value] : entry.writes) {
      if (!tape_.is_in(plan_.active_, *target)) continue;
      step.targets.push_back(target);
      if (const Tangent tangent = linearizer.tangent_of(value)) {
        const Expr cotangent = summed_to(read(tape_.mirror(*target)), value.shape());
        seeds.emplace_back(*tangent, promote("grad", cotangent, value.dtype()));
      }
    }
    Transposed back = transpose(seeds, [&](const View& view) { return tape_.is_mirror(view); });
    step.terms = joined(back.dense);
    step.spills = std::move(back.sparse);
    plan_reads(step, kept);
  }

  /// The terms of a stencil become one sum of shifted values.
  std::vector<Write> joined(const std::vector<Transposed::Dense>& terms) const {
    Views leaves;
    for (const Transposed::Dense& term : terms) leaves.push_back(term.leaf);
    std::vector<Write> sums;
    for (const auto& [box, members] : covers_of(tape_, leaves)) {
      Tangent total;
      for (const auto& [position, map] : members) {
        const Expr& cotangent = terms[position].cotangent;
        add_to(total, map ? transposed_affine(*map, box->shape(), cotangent) : cotangent);
      }
      if (total) sums.push_back({box, *total});
    }
    return sums;
  }

  /// It reads the `kept` buffers as the entry leaves them, and the others as it finds them.
  void plan_reads(Step& step, const BufferSet& kept) {
    std::vector<const Node*> roots;
    roots.reserve(step.terms.size() + 2 * step.spills.size());
    for (const Write& term : step.terms) roots.push_back(&term.value.node());
    for (const auto& [leaf, spill] : step.spills)
      roots.insert(roots.end(), {&spill.indices.node(), &spill.values.node()});
    std::vector<const Node*> leaves;
    Views views;
    for (const Node* node : post_order(roots)) {
      if (!node->view || tape_.is_mirror(*node->view) ||
          !needs_saving(*node->view, tape_.is_in(kept, *node->view)))
        continue;
      leaves.push_back(node);
      views.push_back(node->view);
    }
    for (const auto& [box, members] : covers_of(tape_, views)) {
      const size_t save = save_of(box, tape_.is_in(kept, *box), step);
      for (const auto& [position, map] : members)
        step.restored.emplace(leaves[position], Restored{save, map});
    }
  }

  void plan_region(const Entry& region, Step& step) {
    const Entries& again = region.rule ? region.rule->backward : region.body;
    BufferSet inner = written_by(tape_, again);
    if (region.rule) {
      check_no_captures(region);
      for (const ViewRef& cotangent : region.rule->cotangents)
        inner.insert(tape_.buffer_of(*cotangent));
    } else {
      step.inner = std::make_shared<const Reversal>(tape_, region.body, plan_.active_);
    }
    const bool is_after = region.rule != nullptr;
    for (const Entry& entry : again) {
      for_each_view(entry, [&](const View& view, bool /*is_written*/) {
        if (tape_.is_in(inner, view) || !needs_saving(view, is_after)) return;
        inner.insert(tape_.buffer_of(view));
        step.snapshots.push_back(
            save_of(tape_.buffers.at(tape_.buffer_of(view)).whole, is_after, step));
      });
    }
  }

  void check_no_captures(const Entry& custom) const {
    BufferSet sources = sources_of(tape_, custom.body);
    for (const int buffer : written_by(tape_, custom.body)) sources.erase(buffer);
    for (const ViewRef& argument : custom.reads) sources.erase(tape_.buffer_of(*argument));
    if (std::ranges::none_of(sources, [&](int buffer) { return plan_.active_.contains(buffer); }))
      return;
    fail<TraceError>(
        "custom_vjp",
        "the function captures a tensor that has a derivative, which its rule does not "
        "give: pass it as an argument");
  }

  /// Whether the forward pass changes a view later. If not, the backward pass reads it in place.
  bool needs_saving(const View& view, bool is_after) {
    constexpr int most_compared = 16;
    const int buffer = tape_.buffer_of(view);
    if (buffer == absent) return false;
    const size_t first = iterations_ > 0 ? loop_start_ : position_ + (is_after ? 1 : 0);
    const std::vector<Written>& writes = writes_[buffer];
    int compared = 0;
    for (auto write = writes.rbegin(); write != writes.rend() && write->position >= first;
         ++write) {
      if (++compared > most_compared || may_overlap(write->view->footprint(), view.footprint()))
        return true;
    }
    // A counter, which nothing writes, has no memory.
    if (tape_.buffers.at(buffer).writers > 0) plan_.buffers_read_.insert(buffer);
    return false;
  }

  /// Entries between which nothing writes a buffer share its copy.
  size_t save_of(const ViewRef& box, bool is_after, Step& step) {
    const int buffer = tape_.buffer_of(*box);
    const std::vector<Written>& writes = writes_[buffer];
    const auto version =
        std::ranges::lower_bound(writes, position_ + (is_after ? 1 : 0), {}, &Written::position) -
        writes.begin();
    std::vector<size_t>& known = recent_saves_[{buffer, version}];
    for (const size_t save : known) {
      if (are_the_same(*plan_.saves_[save].box, *box)) return save;
    }
    known.push_back(plan_.saves_.size());
    (is_after ? step.saves_after : step.saves_before).push_back(known.back());
    plan_.saves_.push_back({box, iterations_});
    return known.back();
  }

  Reversal& plan_;
  const Tape& tape_;
  std::map<int, std::vector<Written>> writes_;
  size_t position_ = 0;
  size_t loop_start_ = 0;  ///< Of the outermost that is open.
  int64_t iterations_ = 0;
  /// Those of the innermost open loop, by buffer and by how many writes to it come before.
  std::map<std::pair<int, int64_t>, std::vector<size_t>> recent_saves_;
};

Reversal::Reversal(const Tape& tape, const Entries& entries, const BufferSet& active)
    : tape_(tape), entries_(entries), active_(active) {
  const Planner planner(*this);
}

}  // namespace strida::detail::transforms
