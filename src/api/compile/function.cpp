// A compiled function: its traces, by their signatures.
#include "api/compile/function.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <memory>
#include <mutex>

#include "core/text.hpp"
#include "program/optimize.hpp"
#include "program/replay.hpp"
#include "program/tracer.hpp"

namespace strida::detail {
namespace {

constexpr size_t most_traces = 32;
constexpr int64_t traces_before_warning = 16;
constexpr size_t most_static_values = 256;

Program trace(const Flat& arguments, const Signature& signature, Body body) {
  Tracer tracer(arguments, signature);
  return tracer.finish(run_body(tracer.placeholders(), body));
}

}  // namespace

Flat run_body(const Flat& arguments, Body body) {
  Flat returned;
  body(arguments, returned);
  returned.evaluate();
  return returned;
}

struct Traced {
  Traced(const Flat& arguments, const Signature& wanted, Program program, bool keeps_trace)
      : signature(wanted), replay(optimize(program)), pins(program, arguments, wanted) {
    if (keeps_trace) trace = std::move(program);
  }

  Signature signature;
  Replay replay;
  Pins pins;
  Program trace;  ///< As it was before the passes, if later traces are to be compared with it.
};

class Function : public Counted {
 public:
  explicit Function(const CompileOptions& options) : options_(options) {}

  std::shared_ptr<Traced> trace_for(const Flat& arguments, Body body, Warn warn) {
    const Signature signature(arguments);
    std::shared_ptr<Traced> known = find(arguments, signature);
    if (known && !options_.check) return known;

    // One thread at a time runs the user's function, and others with its signature wait for its
    // trace.
    const std::lock_guard one_at_a_time(tracing_);
    if (!known) known = find(arguments, signature);
    if (!known)
      return add(std::make_shared<Traced>(arguments, signature, trace(arguments, signature, body),
                                          options_.check),
                 warn);
    if (!options_.check) return known;
    const std::string cause = difference(known->trace, trace(arguments, signature, body));
    if (!cause.empty())
      fail<TraceError>("compile",
                       "the function does not do what it did when it was first traced: ", cause);
    return known;
  }

  int64_t intern(const void* value, const StaticType& type) {
    const std::lock_guard lock(mutex_);
    for (const Static& known : statics_) {
      if (known.type == &type && type.equal(known.value.get(), value)) return known.number;
    }
    if (statics_.size() == most_static_values) statics_.pop_back();
    statics_.push_front({&type, {type.copy(value), type.destroy}, ++statics_seen_});
    return statics_seen_;
  }

 private:
  struct Static {
    const StaticType* type;
    std::unique_ptr<const void, void (*)(const void*)> value;
    int64_t number;
  };

  std::shared_ptr<Traced> find(const Flat& arguments, const Signature& signature) {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find_if(traces_, [&](const std::shared_ptr<Traced>& traced) {
      return traced->signature.words == signature.words && traced->pins.hold_for(arguments);
    });
    if (found == traces_.end()) return nullptr;
    std::rotate(traces_.begin(), found, found + 1);
    return traces_[0];
  }

  std::shared_ptr<Traced> add(std::shared_ptr<Traced> traced, Warn warn) {
    // Dropping a trace may run a user's deleters, so these outlive the lock.
    std::shared_ptr<Traced> previous;
    std::shared_ptr<Traced> oldest;
    {
      const std::lock_guard lock(mutex_);
      if (!traces_.empty()) previous = traces_[0];
      if (traces_.size() == most_traces) {
        oldest = std::move(traces_.back());
        traces_.pop_back();
      }
      traces_.insert(traces_.begin(), traced);
    }
    if (++trace_count_ == traces_before_warning)
      warn(traced->signature.first_difference(previous->signature));
    return traced;
  }

  CompileOptions options_;
  std::mutex tracing_;
  int64_t trace_count_ = 0;
  std::mutex mutex_;                             ///< For the rest.
  std::vector<std::shared_ptr<Traced>> traces_;  ///< The latest used first.
  std::deque<Static> statics_;
  int64_t statics_seen_ = 0;
};

void retain(Function* function) noexcept { function->add_reference(); }
void release(Function* function) noexcept {
  if (function != nullptr && function->drop_reference()) delete function;
}

Ref<Function> make_function(const CompileOptions& options) {
  return Ref<Function>(new Function(options));
}

int64_t intern(Function& function, const void* value, const StaticType& type) {
  return function.intern(value, type);
}

bool is_compiling_off() {
  static const bool is_off = [] {
    const char* setting = std::getenv("STRIDA_NO_COMPILE");
    return setting != nullptr && *setting != 0 && std::string_view(setting) != "0";
  }();
  return is_off;
}

std::string retracing_message(const std::optional<std::string>& argument) {
  return text("compile: a function has been traced ", traces_before_warning, " times, because ",
              argument ? text("argument ", *argument,
                              " keeps changing. Pass a number as a Scalar, and keep a tensor's "
                              "shape, strides and alignment the same")
                       : "its arguments keep changing in type, or in how they overlap a tensor "
                         "that it captures");
}

Flat call(Function& function, Flat& arguments, Body body, Warn warn) {
  arguments.evaluate();
  if (active_trace != nullptr || is_compiling_off()) return run_body(arguments, body);
  return function.trace_for(arguments, body, warn)->replay.run(arguments);
}

Flat call(Function& function, Flat& arguments, Body body) {
  return call(function, arguments, body, [](std::optional<size_t> argument) {
    const std::string message =
        retracing_message(argument ? std::optional(text(*argument)) : std::nullopt);
    std::fprintf(stderr, "strida: %s\n", message.c_str());
  });
}

std::string explain_call(Function& function, Flat& arguments, Body body) {
  if (active_trace != nullptr)
    fail<TraceError>(
        "explain",
        "a function that is called inside a trace has none of its own: explain the outer one");
  arguments.evaluate();
  return describe(function.trace_for(arguments, body, [](std::optional<size_t> /*argument*/) {})
                      ->replay.program());
}

Flat trace_and_run(Callback<Flat&> work) {
  const Flat nothing;
  return Replay(optimize(trace(nothing, Signature(nothing),
                               [&](const Flat& /*arguments*/, Flat& returned) { work(returned); })))
      .run(nothing);
}

bool are_the_same_view(const Tensor& a, const Tensor& b) {
  return a.view().address == b.view().address && a.dtype() == b.dtype() &&
         a.device() == b.device() && a.shape() == b.shape() && a.strides() == b.strides();
}

void check_not_rebound(const Flat& given, const Flat& after) {
  const auto words = std::span(given.words).first(given.ends.empty() ? 0 : given.ends.back().word);
  if (std::ranges::equal(given.tensors, after.tensors, are_the_same_view) &&
      std::ranges::equal(words, after.words) &&
      std::ranges::equal(given.scalars, after.scalars, {}, words_of, words_of))
    return;
  fail<TraceError>("compile",
                   "the function has rebound an argument or changed a container of them, which its "
                   "caller would not see: write in place, or return the new value");
}

}  // namespace strida::detail
