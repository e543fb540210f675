#include "exec/evaluate.hpp"

#include "core/per_thread.hpp"
#include "exec/plan_cache.hpp"
#include "runtime/counters.hpp"
#include "runtime/tracing.hpp"

namespace strida::detail {
namespace {

/// Each thread has its own, which spares a small call the cost of a lock.
class Evaluator {
 public:
  void evaluate(Backend& backend, std::span<const Output> outputs) {
    // A deleter or a signal's handler may call Strida in the middle of a call.
    if (is_busy_) return evaluate_apart(backend, outputs);
    const Busy busy(is_busy_);
    key_.record(backend, outputs);
    if (key_.is_traced()) refuse_escaped("evaluate");
    Executable* known = plans_.find(key_.words());
    (known != nullptr ? *known : plan(backend, outputs)).run(key_.bindings());
    key_.shrink();
  }

 private:
  struct Busy {
    explicit Busy(bool& is_busy) : flag(is_busy) { flag = true; }
    Busy(const Busy&) = delete;
    Busy& operator=(const Busy&) = delete;
    ~Busy() { flag = false; }
    bool& flag;
  };

  [[gnu::noinline]] static void evaluate_apart(Backend& backend, std::span<const Output> outputs) {
    Evaluator().evaluate(backend, outputs);
  }

  [[gnu::noinline]] Executable& plan(Backend& backend, std::span<const Output> outputs) {
    count(counters.plans_made);
    return plans_.add(key_.words(), Executable(make_plan(key_, outputs, backend.info()), backend));
  }

  GraphKey key_;
  PlanCache plans_;
  bool is_busy_ = false;
};

}  // namespace

void evaluate(Backend& backend, std::span<const Output> outputs) {
  if (active_trace != nullptr) return active_trace->assign(backend, outputs);
  per_thread<Evaluator>().evaluate(backend, outputs);
}

}  // namespace strida::detail
