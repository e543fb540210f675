// The CPU as a device.
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <fstream>

#include "backends/cpu/interpreter/interpreter.hpp"
#include "backends/cpu/interpreter/one_pass.hpp"
#include "backends/cpu/library/calls.hpp"
#include "core/heap_bytes.hpp"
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

class Interpreted final : public CpuThunk {
 public:
  explicit Interpreted(const Kernel& kernel)
      : code_(kernel),
        kernel_(code_.blocking.threads != 0 ? kernel : Kernel{}),
        workspace_(kernel.buffers.size()) {}

  std::vector<size_t> workspace_bytes() const override {
    if (code_.blocking.splits == 1) return {};
    return {code_.blocking.tile_count * code_.blocking.splits * Interpreter::split_bytes(code_)};
  }

  void run(Queue& /*queue*/, std::byte* const* buffers, const uint64_t* arguments) override {
    if (code_.blocking.threads != 0 && code_.blocking.threads != threads())
      code_ = Bytecode(kernel_);
    const int64_t tiles = code_.blocking.tile_count;
    if (code_.blocking.splits > 1) {
      run_split(buffers, arguments);
    } else if (tiles <= code_.blocking.tiles_in_a_task) {
      Interpreter(code_, buffers, arguments).run_tiles(0, tiles);
    } else {
      const int64_t tasks = task_count(ceil_div(tiles, code_.blocking.tiles_in_a_task));
      const auto start_of = [&](int64_t task) {
        return static_cast<int64_t>(Int128{tiles} * task / tasks);
      };
      run_tasks(tasks, [&](int64_t task) {
        Interpreter(code_, buffers, arguments).run_tiles(start_of(task), start_of(task + 1));
      });
    }
  }

  size_t bytes() const override {
    return sizeof(*this) + code_.bytes() + heap_bytes(kernel_.index_exprs, kernel_.instructions);
  }

  std::string describe(const Kernel& kernel) const override {
    return code_.blocking.describe(kernel);
  }

 private:
  void run_split(std::byte* const* buffers, const uint64_t* arguments) const {
    const int64_t tiles = code_.blocking.tile_count;
    const int64_t splits = code_.blocking.splits;
    const size_t bytes = Interpreter::split_bytes(code_);
    std::byte* const saved = buffers[workspace_];
    run_tasks(tiles * splits, [&](int64_t task) {
      Interpreter(code_, buffers, arguments)
          .run_split(task / splits, task % splits, &saved[task * bytes]);
    });
    Interpreter joiner(code_, buffers, arguments);
    for (int64_t tile = 0; tile < tiles; ++tile)
      joiner.join_splits(tile, &saved[tile * splits * bytes]);
  }

  Bytecode code_;
  Kernel kernel_;     ///< Kept only if a new thread count calls for new code.
  size_t workspace_;  ///< The number of the buffer for what the splits save.
};

std::unique_ptr<CpuThunk> thunk_for(const Kernel& kernel) {
  if (auto direct = prepare_one_pass(kernel)) return direct;
  return std::make_unique<Interpreted>(kernel);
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
                 .argument_bytes = SIZE_MAX}) {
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

  std::unique_ptr<Thunk> prepare(const Kernel& kernel) override { return thunk_for(kernel); }

  std::unique_ptr<Thunk> prepare(const LibraryCall& call) override {
    if (call.op == &sort_op) return prepare_sort(call);
    if (call.op == &compact_op) return prepare_compact(call);
    return call.op == &gemm_op ? prepare_matmul(call) : prepare_scatter(call);
  }
  Description describe(const LibraryCall& call) override {
    if (call.op == &gemm_op) return {uses_blas(call) ? "OpenBLAS" : "tiles"};
    return {call.op == &sort_op ? "VQSort" : "in order"};
  }
  Description describe(const Kernel& kernel) override {
    return {thunk_for(kernel)->describe(kernel), print(kernel)};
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
