// Batching: a buffer that depends on the mapped arguments is there once for each slice of them.
#include <strida/reduction.hpp>

#include "core/text.hpp"
#include "graph/batch.hpp"
#include "ops/parts.hpp"
#include "transforms/activity.hpp"
#include "transforms/modes.hpp"
#include "transforms/player.hpp"

namespace strida::detail::transforms {
namespace {

class BatchPlayer final : public Player {
 public:
  BatchPlayer(const Tape& tape, Frame& frame, const BufferSet& batched, int64_t count)
      : Player(tape, frame), batched_(batched), count_(count) {}

 private:
  /// A `While` goes on until all have finished, and meanwhile those that have keep their values.
  struct Running {
    ViewRef flags;
    int depth;
  };

  void play(const Entry& entry) override {
    if (entry.type == Entry::Type::Assign) return play_assignment(entry);
    if (entry.functor && writes_to(tape_, entry, batched_)) refuse(entry.functor->name);
    const std::optional<Running> outer = running_;
    const int outer_depth = std::exchange(depth_, entry.is_loop() ? entry.depth : depth_);
    Player::play(entry);
    running_ = outer;
    depth_ = outer_depth;
  }

  void play_assignment(const Entry& entry) {
    Batcher batcher(count_, [&](const Node& leaf) {
      return Batcher::Value{frame_.value_of(leaf), tape_.is_in(batched_, *leaf.view)};
    });
    std::vector<Write> writes;
    for (const auto& [taped, value] : entry.writes) {
      const std::optional<Batcher::Value> all = batcher.batch(value);
      if (!all) refuse(batcher.obstacle());
      const size_t rank = taped->shape().size();
      Write write = {frame_.view(*taped), all->is_batched ? batcher.spread(*all, rank) : all->expr};
      if (running_ && tape_.buffers.at(tape_.buffer_of(*taped)).depth < running_->depth) {
        write.value = where(batcher.spread({read(running_->flags), true}, rank),
                            cast("vmap", write.value, taped->dtype), read(write.target));
      }
      writes.push_back(std::move(write));
    }
    emit(writes);
  }

  ViewRef flag_of(const Entry& test) override {
    if (!tape_.is_in(batched_, *test.reads[0])) return Player::flag_of(test);
    const Expr own = read(frame_.view(*test.reads[0]));
    const Tensor flags = eval(running_ ? own & read(running_->flags) : own);
    running_ = {view_of(flags), depth_};
    return view_of(eval(any(flags)));
  }

  ViewRef gradient_of(const View& argument, const View& gradient) override {
    const ViewRef all = frame_.view(gradient);
    const bool is_shared = tape_.is_in(batched_, gradient) && !tape_.is_in(batched_, argument);
    return is_shared ? view_of(eval(sum(read(all), {0}))) : all;
  }

  [[noreturn]] void refuse(const char* operation) const {
    fail<TraceError>(tape_.operation, "'", operation,
                     "' cannot take one more axis here: loop over the slices with scan");
  }

  const BufferSet& batched_;
  int64_t count_;
  int depth_ = 0;
  std::optional<Running> running_;
};

}  // namespace

Tensors play_batched(const Tape& tape, const Tensors& arguments) {
  const int64_t count = arguments[0].shape()[0];
  const auto stacked = [&](const View& result) {
    return Tensor(fresh(*tape.backend, result.dtype, spliced(result.shape(), 0, {count}, 0)));
  };
  BufferSet first;
  for (const Views* views : {&tape.arguments, &tape.results}) {
    for (const ViewRef& view : *views) first.insert(tape.buffer_of(*view));
  }
  const BufferSet batched = depending_on(tape, first);
  Frame frame(tape, batched, count);
  if (count > 0) {
    frame.pass(arguments, true);
    BatchPlayer(tape, frame, batched, count).play_all(tape.entries);
  }
  Tensors all;
  for (const ViewRef& result : tape.results)
    all.push_back(count * result->layout.size() == 0 ? stacked(*result)
                                                     : Tensor(frame.view(*result)));
  return all;
}

}  // namespace strida::detail::transforms
