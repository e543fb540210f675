// An NVIDIA GPU as a device, and the plug-in's entry point.
#include <cstring>

#include "backends/codegen/compiling_backend.hpp"
#include "backends/cuda/compiler.hpp"
#include "backends/cuda/graph.hpp"
#include "backends/cuda/libraries.hpp"
#include "backends/cuda/queue.hpp"
#include "backends/cuda/repeats.hpp"
#include "backends/cuda/tile_maps.hpp"
#include "build_id.hpp"
#include "ir/library/epilogue.hpp"

namespace strida::detail::cuda {
namespace {

int attribute(CUdevice device, CUdevice_attribute which) {
  int value = 0;
  check("ask about the GPU", driver().cuDeviceGetAttribute(&value, which, device));
  return value;
}

int architecture_of(CUdevice device) {
  return 10 * attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
         attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

codegen::Limits limits_of(CUdevice device) {
  return {
      .compute_units = attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
      .most_threads = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
      .shared_bytes = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
      .has_warp_shuffles = true,
      .has_async_copies = architecture_of(device) >= 80,
      .most_shared_bytes = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
      .has_copy_engine = architecture_of(device) == 90,
      .has_warpgroups = architecture_of(device) == 90};
}

DeviceInfo info_of(CUdevice device, int number, Libraries* libraries) {
  std::array<char, 256> name{};
  size_t bytes = 0;
  check("ask about the GPU", driver().cuDeviceGetName(name.data(), name.size() - 1, device));
  check("ask about the GPU", driver().cuDeviceTotalMem(&bytes, device));
  const auto has_kernel = [=](const LibraryCall& call) {
    return libraries->prepare(call) != nullptr;
  };
  const auto gains_from_epilogue = [=, limits = limits_of(device)](const LibraryCall& call) {
    return codegen::gains_from_own_product(call, limits) || has_kernel(call);
  };
  return {.kind = "cuda",
          .id = text("cuda:", number),
          .name = name.data(),
          .memory_bytes = bytes,
          .is_gpu = true,
          .argument_bytes = 4096,
          .native_number = number,
          .library_ops = common_library_ops(
              {&convolution_op, &attention_with_totals_op, &attention_backward_op}),
          .transforms = cufft_takes,
          .has_lapack = has_cusolver,
          .takes_layer = has_kernel,
          .gains_from_epilogue = gains_from_epilogue};
}

Compiler compiler_for(CUdevice device) {
  int version = 0;
  check("ask about the driver", driver().cuDriverGetVersion(&version));
  return {architecture_of(device), version / 1000};
}

class CudaBackend final : public codegen::CompilingBackend {
 public:
  CudaBackend(CUdevice device, int number)
      : CompilingBackend(info_of(device, number, &libraries_), limits_of(device)),
        context_(device, number),
        compiler_(compiler_for(device)) {}

  void* allocate(size_t bytes, Memory memory) override {
    const UseContext use(context_);
    const OutsideCapture outside;
    void* address = nullptr;
    // With unified addressing, mapped host memory has one address on the host and on every GPU.
    const CUresult result =
        memory == Memory::Device
            ? driver().cuMemAlloc(reinterpret_cast<CUdeviceptr*>(&address), bytes)
            : driver().cuMemHostAlloc(&address, bytes,
                                      CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
    check("allocate", result);
    return address;
  }

  void deallocate(void* address, size_t /*bytes*/, Memory memory) noexcept override {
    try {
      const UseContext use(context_);
      const OutsideCapture outside;
      check("free", memory == Memory::Device
                        ? driver().cuMemFree(reinterpret_cast<CUdeviceptr>(address))
                        : driver().cuMemFreeHost(address));
    } catch (const DeviceError&) {
      // The driver has shut down at exit, or the device has failed and its next use will say so.
    }
  }

  bool can_wait() noexcept override {
    try {
      const UseContext use(context_);
      return !is_legacy_stream_barred();
    } catch (const DeviceError&) {
      return true;  // There is no capture to spoil.
    }
  }

  std::unique_ptr<NativeQueue> make_queue(bool is_default) override {
    // The legacy stream, so that a user's plain launches and `cudaMemcpy` calls are in order too.
    return is_default ? std::make_unique<CudaQueue>(commons_, nullptr)
                      : std::make_unique<CudaQueue>(commons_);
  }

  bool owns_queue(void* handle) override {
    CUcontext owner = nullptr;
    const CUresult result = driver().cuStreamGetCtx(static_cast<CUstream>(handle), &owner);
    // A default stream, on a thread that has chosen no GPU, is the first one's.
    if (result == CUDA_ERROR_INVALID_CONTEXT) return info().native_number == 0;
    check("adopt", result);
    return context_.is_active() && owner == context_.get();
  }

  std::unique_ptr<NativeQueue> adopt_queue(void* handle) override {
    if (handle == nullptr || handle == CU_STREAM_LEGACY) return nullptr;
    return std::make_unique<CudaQueue>(commons_, static_cast<CUstream>(handle));
  }

  void synchronize() override {
    const UseContext use(context_);
    check("wait for the GPU", driver().cuCtxSynchronize());
  }

  std::unique_ptr<Thunk> prepare(const LibraryCall& call) override {
    if (auto thunk = libraries_.prepare(call)) {
      if (call.op != &convolution_op && !attends(call)) return thunk;
      return with_graphs_for_repeats(std::move(thunk), call.operands.size() + call.results.size(),
                                     *this);
    }
    if (std::ranges::count(common_library_ops(), call.op) == 0)
      fail<DeviceError>(call.op->name, "NVIDIA's library no longer has the kernel that it offered");
    return CompilingBackend::prepare(call);
  }

  Description describe(const LibraryCall& call) override {
    const char* library = libraries_.name_for(call);
    return library != nullptr ? Description{library} : CompilingBackend::describe(call);
  }

  void collect() override { commons_.release_orphans(); }

  void launch(NativeQueue& queue, void* function, const codegen::Launch& launch,
              void** values) override {
    auto& own = static_cast<KernelQueue&>(queue);
    auto* const kernel = static_cast<CUfunction>(function);
    if (launch.maps.empty()) return own.start_kernel(kernel, launch, values);
    start_with_tile_maps(context_, own, kernel, launch, values);
  }

  std::unique_ptr<CommandGraph> make_graph(Queue& queue, bool has_loops) override {
    if (has_loops && !graphs_have_loops()) return nullptr;
    const auto loop_kernel = [this] {
      return static_cast<CUfunction>(find_function(loop_kernel_source()));
    };
    return cuda::make_graph(commons_, queue, loop_kernel);
  }

 private:
  std::string toolchain() override { return compiler_.name(); }
  std::string prelude() override { return std::string(cuda::prelude()); }
  std::string compile(const std::string& source) override { return compiler_.compile(source); }

  void* load(const std::string& binary) override {
    const UseContext use(context_);
    const OutsideCapture outside;
    CUmodule module = nullptr;
    CUfunction function = nullptr;
    check("load a kernel", driver().cuModuleLoadData(&module, binary.data()));
    check("load a kernel", driver().cuModuleGetFunction(&function, module, codegen::entry_name));
    return function;
  }

  void allow_shared(void* function, int bytes) override {
    const UseContext use(context_);
    check("load a kernel",
          driver().cuFuncSetAttribute(static_cast<CUfunction>(function),
                                      CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes));
  }

  Context context_;
  Compiler compiler_;
  QueueCommons commons_{*this, context_};
  Libraries libraries_{context_};
};

void find_devices(PluginResult& result) {
  check("the NVIDIA driver does not start", driver().cuInit(0));
  int count = 0;
  check("count the GPUs", driver().cuDeviceGetCount(&count));
  if (count == 0) result.problem = "the NVIDIA driver finds no GPU";
  for (int number = 0; number < count; ++number) {
    try {
      CUdevice device = 0;
      check("open the GPU", driver().cuDeviceGet(&device, number));
      result.devices.push_back(new CudaBackend(device, number));
    } catch (const DeviceError& error) {
      result.left_out[number] = error.what();
      if (result.problem.empty()) result.problem = error.what();
    }
  }
}

}  // namespace
}  // namespace strida::detail::cuda

extern "C" bool strida_plugin_open(const char* build_id, strida::detail::PluginResult* result) {
  if (std::strcmp(build_id, strida::detail::build_id) != 0) return false;
  try {
    strida::detail::cuda::find_devices(*result);
  } catch (const strida::DeviceError& error) {
    result->problem = error.what();
  }
  return true;
}
