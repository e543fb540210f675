// Forward mode: a tangent has a buffer like its value's, and is written by the same assignment.
#include "core/text.hpp"
#include "ops/derivatives/tangents.hpp"
#include "transforms/activity.hpp"
#include "transforms/modes.hpp"
#include "transforms/player.hpp"

namespace strida::detail::transforms {
namespace {

class TangentPlayer final : public Player {
 public:
  TangentPlayer(const Tape& tape, Frame& frame, Frame& tangents, const BufferSet& active)
      : Player(tape, frame), tangents_(tangents), active_(active) {}

 private:
  void play(const Entry& entry) override {
    if (!writes_to(tape_, entry, active_)) return Player::play(entry);
    if (entry.functor) refuse_derivative(entry.functor->name);
    if (entry.rule)
      fail<TraceError>(tape_.operation, "a custom_vjp has no forward mode: use grad or vjp");
    if (entry.type != Entry::Type::Assign) return Player::play(entry);

    Linearizer linearizer([&](const Node& leaf) {
      return tape_.is_in(active_, *leaf.view) ? Tangent(read(tape_.mirror(*leaf.view)))
                                              : std::nullopt;
    });
    Resolver resolve([&](const Node& leaf) {
      return (tape_.is_mirror(*leaf.view) ? tangents_ : frame_).value_of(leaf);
    });
    std::vector<Write> writes;
    for (const auto& [target, value] : entry.writes) {
      writes.push_back({frame_.view(*target), resolve(value)});
      if (!tape_.is_in(active_, *target)) continue;
      const Tangent tangent = linearizer.tangent_of(value);
      writes.push_back(
          {tangents_.view(*target), tangent ? resolve(*tangent) : cast("jvp", 0, target->dtype)});
    }
    emit(writes);
  }

  void enter(const Entry& loop) override {
    Player::enter(loop);
    for (const int buffer : outliving(tape_, loop)) {
      if (active_.contains(buffer)) tangents_.home(buffer);
    }
  }

  Frame& tangents_;
  const BufferSet& active_;
};

}  // namespace

Tensors play_with_tangents(const Tape& tape, const Tensors& arguments, const Tensors& tangents) {
  const BufferSet active = differentiated(tape, tape.results);
  Frame frame(tape);
  Frame mirrors(tape);
  frame.pass(arguments, true);
  mirrors.pass(tangents, true);
  TangentPlayer(tape, frame, mirrors, active).play_all(tape.entries);
  Tensors all = frame.tensors(tape.results);
  for (const ViewRef& result : tape.results) {
    const Tensor& tangent = all.emplace_back(mirrors.view(*result));
    if (!tape.is_in(active, *result)) tangent.assign(cast("jvp", 0, result->dtype));
  }
  return all;
}

}  // namespace strida::detail::transforms
