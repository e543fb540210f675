// Doing what a tape says, in the open trace.
#pragma once

#include <strida/elementwise.hpp>

#include "graph/rewrite.hpp"
#include "transforms/tape.hpp"

namespace strida::detail::transforms {

/// The memory that a tape's buffers have in one playing of it. It is made at first use.
class Frame {
 public:
  explicit Frame(const Tape& tape) : tape_(&tape) {}
  /// The batched buffers are there `count` times, and their views have one more axis, at the start.
  Frame(const Tape& tape, const BufferSet& batched, int64_t count)
      : tape_(&tape), batched_(&batched), count_(count) {}

  /// The counterpart of one of the tape's views.
  ViewRef view(const View& taped);
  /// A view whose first element is the buffer's first byte.
  const ViewRef& home(int buffer);
  void set_home(int buffer, ViewRef home) { homes_[buffer] = std::move(home); }
  void forget(int buffer) { homes_.erase(buffer); }

  /// Gives the tape's arguments their values. With `may_alias` it may use those tensors' memory.
  void pass(const std::vector<Tensor>& arguments, bool may_alias);
  std::vector<Tensor> tensors(const Views& taped);

  /// Gives a loop's counter its value in an iteration, which is counted from 0.
  void count(const Entry& loop, const Expr& iteration);
  bool is_counter(int buffer) const { return counters_.contains(buffer); }

  /// What one of the tape's leaves reads now.
  Expr value_of(const Node& leaf);

 private:
  bool is_batched(int buffer) const { return batched_ != nullptr && batched_->contains(buffer); }
  int64_t pitch(int buffer) const;

  const Tape* tape_;
  const BufferSet* batched_ = nullptr;
  int64_t count_ = 1;
  std::map<int, ViewRef> homes_;
  std::map<int, Expr> counters_;
};

/// Copies a tape's graphs, with a value for each of their leaves.
class Resolver {
 public:
  explicit Resolver(std::function<Expr(const Node& leaf)> value_of);
  Resolver(const Resolver&) = delete;
  Resolver& operator=(const Resolver&) = delete;
  Expr operator()(const Expr& taped) { return rewriter_.rewrite(taped.node()); }

 private:
  Rewriter rewriter_;
};

/// The buffers that a loop touches and that were made before it.
BufferSet outliving(const Tape& tape, const Entry& loop);

/// Traces `body(i)` for each `i` below a count.
void repeat(int64_t count, const std::function<void(const Expr&)>& body);

/// Plays entries as they are. Each transform changes some of that.
class Player {
 public:
  Player(const Tape& tape, Frame& frame) : tape_(tape), frame_(frame) {}
  Player(const Player&) = delete;
  Player& operator=(const Player&) = delete;
  virtual ~Player() = default;

  void play_all(const Entries& entries);

 protected:
  virtual void play(const Entry& entry);
  /// Makes the memory that must outlast a loop.
  virtual void enter(const Entry& loop);
  /// The flag on which a `While` goes on.
  virtual ViewRef flag_of(const Entry& test) { return frame_.view(*test.reads[0]); }
  /// A rule's gradient for an argument, once its backward pass has been played.
  virtual ViewRef gradient_of(const View& /*argument*/, const View& gradient) {
    return frame_.view(gradient);
  }

  const Tape& tape_;
  Frame& frame_;
  /// Which iteration this is, of all the counted loops that are open, in row-major order.
  std::optional<Expr> iteration_;

 private:
  void play_functor(const Entry& entry);
  void play_repeat(const Entry& loop);
  void play_while(const Entry& loop);
  void play_region(const Entry& region);
  Views views(const Views& taped);
};

/// The same number within one more loop.
inline Expr within(const std::optional<Expr>& outer, const Entry& loop, const Expr& iteration) {
  return outer ? *outer * loop.count + iteration : iteration;
}

}  // namespace strida::detail::transforms
