// The boundary between the library and a device.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include <strida/detail/fault.hpp>
#include <strida/device.hpp>

#include "ir/kernel_loop.hpp"
#include "ir/library/ops.hpp"
#include "runtime/memory/pool.hpp"
#include "runtime/stream/queue.hpp"

namespace strida::detail {

using Work = std::variant<Kernel, LibraryCall, KernelLoop>;

/// Some `Work` made ready for one device. It serves one thread at a time.
class Thunk {
 public:
  virtual ~Thunk() = default;
  /// The size of each block of device memory that it needs while it runs.
  virtual std::vector<size_t> workspace_bytes() const { return {}; }
  /// Queues the work, given an address for each buffer and then for each workspace, and the bits of
  /// each number. It takes no device memory of its own.
  virtual void run(Queue& queue, std::byte* const* buffers, const uint64_t* arguments) = 0;

  /// Whether `run` may wait for the device, and so cannot be part of a graph.
  virtual bool waits() const { return false; }

  /// How many kernels `stats` counts for a run.
  virtual int launches() const { return 1; }
  /// About how much memory it holds.
  virtual size_t bytes() const = 0;
};

/// Launches that are recorded once, with the order that they need, and then queued as one. Each
/// call that adds something makes a command, and commands are numbered from 0.
class CommandGraph {
 public:
  /// Earlier commands in the same loop. With none, it follows only the loop's or the graph's start.
  using After = std::span<const size_t>;
  /// What keeps a loop going, at a device address.
  struct Condition {
    std::byte* state;  ///< A bool that is read before each iteration, or room for a 64-bit counter.
    std::optional<int64_t> count;  ///< With a counter: how many iterations there are.
  };

  virtual ~CommandGraph() = default;

  /// Records what `Thunk::run` would queue.
  virtual void add(Thunk& thunk, std::byte* const* buffers, const uint64_t* arguments,
                   After after) = 0;
  /// The commands from here to `close_loop` are the body of this one.
  virtual void open_loop(const Condition& condition, After after) = 0;
  virtual void close_loop(After last) = 0;
  /// Gives a command other addresses or numbers for later launches. False if that cannot be done.
  virtual bool update(size_t command, Thunk& thunk, std::byte* const* buffers,
                      const uint64_t* arguments) = 0;
  /// Ends the recording, given the commands that no other follows.
  virtual void finish(After last) = 0;
  virtual void launch(Queue& queue) = 0;
};

/// How a back end would run some work.
struct Description {
  std::string schedule;     ///< In a few words.
  std::string source = {};  ///< Empty for the code of a library.
};

struct DeviceInfo {
  std::string kind;
  std::string id;
  std::string name;
  size_t memory_bytes = 0;
  size_t largest_block = SIZE_MAX;
  bool is_gpu = false;
  bool is_host = false;  ///< The built-in CPU, whose work is done when its call returns.
  /// The most bytes of arguments that a kernel can take.
  size_t argument_bytes = 0;
  /// Neighbouring threads are the lanes of a core's vectors, and `line_lanes` can make a sub-group.
  bool threads_are_lanes = false;
  /// The host may touch a block of shared memory while kernels use other parts of it.
  bool shares_in_use = true;
  /// Its position among all that its own runtime lists.
  int native_number = 0;
  /// The library calls that its back end can prepare.
  std::vector<const LibraryOp*> library_ops = common_library_ops();
  /// Whether it takes a transform that not every back end does. It may load a library to find out.
  bool (*transforms)(std::span<const FftPass> passes) = [](auto /*passes*/) { return false; };
  /// Whether it may be given `lapack_op`, which it finds out in the same way.
  bool (*has_lapack)() = [] { return false; };
  /// Whether its maker's library takes a call of `ir/library/layers.hpp`. Empty if there is none.
  std::function<bool(const LibraryCall& call)> takes_layer = {};
  /// Whether a call of `gemm_epilogue_op` would beat a product and then a kernel.
  std::function<bool(const LibraryCall& call)> gains_from_epilogue = [](const LibraryCall&) {
    return true;
  };
};

/// One device. It is never destroyed, so that tensors may outlive `main`. Any thread may call it.
class Backend {
 public:
  explicit Backend(DeviceInfo info);
  virtual ~Backend() = default;

  const DeviceInfo& info() const { return info_; }
  Pool& pool(Memory memory) { return pools_[static_cast<size_t>(memory)]; }

  /// Memory aligned to at least 64 bytes, or null if there is none. Only pools call these.
  virtual void* allocate(size_t bytes, Memory memory) = 0;
  /// Strida's own work on the memory is done.
  virtual void deallocate(void* address, size_t bytes, Memory memory) noexcept = 0;
  /// How much of the device's memory the process's limits let a pool have, given what it holds.
  virtual size_t allowed_bytes(size_t /*held*/) { return info_.memory_bytes; }
  /// False while waiting for the default queue would spoil a capture, whoever's it is.
  virtual bool can_wait() noexcept { return true; }
  /// After the pools have been emptied: lets go of what the allocator itself has kept.
  virtual void release_spare_memory() {}

  /// Compiles what preparing all of some work will need, side by side on the host's cores.
  virtual void compile_ahead(std::span<const Work* const> /*all*/) {}

  /// Chooses a schedule, and compiles what it needs.
  virtual std::unique_ptr<Thunk> prepare(const Kernel& kernel) = 0;
  virtual std::unique_ptr<Thunk> prepare(const LibraryCall& call) = 0;
  virtual std::unique_ptr<Thunk> prepare(const KernelLoop& /*loop*/) { return nullptr; }

  /// Whether it has a schedule for a loop that should beat launching the kernels one by one. Only
  /// such a loop is prepared.
  virtual bool gains_from(const KernelLoop& /*loop*/) { return false; }
  /// Whether a kernel would be so much faster with its numbers compiled in, that it is worth
  /// compiling again for each set of them.
  virtual bool gains_from_literals(const Kernel& /*kernel*/) { return false; }
  /// What `prepare` would choose.
  virtual Description describe(const Kernel& kernel) = 0;
  virtual Description describe(const LibraryCall& call) = 0;
  virtual Description describe(const KernelLoop& /*loop*/) { return {}; }

  /// Null if the device has no graphs, or none with loops. If the queue is being captured, the
  /// commands go straight into that capture, and launching does nothing more.
  virtual std::unique_ptr<CommandGraph> make_graph(Queue& /*queue*/, bool /*has_loops*/) {
    return nullptr;
  }

  virtual std::unique_ptr<NativeQueue> make_queue(bool is_default) = 0;
  /// Whether a user's native queue is this device's. It may throw `DeviceError` to say why none is.
  virtual bool owns_queue(void* /*handle*/) { return false; }
  /// Null if the handle is that of the default queue.
  virtual std::unique_ptr<NativeQueue> adopt_queue(void* /*handle*/) { return nullptr; }
  /// Waits for every queue.
  virtual void synchronize();
  /// Lets go of the storage of graphs that have been destroyed.
  virtual void collect() {}

  Queue& default_queue() {
    Queue* queue = default_queue_.load(std::memory_order_acquire);
    return queue != nullptr ? *queue : open_default_queue();
  }
  Ref<Queue> open_queue(std::unique_ptr<NativeQueue> native);
  void note_closed_queue() { --streams_; }
  /// Whether a queue other than the default one has a handle; and whether one ever had.
  bool has_streams() const { return streams_.load(std::memory_order_relaxed) > 0; }
  bool had_streams() const { return had_streams_.load(std::memory_order_relaxed); }

  /// Made on first need. Null if the device has no memory that the host can read.
  Fault* fault();
  /// After a wait: throws `IndexError` or `LinAlgError`, once, for what a kernel has reported.
  void check_fault();

 private:
  Queue& open_default_queue();

  DeviceInfo info_;
  std::array<Pool, 3> pools_;
  std::mutex mutex_;
  std::vector<Queue*> queues_;
  std::atomic<Queue*> default_queue_{nullptr};
  std::atomic<int> streams_{0};
  std::atomic<bool> had_streams_{false};
  std::atomic<Fault*> fault_{nullptr};
};

/// Throws the `IndexError` for an index that a tensor holds.
[[noreturn]] void refuse_index(std::string_view operation, int64_t index, int64_t length);

/// Where this thread's work for the device goes.
inline Queue& current_queue(Backend& backend) {
  return backend.has_streams() ? scoped_queue(backend) : backend.default_queue();
}

/// What a plug-in's entry point fills in: its devices, or else why it has none.
struct PluginResult {
  std::vector<Backend*> devices;
  std::string problem;
  /// Why some numbers name no device. The others keep theirs, so that they are the same as in other
  /// libraries.
  std::map<size_t, std::string> left_out;
};

/// The type of `strida_plugin_open`, a plug-in's one exported function. It returns false, touching
/// nothing, if it was built with another `build_id` than the library's.
using PluginEntry = bool(const char* build_id, PluginResult* result);

}  // namespace strida::detail
