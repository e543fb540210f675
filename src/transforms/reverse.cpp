// Running a `Reversal`.
#include "transforms/reverse.hpp"

#include <algorithm>

#include <strida/indexing.hpp>

#include "ops/parts.hpp"
#include "transforms/activity.hpp"

namespace strida::detail::transforms {

class Reversal::Forward final : public Player {
 public:
  Forward(const Reversal& plan, Frame& frame, const Tensors& saved)
      : Player(plan.tape_, frame), plan_(plan), saved_(saved) {}

 private:
  void play(const Entry& entry) override {
    const auto found = plan_.steps_.find(&entry);
    if (found == plan_.steps_.end()) return Player::play(entry);
    save(found->second.saves_before);
    // A second derivative needs those of what the rule keeps, so it looks inside.
    entry.rule ? play_all(entry.body) : Player::play(entry);
    save(found->second.saves_after);
  }

  void save(const std::vector<size_t>& saves) {
    for (const size_t i : saves) {
      const Expr value = read(frame_.view(*plan_.saves_[i].box));
      iteration_ ? put(saved_[i], *iteration_, value, 0) : void(saved_[i].assign(value));
    }
  }

  const Reversal& plan_;
  const Tensors& saved_;
};

class Reversal::Backward {
 public:
  Backward(const Reversal& plan, Frame& frame, const Tensors& saved, Adjoints& adjoints)
      : plan_(plan), tape_(plan.tape_), frame_(frame), saved_(saved), adjoints_(adjoints) {}

  void undo_all(const Entries& entries) {
    for (size_t i = entries.size(); i-- > 0;) {
      const Entry& entry = entries[i];
      const auto found = plan_.steps_.find(&entry);
      if (found == plan_.steps_.end()) continue;
      switch (entry.type) {
        case Entry::Type::Repeat: undo_loop(entry); break;
        case Entry::Type::Checkpoint: undo_checkpoint(entry, found->second); break;
        case Entry::Type::Custom: undo_custom(entry, found->second); break;
        default: undo_assignment(found->second);
      }
    }
  }

 private:
  Expr saved_value(size_t save) const {
    return iteration_ ? take(saved_[save], *iteration_, 0) : Expr(saved_[save]);
  }

  void undo_assignment(const Step& step) {
    if (std::ranges::all_of(step.targets,
                            [&](const ViewRef& target) { return adjoints_.is_zero(*target); }))
      return;
    std::map<size_t, Expr> boxes;
    Resolver resolve([&](const Node& leaf) {
      if (tape_.is_mirror(*leaf.view)) return adjoints_.value_of(*leaf.view);
      const auto found = step.restored.find(&leaf);
      if (found == step.restored.end()) return frame_.value_of(leaf);
      const auto& [save, map] = found->second;
      const Expr& box = boxes.try_emplace(save, saved_value(save)).first->second;
      return map ? mapped(box, *map) : box;
    });
    std::vector<Write> terms = step.terms;
    for (Write& term : terms) term.value = resolve(term.value);
    std::vector<Transposed::Sparse> spills = step.spills;
    for (auto& [leaf, spill] : spills) {
      spill.indices = resolve(spill.indices);
      spill.values = resolve(spill.values);
    }
    adjoints_.pass_back(step.targets, std::move(terms), std::move(spills));
  }

  void undo_loop(const Entry& loop) {
    const auto store_lasting = [&] {
      for (const int buffer : outliving(tape_, loop)) {
        if (plan_.active_.contains(buffer)) adjoints_.store(buffer);
      }
    };
    const std::optional<Expr> outer = iteration_;
    store_lasting();
    repeat(loop.count, [&](const Expr& from_last) {
      const Expr i = (loop.count - 1) - from_last;
      frame_.count(loop, i);
      iteration_ = within(outer, loop, i);
      undo_all(loop.body);
      store_lasting();
    });
    iteration_ = outer;
  }

  /// The memory for entries that run again: new for what they write, and as it was for the rest.
  Frame frame_for(const Entries& entries, const Step& step) const {
    Frame frame = frame_;
    for (const int buffer : written_by(tape_, entries)) frame.forget(buffer);
    std::vector<Write> copies;
    for (const size_t save : step.snapshots) {
      const View& whole = *plan_.saves_[save].box;
      frame.forget(tape_.buffer_of(whole));
      copies.push_back({frame.view(whole), saved_value(save)});
    }
    emit(copies);
    return frame;
  }

  void undo_checkpoint(const Entry& region, const Step& step) {
    Frame frame = frame_for(region.body, step);
    step.inner->backward(frame, step.inner->forward(frame), adjoints_);
  }

  void undo_custom(const Entry& region, const Step& step) {
    const Rule& rule = *region.rule;
    Frame frame = frame_for(rule.backward, step);
    Views targets;
    for (size_t i = 0; i < rule.results.size(); ++i) {
      const ViewRef& result = rule.results[i];
      frame.forget(tape_.buffer_of(*rule.cotangents[i]));
      Tensor(frame.view(*rule.cotangents[i])).assign(adjoints_.value_of(*result));
      if (tape_.is_in(plan_.active_, *result)) targets.push_back(result);
    }
    Player(tape_, frame).play_all(rule.backward);
    std::vector<Write> terms;
    for (size_t i = 0; i < region.reads.size(); ++i) {
      if (tape_.is_in(plan_.active_, *region.reads[i]))
        terms.push_back({region.reads[i], read(frame.view(*rule.gradients[i]))});
    }
    adjoints_.pass_back(targets, std::move(terms), {});
  }

  const Reversal& plan_;
  const Tape& tape_;
  Frame& frame_;
  const Tensors& saved_;
  Adjoints& adjoints_;
  std::optional<Expr> iteration_;  ///< As a `Player`'s.
};

Tensors Reversal::forward(Frame& frame) const {
  Tensors saved;
  for (const auto& [box, iterations] : saves_) {
    saved.emplace_back(
        fresh(*tape_.backend, box->dtype,
              iterations > 0 ? spliced(box->shape(), 0, {iterations}, 0) : box->shape()));
  }
  Forward(*this, frame, saved).play_all(entries_);
  return saved;
}

void Reversal::backward(Frame& frame, const Tensors& saved, Adjoints& adjoints) const {
  Backward(*this, frame, saved, adjoints).undo_all(entries_);
}

}  // namespace strida::detail::transforms
