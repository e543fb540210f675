#include "api/functors/traced.hpp"

#include <memory>

#include "core/text.hpp"
#include "runtime/thread_pool.hpp"

namespace strida::detail {
namespace {

class FunctorThunk final : public Thunk {
 public:
  FunctorThunk(const Functor& functor, std::shared_ptr<void> original, FunctorRun work)
      : functor_(functor), original_(std::move(original)), run_(std::move(work)) {}

  void run(Queue& queue, std::byte* const* buffers, const uint64_t* /*arguments*/) override {
    const std::unique_ptr<void, void (*)(void*)> object(functor_.copy(original_.get()),
                                                        functor_.destroy);
    functor_.object = object.get();
    const UseThreads limit(functor_.operation, functor_.threads);
    run_(functor_, queue, buffers);
  }

  size_t bytes() const override { return sizeof(*this); }

 private:
  Functor functor_;
  std::shared_ptr<void> original_;
  FunctorRun run_;
};

}  // namespace

void trace_functor(const Functor& functor, Backend& backend, std::span<const Tensor> inputs,
                   const Tensor* target, std::function<FunctorRun()> make_run) {
  if (functor.copy == nullptr) {
    fail<TraceError>(functor.operation,
                     "a replay needs a copy of the functor, and this one cannot be copied or may "
                     "hold a reference: "
                     "capture by value, or call it between compiled functions");
  }
  Pattern pattern = {.inputs = {}, .targets = {}, .name = functor.operation};
  for (const Tensor& input : inputs)
    pattern.inputs.push_back(Ref<const View>::share(&input.view()));
  if (target != nullptr) pattern.targets.push_back(Ref<const View>::share(&target->view()));
  pattern.functor =
      [functor, original = std::shared_ptr<void>(functor.copy(functor.object), functor.destroy),
       make_run = std::move(make_run)] {
        return std::make_unique<FunctorThunk>(functor, original, make_run());
      };
  active_tracer()->add_opaque(backend, std::move(pattern));
}

}  // namespace strida::detail
