#include "recording.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include <strida/creation.hpp>

#include "graph/node.hpp"

namespace strida::python {
namespace {

using detail::Node;
using Batch = std::vector<std::shared_ptr<Recorded>>;

/// A graph keeps its operands alive and is walked before each write, so a long loop is cut up.
constexpr int most_calls_in_a_graph = 1024;

struct ThreadState {
  int depth = 0;
  int calls = 0;
  std::vector<std::weak_ptr<const Tensor>> lent;
};
thread_local ThreadState own;

/// Of every thread, since one may write what another's values read. It outlives them all.
std::list<Recorded*>& waiting() {
  static auto* const list = new std::list<Recorded*>;
  return *list;
}

/// Finds the graphs that read a tensor's storage: any part of it, since the core's log of writes is
/// exact only for the last few. It also goes by addresses, to see through two imports of one
/// buffer.
class Readers {
 public:
  explicit Readers(const Tensor& tensor) : view_(tensor.view()) {}

  bool include(const Node& root) {
    std::vector<const Node*> stack = {&root};
    while (!stack.empty()) {
      const Node& node = *stack.back();
      const size_t height = stack.size();
      bool reads = node.view && overlaps(*node.view);
      for (const Node* input : node.inputs) {
        const auto found = known_.find(input);
        if (found == known_.end()) stack.push_back(input);
        reads = reads || (found != known_.end() && found->second);
      }
      if (stack.size() > height) continue;
      known_[&node] = reads;
      stack.pop_back();
    }
    return known_[&root];
  }

 private:
  bool overlaps(const detail::View& other) const {
    if (view_.storage.get() == other.storage.get()) return true;
    if (!intersect(view_.bytes, other.bytes)) return false;
    return may_overlap(view_.footprint(), other.footprint());
  }

  const detail::View& view_;
  std::unordered_map<const Node*, bool> known_;
};

struct Outcome {
  Tensor result;
  std::exception_ptr failure;
};

void compute_together(const Batch& batch, std::vector<Outcome>& outcomes) {
  std::unordered_map<const detail::Backend*, std::vector<Assignment>> by_device;
  for (size_t i = 0; i < batch.size(); ++i) {
    const Expr& value = batch[i]->value;
    outcomes[i].result = empty_like(value);
    by_device[&value.device().backend()].emplace_back(outcomes[i].result, value);
  }
  // NOLINTNEXTLINE(bugprone-nondeterministic-pointer-iteration-order): any order will do.
  for (const auto& [backend, assignments] : by_device) assign(assignments);
}

std::vector<Outcome> compute(const Batch& batch) {
  std::vector<Outcome> outcomes(batch.size());
  try {
    compute_together(batch, outcomes);
  } catch (const std::exception&) {
    // One value's bad index must not lose the others.
    outcomes.assign(batch.size(), {});
    for (size_t i = 0; i < batch.size(); ++i) {
      try {
        outcomes[i].result = eval(batch[i]->value);
      } catch (const std::exception&) {
        outcomes[i].failure = std::current_exception();
      }
    }
  }
  return outcomes;
}

void run(const Batch& batch) {
  // Dropping a graph may run Python code, so that waits until all is in order again.
  std::vector<Expr> spent;
  const auto running = std::make_shared<std::mutex>();
  const std::lock_guard lock(*running);
  for (const auto& recorded : batch) recorded->running = running;
  const std::vector<Outcome> outcomes = without_gil([&] { return compute(batch); });
  for (size_t i = 0; i < batch.size(); ++i) {
    Recorded& recorded = *batch[i];
    recorded.result = outcomes[i].result;
    recorded.failure = outcomes[i].failure;
    recorded.state = recorded.failure ? Recorded::State::Failed : Recorded::State::Computed;
    recorded.running = nullptr;
    waiting().erase(recorded.place);
    spent.push_back(std::move(recorded.value));
    recorded.views.clear();
  }
  const auto failed = std::ranges::find_if(outcomes, [](const Outcome& o) { return !!o.failure; });
  if (failed != outcomes.end()) std::rethrow_exception(failed->failure);
}

/// Computes the values that a test picks. The test is made anew after waiting for another thread.
template <class MakeTest>
void settle_those(const MakeTest& make_test) {
  while (!waiting().empty()) {
    Batch batch;
    std::shared_ptr<std::mutex> busy;
    auto is_wanted = make_test();
    for (Recorded* recorded : waiting()) {
      if (!is_wanted(*recorded)) continue;
      batch.push_back(recorded->shared_from_this());
      if (recorded->running) busy = recorded->running;
    }
    if (batch.empty()) return;
    if (!busy) return run(batch);
    without_gil([&] { const std::lock_guard wait(*busy); });
  }
}

}  // namespace

Recorded::Recorded(Expr expr)
    : value(std::move(expr)), place(waiting().insert(waiting().end(), this)) {}

Recorded::~Recorded() {
  if (state == State::Waiting) waiting().erase(place);
}

bool is_recording() { return own.depth > 0; }

void enter_fused() { ++own.depth; }

void leave_fused(bool has_raised) {
  if (--own.depth > 0) return;
  own.lent.clear();
  try {
    settle();
  } catch (const Error&) {
    // The function's own exception goes first. A value that failed raises when it is used.
    if (!has_raised) throw;
  }
}

void note_recorded(const Recorded& recorded) {
  std::erase_if(own.lent, [](const auto& tensor) { return tensor.expired(); });
  const bool may_change = std::ranges::any_of(own.lent, [&](const auto& weak) {
    const auto tensor = weak.lock();
    return tensor && Readers(*tensor).include(recorded.value.node());
  });
  if (may_change || ++own.calls >= most_calls_in_a_graph) settle();
}

void note_written() {
  for (Recorded* recorded : waiting()) {
    if (recorded->thread == std::this_thread::get_id()) recorded->is_stale = true;
  }
}

void note_lent(const std::shared_ptr<const Tensor>& tensor) {
  if (is_recording()) own.lent.push_back(tensor);
}

void settle(std::thread::id thread) {
  if (thread == std::this_thread::get_id()) own.calls = 0;
  settle_those([&] { return [&](const Recorded& recorded) { return recorded.thread == thread; }; });
}

void settle_readers(const Tensor& tensor) {
  settle_those([&] {
    return [readers = Readers(tensor)](const Recorded& recorded) mutable {
      return readers.include(recorded.value.node());
    };
  });
}

}  // namespace strida::python
