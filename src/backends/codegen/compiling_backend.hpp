#pragma once

#include <mutex>
#include <string>
#include <unordered_map>

#include "backends/codegen/generate.hpp"
#include "runtime/backend.hpp"

namespace strida::detail::codegen {

/// A device that runs generated source. This class finds each kernel in memory, on disk or through
/// the compiler, and fills in its parameters; a plug-in gives the compiler and the launch.
class CompilingBackend : public Backend {
 public:
  CompilingBackend(DeviceInfo info, Limits limits) : Backend(std::move(info)), limits_(limits) {}

  std::unique_ptr<Thunk> prepare(const Kernel& kernel) override;
  std::unique_ptr<Thunk> prepare(const LibraryCall& call) override;
  std::unique_ptr<Thunk> prepare(const KernelLoop& loop) override;
  bool gains_from(const KernelLoop& loop) override { return has_schedule_for(loop, limits_); }
  bool gains_from_literals(const Kernel& kernel) override {
    return is_bound_by_numbers(kernel, limits_);
  }
  void compile_ahead(std::span<const Work* const> all) override;
  Description describe(const KernelLoop& loop) override;
  Description describe(const Kernel& kernel) override;
  Description describe(const LibraryCall& call) override;

  /// Queues a loaded function. `values` has the address of each parameter's value.
  virtual void launch(NativeQueue& queue, void* function, const Launch& launch, void** values) = 0;

 protected:
  const Limits& limits() const { return limits_; }
  /// The loaded function of a source that follows the preludes.
  void* find_function(const std::string& source);

  /// Names the compiler, its options and the architecture.
  virtual std::string toolchain() = 0;
  /// The dialect's own prelude.
  virtual std::string prelude() = 0;
  virtual std::string compile(const std::string& source) = 0;
  /// The function in a binary, which then stays loaded. Throws `DeviceError`.
  virtual void* load(const std::string& binary) = 0;
  /// The most threads in a block of a loaded function, which its registers may make fewer than the
  /// device's.
  virtual int most_threads(void* /*function*/) { return limits_.most_threads; }
  /// Lets a function's launches ask for so much shared memory.
  virtual void allow_shared(void* /*function*/, int /*bytes*/) {}

 private:
  struct Function {
    std::mutex mutex;  ///< Held while it compiles, so that threads wait only for kernels they need.
    void* handle = nullptr;
  };

  void check_has(DType dtype) const;
  template <class Part>
  Generated generate_to_fit(const Part& work);
  std::unique_ptr<Thunk> make_thunk(Generated generated, const Shape& shape);

  void* build(const std::string& source);

  Limits limits_;
  std::mutex mutex_;
  std::unordered_map<std::string, Function> functions_;
};

}  // namespace strida::detail::codegen
