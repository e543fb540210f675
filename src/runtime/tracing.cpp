#include "runtime/tracing.hpp"

#include <atomic>

#include "core/text.hpp"
#include "runtime/memory/view.hpp"

namespace strida::detail {

[[gnu::tls_model("initial-exec")]] constinit thread_local Trace* active_trace = nullptr;

Trace::Trace() {
  static std::atomic<uint64_t> started{0};
  id_ = static_cast<std::uint32_t>(started++ % UINT32_MAX) + 1;
}

UseTrace::UseTrace(Trace* trace) : previous_(std::exchange(active_trace, trace)) {}

UseTrace::~UseTrace() { active_trace = previous_; }

std::uint32_t active_trace_id() { return active_trace != nullptr ? active_trace->id() : 0; }

void refuse_escaped(const char* operation) {
  fail<TraceError>(
      operation,
      "a value has escaped from the compiled function or the loop that was being traced, "
      "and has no elements here: return it from there, or assign it to a tensor that was "
      "made outside");
}

void refuse_host_access(const char* operation) {
  fail<TraceError>(
      operation,
      "the host cannot see elements while a function is traced: choose with where, loop "
      "with while_loop, or return the value. To branch on data, use plain calls or fuse");
}

void refuse_counting(const char* operation) {
  fail<TraceError>(
      operation,
      "its shape depends on data, which a traced function does not have: keep the whole "
      "shape with where, or use plain calls or fuse");
}

void refuse_second_device(const char* operation, const Backend& a, const Backend& b) {
  fail<TraceError>(operation, "a traced function works on one device, and this one uses ",
                   a.info().id, " and ", b.info().id,
                   ": move tensors before or after it, or use plain calls or fuse");
}

void check_untraced(const char* operation, const View& view) {
  if (active_trace != nullptr) refuse_host_access(operation);
  if (view.storage->trace != 0) refuse_escaped(operation);
}

void refuse_bound_value() {
  fail<TraceError>(
      "Scalar",
      "it is bound at each call, so a traced function cannot branch on it or take a shape "
      "from it: choose with where, or pass a plain number, which is traced for each value");
}

}  // namespace strida::detail
