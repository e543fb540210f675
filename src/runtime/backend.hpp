// The boundary between the library and a device. These are Strida's only virtual calls.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include <strida/device.hpp>

#include "ir/kernel.hpp"
#include "runtime/pool.hpp"

namespace strida::detail {

/// A kernel made ready for one device. Only the thread that prepared it runs it.
class Program {
 public:
  virtual ~Program() = default;
  /// Queues the kernel, given an address for each buffer and the bits of each number.
  virtual void run(std::byte* const* buffers, const uint64_t* arguments) = 0;
};

struct DeviceInfo {
  std::string kind;
  std::string id;
  std::string name;
  size_t memory_bytes = 0;
  bool is_gpu = false;
  /// The most bytes of arguments that a kernel can take.
  size_t argument_bytes = 0;
};

/// One end of a transfer.
enum class Side { Pageable, Pinned, Device };

/// One device, with one queue that runs work in order. It is never destroyed, so that tensors may
/// outlive `main`. Any thread may call it.
class Backend {
 public:
  explicit Backend(DeviceInfo info);
  virtual ~Backend() = default;

  const DeviceInfo& info() const { return info_; }
  Pool& pool(Memory memory) { return pools_[static_cast<size_t>(memory)]; }

  /// Memory aligned to at least 64 bytes, or null if there is none. Only pools call these.
  virtual void* allocate(size_t bytes, Memory memory) = 0;
  /// Waits for any work that might use the memory.
  virtual void deallocate(void* address, size_t bytes, Memory memory) noexcept = 0;

  /// Chooses a schedule, and compiles what it needs.
  virtual std::unique_ptr<Program> prepare(const Kernel& kernel) = 0;
  /// The schedule that `prepare` would choose, in a few words.
  virtual std::string describe(const Kernel& kernel) = 0;

  /// Copies between the host and this device, in order with queued work. The host's memory is
  /// free for other use on return.
  virtual void transfer(void* to, Side to_side, const void* from, Side from_side, size_t bytes) = 0;
  virtual void synchronize() = 0;

 private:
  DeviceInfo info_;
  std::array<Pool, 3> pools_;
};

/// What a plug-in's entry point fills in: its devices, or else why it has none.
struct PluginResult {
  std::vector<Backend*> devices;
  std::string problem;
};

/// The type of `strida_plugin_open`, a plug-in's one exported function. It returns false, touching
/// nothing, if it was built with another `build_id` than the library's.
using PluginEntry = bool(const char* build_id, PluginResult* result);

}  // namespace strida::detail
