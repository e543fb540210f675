#include "backends/codegen/compiling_backend.hpp"

#include <algorithm>
#include <set>

#include "backends/codegen/disk_cache.hpp"
#include "core/heap_bytes.hpp"
#include "core/text.hpp"
#include "runtime/counters.hpp"
#include "runtime/thread_pool.hpp"

namespace strida::detail::codegen {
namespace {

class GeneratedThunk final : public Thunk {
 public:
  GeneratedThunk(CompilingBackend& backend, std::vector<size_t> workspace_bytes)
      : backend_(backend), workspace_bytes_(std::move(workspace_bytes)) {}

  std::vector<size_t> workspace_bytes() const override { return workspace_bytes_; }

  void add(void* function, Launch launch) {
    std::string().swap(launch.source);
    Ready& ready = launches_.emplace_back(Ready{function, std::move(launch), {}, {}});
    for (const Parameter& parameter : ready.launch.parameters)
      ready.values.push_back(parameter.value);
    for (uint64_t& value : ready.values) ready.addresses.push_back(&value);
  }

  void run(Queue& queue, std::byte* const* buffers, const uint64_t* arguments) override {
    for (Ready& ready : launches_) {
      for (size_t i = 0; i < ready.values.size(); ++i) {
        const Parameter& parameter = ready.launch.parameters[i];
        const size_t which = parameter.value;
        if (parameter.type == Parameter::Type::Argument) {
          ready.values[i] = arguments[which];
        } else if (parameter.type == Parameter::Type::Buffer) {
          ready.values[i] = reinterpret_cast<std::uintptr_t>(buffers[which]);
        }
      }
      backend_.launch(queue.native(), ready.function, ready.launch, ready.addresses.data());
    }
  }

  int launches() const override { return static_cast<int>(launches_.size()); }

  size_t bytes() const override {
    size_t total = sizeof(*this) + heap_bytes(workspace_bytes_, launches_);
    for (const Ready& ready : launches_)
      total += heap_bytes(ready.launch.parameters, ready.values, ready.addresses);
    return total;
  }

 private:
  struct Ready {
    void* function;
    Launch launch;
    std::vector<uint64_t> values;  ///< Little-endian, so a narrower parameter reads the low bytes.
    std::vector<void*> addresses;
  };

  CompilingBackend& backend_;

  std::vector<size_t> workspace_bytes_;
  std::vector<Ready> launches_;
};

Description description_of(const Generated& generated) {
  Description description = {generated.schedule};
  const std::string* previous = nullptr;
  for (const Launch& launch : generated.launches) {
    if (previous == nullptr || *previous != launch.source) description.source += launch.source;
    previous = &launch.source;
  }
  return description;
}

}  // namespace

void CompilingBackend::check_has(DType dtype) const {
  if (limits_.has_float64 || real_type(dtype) != DType::Float64) return;
  fail<DTypeError>("evaluate", info().id, " (", info().name,
                   ") has no float64, and the expression has ", dtype,
                   " values: convert its operands to float32");
}

/// Halves the blocks until every function can be launched with its own.
template <class Part>
Generated CompilingBackend::generate_to_fit(const Part& work) {
  for (Limits limits = limits_; limits.most_threads > 0;) {
    Generated generated = generate(work, limits);
    const auto refused = std::ranges::find_if(generated.launches, [&](const Launch& launch) {
      return !launch.source.empty() && launch.threads > most_threads(find_function(launch.source));
    });
    if (refused == generated.launches.end()) return generated;
    limits.most_threads =
        std::min(limits.most_threads, power_of_two_for(refused->threads, 1024)) / 2;
  }
  fail<DeviceError>("launch", info().id, " allows a kernel too few threads in a block");
}

std::unique_ptr<Thunk> CompilingBackend::prepare(const Kernel& kernel) {
  for (const Instruction& instruction : kernel.instructions) check_has(instruction.dtype);
  return make_thunk(generate_to_fit(kernel), kernel.extents);
}

std::unique_ptr<Thunk> CompilingBackend::prepare(const LibraryCall& call) {
  check_has(call.result().dtype);
  return make_thunk(generate_to_fit(call), call.result().layout.shape());
}

std::unique_ptr<Thunk> CompilingBackend::prepare(const KernelLoop& loop) {
  for (const KernelLoop::Member& member : loop.members) {
    for (const Instruction& instruction : member.kernel.instructions) check_has(instruction.dtype);
  }
  return make_thunk(generate_to_fit(loop), loop.members[0].kernel.extents);
}

void CompilingBackend::compile_ahead(std::span<const Work* const> all) {
  if (!limits_.has_float64) return;  // `prepare` has the better error.
  std::set<std::string> distinct;
  for (const Work* work : all) {
    // A library may do a call, with nothing to compile.
    if (std::holds_alternative<LibraryCall>(*work)) continue;
    Generated generated =
        std::visit([&](const auto& own) { return generate(own, limits_); }, *work);
    for (Launch& launch : generated.launches) {
      if (!launch.source.empty()) distinct.insert(std::move(launch.source));
    }
  }
  std::vector<const std::string*> sources;
  sources.reserve(distinct.size());
  for (const std::string& source : distinct) sources.push_back(&source);
  std::ranges::stable_sort(sources, std::greater{}, &std::string::size);
  run_tasks(std::ssize(sources), [&](int64_t i) { find_function(*sources[i]); });
}

Description CompilingBackend::describe(const KernelLoop& loop) {
  return description_of(generate(loop, limits_));
}

Description CompilingBackend::describe(const Kernel& kernel) {
  return description_of(generate(kernel, limits_));
}

Description CompilingBackend::describe(const LibraryCall& call) {
  return description_of(generate(call, limits_));
}

std::unique_ptr<Thunk> CompilingBackend::make_thunk(Generated generated, const Shape& shape) {
  auto thunk = std::make_unique<GeneratedThunk>(*this, std::move(generated.workspace_bytes));
  void* function = nullptr;
  for (Launch& launch : generated.launches) {
    if (launch.blocks > INT32_MAX)
      fail<DeviceError>("launch", "shape ", shape, " is too large for ", info().id);
    for (Parameter& parameter : launch.parameters) {
      if (parameter.type != Parameter::Type::Fault) continue;
      parameter.value = reinterpret_cast<std::uintptr_t>(fault());
      if (parameter.value == 0)
        fail<DeviceError>("launch", info().id, " has no memory in which to report a bad index");
    }
    if (!launch.source.empty()) function = find_function(launch.source);
    if (launch.shared_bytes > 0) allow_shared(function, launch.shared_bytes);
    thunk->add(function, std::move(launch));
  }
  return thunk;
}

void* CompilingBackend::find_function(const std::string& source) {
  std::unique_lock lock(mutex_);
  Function& function = functions_[source];
  lock.unlock();
  const std::lock_guard compiling(function.mutex);
  if (function.handle == nullptr) {
    function.handle = build(text(prelude(), shared_prelude(), source));
    count(counters.kernels_loaded);
  }
  return function.handle;
}

void* CompilingBackend::build(const std::string& source) {
  const std::string key = text(toolchain(), "\n", source);
  if (const std::optional<std::string> binary = read_cached(key)) {
    try {
      return load(*binary);
    } catch (const DeviceError&) {
      // The driver may have changed. If the device itself has failed, the next load says so.
    }
  }
  const std::string binary = compile(source);
  count(counters.kernels_compiled);
  write_cached(key, binary);
  return load(binary);
}

}  // namespace strida::detail::codegen
