// What the layers below `program` know of tracing: that a thread may be recording its work, and not
// doing it.
#pragma once

#include <cstdint>
#include <span>
#include <utility>

#include <strida/detail/ref.hpp>
#include <strida/device.hpp>
#include <strida/scalar.hpp>

namespace strida::detail {

struct Output;

/// Makes a number from two others on the host. It may throw the user's errors, in the name of the
/// operation. The dtype of its result must not depend on their values.
using ScalarRule = Scalar (*)(const char* operation, const Scalar& a, const Scalar& b);

class Trace {
 public:
  Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  virtual ~Trace() = default;

  /// Never 0. Its placeholders and its bound numbers carry it.
  std::uint32_t id() const { return id_; }

  /// A placeholder: storage that has an address and no memory.
  virtual Ref<const Storage> allocate(Backend& backend, Memory memory, std::int64_t bytes) = 0;
  virtual void assign(Backend& backend, std::span<const Output> outputs) = 0;
  /// A bound number, which the rule will make at each call.
  virtual Scalar derive(ScalarRule rule, const char* operation, const Scalar& a,
                        const Scalar& b) = 0;

 private:
  std::uint32_t id_;
};

/// The trace that this thread is recording, or null. The model is as in `per_thread`.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local Trace* active_trace;

/// Sets the thread's trace for a scope. With null, work is done at once even inside a trace.
class UseTrace {
 public:
  explicit UseTrace(Trace* trace);
  UseTrace(const UseTrace&) = delete;
  UseTrace& operator=(const UseTrace&) = delete;
  ~UseTrace();

 private:
  Trace* previous_;
};

template <class Work>
auto untraced(const Work& work) {
  const UseTrace now(nullptr);
  return work();
}

/// The id of the thread's trace, or 0.
std::uint32_t active_trace_id();

inline bool is_bound(const Scalar& number) { return number.bound().trace != 0; }

// These throw the `TraceError`s, each of which names its cure.
[[noreturn]] void refuse_escaped(const char* operation);
[[noreturn]] void refuse_host_access(const char* operation);
[[noreturn]] void refuse_counting(const char* operation);
[[noreturn]] void refuse_second_device(const char* operation, const Backend& a, const Backend& b);

/// Throws unless the elements can be handed over now: in no trace, and as no placeholder.
void check_untraced(const char* operation, const View& view);

/// For an operation that waits for its data to learn a shape.
inline void check_can_count(const char* operation) {
  if (active_trace != nullptr) refuse_counting(operation);
}

/// What the rule makes of two numbers: now, or if either is bound, at each call. Whatever depends
/// on a user's number goes through here, since a bound one has no value to branch on.
inline Scalar derive(ScalarRule rule, const char* operation, const Scalar& a, const Scalar& b = 0) {
  if (!is_bound(a) && !is_bound(b)) [[likely]]
    return rule(operation, a, b);
  if (active_trace == nullptr) refuse_escaped(operation);
  return active_trace->derive(rule, operation, a, b);
}

}  // namespace strida::detail
