// The CPU as a device.
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <fstream>

#include "backends/cpu/interpreter/bordered.hpp"
#include "backends/cpu/kernel_loops/orders.hpp"
#include "backends/cpu/library/blas.hpp"
#include "backends/cpu/library/calls.hpp"
#include "backends/cpu/weights/product.hpp"
#include "core/text.hpp"
#include "ir/library/epilogue.hpp"
#include "ir/print.hpp"
#include "runtime/memory/host_memory.hpp"
#include "runtime/registry.hpp"
#include "runtime/thread_pool.hpp"

namespace strida::detail {
namespace cpu {
namespace {

static_assert(std::endian::native == std::endian::little, "Strida needs a little-endian CPU");

constexpr size_t huge_page = size_t{2} << 20;
constexpr size_t alignment = 64;
/// glibc's `posix_memalign` passes by the thread's cache, so a small block is aligned by padding.
#if defined(STRIDA_SANITIZED)
constexpr size_t least_directly_aligned = 1;  // Padding would hide the bytes beside a tensor.
#else
constexpr size_t least_directly_aligned = 4096;
#endif

/// The byte before the result holds its distance from what `malloc` gave.
void* allocate_padded(size_t bytes) {
  auto* const start = static_cast<unsigned char*>(std::malloc(bytes + alignment));
  if (start == nullptr) return nullptr;
  const size_t padding = alignment - reinterpret_cast<uintptr_t>(start) % alignment;
  start[padding - 1] = static_cast<unsigned char>(padding);
  return start + padding;
}

std::unique_ptr<DescribedThunk> kernel_thunk_for(const Kernel& kernel) {
  if (auto weights = prepare_weights(kernel)) return weights;
  if (auto bordered = prepare_bordered(kernel)) return bordered;
  return thunk_for(kernel);
}

std::unique_ptr<LoopThunk> loop_thunk_for(const KernelLoop& loop) {
  const auto* tiles = std::get_if<ByTile>(&loop.order);
  if (tiles == nullptr) return prepare_recurrence(loop);
  if (auto marching = prepare_marching(loop, *tiles)) return marching;
  return prepare_wavefront(loop, *tiles);
}

/// Work is done when its call returns, so there is never any to wait for.
class HostQueue final : public NativeQueue {
 public:
  void* handle() override { return nullptr; }
  Ref<const DeviceEvent> record() override {
    return Ref<const DeviceEvent>(new Done(cpu_backend()));
  }
  void wait_for(const DeviceEvent& /*event*/) override {}
  void drain() override {}
  void copy(void* to, const void* from, size_t bytes) override { std::memcpy(to, from, bytes); }
  void run_foreign(void (*launch)(const void*, void*), const void* context) override {
    launch(context, nullptr);
  }

 private:
  struct Done final : DeviceEvent {
    using DeviceEvent::DeviceEvent;
    void wait() const override {}
    bool is_done() const override { return true; }
  };
};

std::string processor_name() {
  std::ifstream facts("/proc/cpuinfo");
  for (std::string line; std::getline(facts, line);) {
    const size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "CPU";
}

class CpuBackend final : public Backend {
 public:
  CpuBackend()
      : Backend({.kind = "cpu",
                 .id = "cpu",
                 .name = processor_name(),
                 .memory_bytes =
                     static_cast<size_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE)),
                 .is_host = true,
                 .argument_bytes = SIZE_MAX,
                 .library_ops = common_library_ops(
                     {&window_product_op, &vector_product_op, &normal_product_op}),
                 .transforms = takes_transform,
                 .has_lapack = [] { return blas_multiplies(DType::Float32); },
                 .gains_from_epilogue = gains_from_epilogue}) {
    ::pthread_atfork([] { cpu_backend().pool(Memory::Device).mutex().lock(); },
                     [] { cpu_backend().pool(Memory::Device).mutex().unlock(); },
                     [] {
                       cpu_backend().pool(Memory::Device).mutex().unlock();
                       forget_workers();
                     });
  }

  void* allocate(size_t bytes, Memory /*memory*/) override {
    if (bytes < least_directly_aligned) return allocate_padded(bytes);
    // With small pages, the first touch of a large buffer costs more than the arithmetic on it.
    const bool is_large = bytes >= huge_page;
    void* address = nullptr;
    if (::posix_memalign(&address, is_large ? huge_page : alignment, bytes) != 0) return nullptr;
    if (is_large) ::madvise(address, bytes, MADV_HUGEPAGE);
    return address;
  }

  void deallocate(void* address, size_t bytes, Memory /*memory*/) noexcept override {
    auto* const block = static_cast<unsigned char*>(address);
    std::free(bytes < least_directly_aligned ? block - block[-1] : block);
  }

  size_t allowed_bytes(size_t held) override {
    static const size_t resident =
        std::min(info().memory_bytes, cgroup_memory_limit().value_or(SIZE_MAX));
    const std::optional<size_t> left = address_space_left();
    return left ? std::min(resident, std::min(*left, resident) + held) : resident;
  }

  void release_spare_memory() override { ::malloc_trim(0); }

  std::unique_ptr<Thunk> prepare(const Kernel& kernel) override { return kernel_thunk_for(kernel); }

  std::unique_ptr<Thunk> prepare(const LibraryCall& call) override {
    if (call.op == &sort_op) return prepare_sort(call);
    if (call.op == &compact_op) return prepare_compact(call);
    if (call.op == &search_op) return prepare_search(call);
    if (call.op == &attention_op) return prepare_attention(call);
    if (call.op == &window_product_op) return prepare_window_product(call);
    if (call.op == &vector_product_op) return prepare_vector_product(call);
    if (call.op == &normal_product_op) return prepare_normal_product(call);
    if (call.op == &gemm_epilogue_op) return prepare_epilogue(call);
    if (call.op == &fft_op) return prepare_transform(call);
    if (call.op == &routine_op) return prepare_routine(call);
    if (call.op == &lapack_op) return prepare_lapack(call);
    return call.op == &gemm_op ? prepare_matmul(call) : prepare_scatter(call);
  }
  std::unique_ptr<Thunk> prepare(const KernelLoop& loop) override { return loop_thunk_for(loop); }

  bool gains_from(const KernelLoop& loop) override {
    const auto* tiles = std::get_if<ByTile>(&loop.order);
    return tiles != nullptr ? gains_from_tiles(loop, *tiles)
                            : std::holds_alternative<ByPoint>(loop.order);
  }

  Description describe(const KernelLoop& loop) override {
    return {loop_thunk_for(loop)->describe()};
  }

  Description describe(const LibraryCall& call) override {
    if (call.op == &gemm_op) return {uses_blas(call) ? "OpenBLAS" : "tiles"};
    if (call.op == &gemm_epilogue_op)
      return {text(describe(Epilogue(call).product).schedule, ", and the epilogue on each patch")};
    if (call.op == &vector_product_op) return {"vectors, times four lines at once"};
    if (call.op == &normal_product_op) return {"both products, a few rows at a time"};
    if (call.op == &fft_op) return {"a line in each lane"};
    if (call.op == &attention_op) return {"an online softmax, with a query in each lane"};
    if (call.op == &window_product_op) return {describe_window_product(call)};
    if (call.op == &lapack_op) return {describe_lapack(call)};
    if (call.op == &routine_op)
      return {text(detail::info(Worksheet(call).options.routine).name, ", each in a lane")};
    return {call.op == &sort_op ? "VQSort" : "in order"};
  }
  Description describe(const Kernel& kernel) override {
    return {kernel_thunk_for(kernel)->describe(kernel), print(kernel)};
  }

  std::unique_ptr<NativeQueue> make_queue(bool /*is_default*/) override {
    return std::make_unique<HostQueue>();
  }

  void synchronize() override {}
};

}  // namespace
}  // namespace cpu

Backend& cpu_backend() {
  static auto* const backend = new cpu::CpuBackend;
  return *backend;
}

}  // namespace strida::detail
