// What `fuse` has recorded and not yet computed.
//
// A recorded value stands for the new tensor that an eager call would have made. It is computed
// before anything can tell the difference, or never if Python drops it first. The GIL guards all
// that is here.
#pragma once

#include <exception>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include <strida/tensor.hpp>

#include "gil.hpp"

namespace strida::python {

struct Recorded : std::enable_shared_from_this<Recorded> {
  explicit Recorded(Expr expr);
  Recorded(const Recorded&) = delete;
  Recorded& operator=(const Recorded&) = delete;
  ~Recorded();

  enum class State { Waiting, Computed, Failed };

  State state = State::Waiting;
  Expr value;
  std::vector<Expr> views;  ///< Kept here, so that they let go of their operands with the value.
  Tensor result;
  std::exception_ptr failure;

  /// With no thread, as after an interrupt, it is computed only when it is needed.
  std::thread::id thread = std::this_thread::get_id();
  /// The trace that it was made in, and that alone can compute it; or 0.
  std::uint32_t trace = detail::active_trace_id();
  /// Whether a write may have done some of its work already. If so it is computed before its next
  /// use, or a loop that writes out each step would start from the first every time.
  bool is_stale = false;
  /// Set while a thread computes it, and locked by that thread.
  std::shared_ptr<std::mutex> running;
  std::thread::id runner;
  std::list<Recorded*>::iterator place;
};

/// Whether this thread is inside a fused function.
bool is_recording();

/// Calls a fused function. Leaving the outermost computes what it has left alive. No Python code
/// lies between entering and leaving, where an interrupt could part them.
nb::object call_fused(nb::handle function, const nb::tuple& args, const nb::dict& kwargs);

/// Records the thread's calls for a scope, as a fused function does, but computes nothing at its
/// end.
class RecordingScope {
 public:
  RecordingScope();
  RecordingScope(const RecordingScope&) = delete;
  RecordingScope& operator=(const RecordingScope&) = delete;
  ~RecordingScope();
};

inline bool is_tracing() { return detail::active_trace_id() != 0; }

/// Called when a tensor goes into an expression.
void note_read(const Tensor& tensor);

/// Called after a value is recorded or changed. It computes the value if that cannot wait.
void note_recorded(const Recorded& recorded);
/// Called when a recorded value goes into a write.
void note_written();
/// Called when another library may write to a tensor, for as long as it keeps this handle.
void note_lent(const std::shared_ptr<const Tensor>& tensor);

/// Computes all of a thread's values together, so that they share their work.
void flush(std::thread::id thread = std::this_thread::get_id());
void flush_only(const Recorded& wanted);
/// Computes every thread's values, before a replay or a loop writes whatever it may.
void flush_all();
/// Computes every value that reads the tensor's storage.
void flush_readers(const Tensor& tensor);

}  // namespace strida::python
