#include "transforms/pullback.hpp"

#include "transforms/activity.hpp"
#include "transforms/cuts.hpp"

namespace strida::detail::transforms {

Linearized::Linearized(Tape tape, size_t seeded)
    : tape_(std::move(tape)),
      active_(prepare(tape_, seeded)),
      reversal_(tape_, tape_.entries, active_) {}

BufferSet Linearized::prepare(Tape& tape, size_t seeded) {
  const Views results(tape.results.begin(),
                      tape.results.begin() + static_cast<std::ptrdiff_t>(seeded));
  cut_at_costly_values(tape, differentiated(tape, results));
  return differentiated(tape, results);
}

Tensors Linearized::forward(const Tensors& tensors, bool may_alias) const {
  Frame frame(tape_);
  frame.pass(tensors, may_alias);
  const Tensors saved = reversal_.forward(frame);
  Tensors all = frame.tensors(tape_.results);
  for (const int buffer : reversal_.buffers_read()) all.emplace_back(frame.home(buffer));
  all.insert(all.end(), saved.begin(), saved.end());
  return all;
}

void Linearized::keep(Tensors& all) {
  kept_.assign(all.begin() + std::ssize(tape_.results), all.end());
  all.resize(tape_.results.size());
}

Tensors Linearized::backward(const Values& cotangents) const {
  Frame frame(tape_);
  auto kept = kept_.begin();
  for (const int buffer : reversal_.buffers_read()) frame.set_home(buffer, view_of(*kept++));
  Adjoints adjoints(tape_);
  std::vector<Write> seeds;
  for (size_t i = 0; i < cotangents.size(); ++i) {
    if (tape_.is_in(active_, *tape_.results[i])) seeds.push_back({tape_.results[i], cotangents[i]});
  }
  adjoints.pass_back({}, std::move(seeds), {});
  reversal_.backward(frame, {kept, kept_.end()}, adjoints);
  Tensors gradients;
  for (const ViewRef& argument : tape_.arguments)
    gradients.emplace_back(adjoints.stored(*argument));
  return gradients;
}

}  // namespace strida::detail::transforms
