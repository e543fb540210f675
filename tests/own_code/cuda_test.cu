// Strida beside a user's own CUDA streams, buffers, kernels and graphs.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cuda/std/mdspan>
#include <thread>

#include <strida/cuda.hpp>
#include <strida/detail/exchange.hpp>
#include <strida/kernel.hpp>

#include "own_code/from_the_host_compiler.hpp"
#include "support/harness.hpp"

#define ASSERT_CUDA(call) ASSERT_EQ(call, cudaSuccess)

namespace cuda_test {

static_assert(st::dtype_of<const __half> == DType::Float16);
static_assert(st::dtype_of<__nv_bfloat16> == DType::BFloat16);

/// Spins until `flags[0]` is set. After about five seconds it gives up, and says so in `flags[1]`.
__global__ void hold(volatile int* flags) {
  for (const long long start = clock64(); flags[0] == 0;) {
    if (clock64() - start > 10'000'000'000) {
      flags[1] = 1;
      return;
    }
  }
}

__global__ void add_row_numbers(st::Span<float, 2> span) {
  span(blockIdx.x, threadIdx.x) += blockIdx.x;
}

void run_unmarked_lambda(const Tensor& t) {
  st::generate<float, 1>(t, [](int64_t i) { return std::to_string(i * 10).size(); });
}

void run_device_lambda(const Tensor& t) {
  st::generate<float, 1>(t, [] __device__(int64_t i) { return __popcll(i); });
}

}  // namespace cuda_test

namespace {

/// Holds a stream back until it is opened. If anything waits for that stream first, the test fails.
class Gate {
 public:
  Gate() { cudaHostAlloc(const_cast<int**>(&flags_), 2 * sizeof(int), cudaHostAllocMapped); }
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;
  ~Gate() {
    open();
    cudaFreeHost(const_cast<int*>(flags_));
  }

  void close(cudaStream_t stream) const {
    flags_[0] = 0;
    flags_[1] = 0;
    cuda_test::hold<<<1, 1, 0, stream>>>(flags_);
  }
  void open() const {
    EXPECT_EQ(flags_[1], 0) << "something waited for the stream";
    flags_[0] = 1;
  }

 private:
  volatile int* flags_ = nullptr;
};

class Cuda : public OnDevice {};
INSTANTIATE_TEST_SUITE_P(On, Cuda, testing::Values("cuda:0"), name_of_device);

// Loading a kernel or allocating may wait for the whole GPU, so each test has a round to warm up.

TEST_P(Cuda, TheUsersBufferStreamAndKernelSlotInWithNoCopyOrWait) {
  cudaStream_t own = nullptr;
  float* buffer = nullptr;
  ASSERT_CUDA(cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking));
  ASSERT_CUDA(cudaMalloc(&buffer, 6 * sizeof(float)));
  const Gate gate;
  bool freed = false;
  const st::Stream stream = st::adopt_cuda_stream(own);
  Tensor result;
  {
    const st::UseStream use(stream);
    EXPECT_EQ(st::cuda_stream(device), own);
    const Tensor t = st::wrap(buffer, {3, 2}, device,
                              [&](float* data) { freed = cudaFree(data) == cudaSuccess; });
    for (const bool warm : {false, true}) {
      if (warm) gate.close(own);
      const Meter meter;
      t.assign(10);
      cuda_test::add_row_numbers<<<2, 3, 0, own>>>(t.transpose().span<float, 2>());
      t *= 2;
      EXPECT_EQ(meter.bytes(), 0);
      EXPECT_EQ(t.data<float>(), buffer);
      if (warm) gate.open();
    }
    result = t + 0;
  }
  EXPECT_TRUE(freed);
  ASSERT_CUDA(cudaStreamDestroy(own));  // Before the handle goes, and before the result is read.
  EXPECT_HOLDS(result, {20, 22, 20, 22, 20, 22});
  EXPECT_EQ(st::adopt_cuda_stream(nullptr), st::Stream::default_of(device));
  EXPECT_ERROR(st::cuda_stream(st::Device()), DeviceError, "cpu is not a cuda device");
}

TEST_P(Cuda, TransfersOverlapWorkOnOtherChunksOfTheSameTensors) {
  const Tensor host = st::zeros({3, 100000}, {.memory = st::Memory::Pinned});
  const Tensor pageable = st::full({100000}, 3.0F);
  const Tensor t = st::zeros(host.shape(), on());
  const st::Stream copies(device);
  const st::Stream work(device);
  const Gate gate;
  for (const bool warm : {false, true}) {
    host.assign(st::arange(3)(st::all_of_axis, st::newaxis));
    if (warm) gate.close(st::cuda_stream(work));
    {
      const st::UseStream use(work);
      t(0).copy_from(host(0));
      t(0) += 5;
      t(2).copy_from(pageable);
      host(0).copy_from(t(0));
    }
    const st::UseStream use(copies);
    t(1).copy_from(host(1));
    t(1) += 5;
    host(1).copy_from(t(1));
    EXPECT_EQ(host.at<float>(1, 99999), 6);
    if (warm) {
      EXPECT_FALSE(work.record().is_done());
      gate.open();
    }
    EXPECT_EQ(host.at<float>(0, 99999), 5);
    EXPECT_EQ(t.at<float>(2, 99999), 3);
    device.synchronize();
  }
}

TEST_P(Cuda, AWaitIsForTheUseThatConflictsAndNotForLaterWork) {
  const Tensor x = st::zeros({10}, on());
  const st::Stream a(device);
  const Gate gate;
  for (const bool warm : {false, true}) {
    {
      const st::UseStream use(a);
      x += 1;
    }
    if (warm) gate.close(st::cuda_stream(a));
    EXPECT_EQ(x.at<float>(9), warm ? 2 : 1);
  }
}

TEST_P(Cuda, ADeviceSpanOfSharedMemoryDoesNotWait) {
  const Tensor t = st::zeros({2, 1}, {.device = device, .memory = st::Memory::Shared});
  const Gate gate;
  for (const bool warm : {false, true}) {
    if (warm) gate.close(nullptr);
    t += 1;
    cuda_test::add_row_numbers<<<2, 1>>>(t.device_span<float, 2>());
  }
  gate.open();
  EXPECT_EQ((t.span<float, 2>()(1, 0)), 4);
}

TEST_P(Cuda, AnExportIsOrderedForTheConsumersStream) {
  cudaStream_t own = nullptr;
  ASSERT_CUDA(cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking));
  const Tensor t = st::zeros({1}, on());
  const Tensor landing = st::zeros({1}, {.memory = st::Memory::Pinned});
  auto* seen = landing.data<float>();
  const st::Stream producer(device);
  const Gate gate;
  t += 0;
  const std::pair<std::optional<std::intptr_t>, cudaStream_t> consumers[] = {
      {std::nullopt, cudaStreamLegacy},
      {1, cudaStreamLegacy},
      {2, cudaStreamPerThread},
      {reinterpret_cast<std::intptr_t>(own), own},
      {-1, own}};
  float written = 0;
  for (const auto& [number, consumer] : consumers) {
    device.synchronize();
    const st::UseStream use(producer);
    EXPECT_EQ(st::dlpack_stream(device),
              reinterpret_cast<std::intptr_t>(st::cuda_stream(producer)));
    gate.close(st::cuda_stream(producer));
    t += 1;
    const void* data = st::detail::describe_for_export(t, number, true).data;
    ASSERT_CUDA(cudaMemcpyAsync(seen, data, sizeof(float), cudaMemcpyDeviceToHost, consumer));
    if (number != -1) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
      EXPECT_EQ(cudaStreamQuery(consumer), cudaErrorNotReady);
      gate.open();
      ++written;
    }
    ASSERT_CUDA(cudaStreamSynchronize(consumer));
    EXPECT_EQ(*seen, written);
    gate.open();
  }
  ASSERT_CUDA(cudaStreamDestroy(own));
}

TEST_P(Cuda, AGraphReplaysStridasWorkAndKeepsItsTemporaries) {
  for (const unsigned flags : {cudaStreamDefault, cudaStreamNonBlocking}) {
    cudaStream_t own = nullptr;
    ASSERT_CUDA(cudaStreamCreateWithFlags(&own, flags));
    const Tensor x = st::ones({1 << 20}, on());
    const Tensor total = st::zeros({}, {.memory = st::Memory::Pinned});
    const auto step = [&] {
      const Tensor doubled = x * 2;     // A tensor that is gone before the graph runs.
      x.assign(st::flip(x) + doubled);  // The planner's temporary.
      total.copy_from(st::mean(x));     // A split reduction's workspace, and a transfer.
    };
    step();
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t ready = nullptr;
    ASSERT_CUDA(cudaStreamBeginCapture(own, cudaStreamCaptureModeGlobal));
    {
      const st::UseStream use(st::adopt_cuda_stream(own));
      step();
      EXPECT_ERROR(x.at<float>(0), DeviceError, "being captured");
    }
    ASSERT_CUDA(cudaStreamEndCapture(own, &graph));
    ASSERT_CUDA(cudaGraphInstantiate(&ready, graph, 0));
    ASSERT_CUDA(cudaGraphDestroy(graph));
    EXPECT_EQ(total.item<float>(), 3);

    std::vector<Tensor> bystanders;  // They take whatever the pool has.
    for (int i = 0; i < 24; ++i)
      bystanders.push_back(st::zeros({i < 8 ? 1 << 20 : 16 * (i - 7)}, on()));
    device.synchronize();
    for (int i = 0; i < 3; ++i) ASSERT_CUDA(cudaGraphLaunch(ready, own));
    device.synchronize();
    EXPECT_EQ(total.item<float>(), 81);
    for (const Tensor& bystander : bystanders) EXPECT_FALSE(st::any(bystander));
    ASSERT_CUDA(cudaGraphExecDestroy(ready));
    ASSERT_CUDA(cudaStreamDestroy(own));
  }
}

TEST_P(Cuda, ACompiledFunctionGoesIntoTheUsersGraphWithItsLoops) {
  const auto straight =
      st::compile([](const Tensor& x) { x.assign(st::eval(x.flip() + 1).flip() * 1); });
  const auto doubling = st::compile([](const Tensor& x, const Tensor& limit) {
    st::while_loop([&](const Tensor& y) { return st::max(y) < limit; },
                   [](const Tensor& y) { y *= 2; }, x);
    limit *= 10;
  });
  for (const bool is_warm : {false, true}) {
    cudaStream_t own = nullptr;
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t ready = nullptr;
    ASSERT_CUDA(
        cudaStreamCreateWithFlags(&own, is_warm ? cudaStreamDefault : cudaStreamNonBlocking));
    const Tensor x = st::zeros({1 << 16}, on()), limit = list<float>({10});
    device.synchronize();
    ASSERT_CUDA(cudaStreamBeginCapture(own, cudaStreamCaptureModeGlobal));
    {
      const st::UseStream use(st::adopt_cuda_stream(own));
      straight(x);
      doubling(x, limit);
      straight(x);
    }
    ASSERT_CUDA(cudaStreamEndCapture(own, &graph));
    ASSERT_CUDA(cudaGraphInstantiate(&ready, graph, 0));
    EXPECT_FALSE(st::any(x));
    for (const float expected : {17.0F, 145.0F}) {
      ASSERT_CUDA(cudaGraphLaunch(ready, own));
      doubling(st::ones({1 << 16}, on()), list<float>({1000}));  // It has memory of its own.
      device.synchronize();
      EXPECT_TRUE(st::all(x == expected));
    }
    ASSERT_CUDA(cudaGraphExecDestroy(ready));
    ASSERT_CUDA(cudaGraphDestroy(graph));
    ASSERT_CUDA(cudaStreamDestroy(own));
  }
}

TEST_P(Cuda, ACompiledWhileLoopDoesNotMakeTheHostWait) {
  const auto halve = st::compile([](const Tensor& x) {
    st::while_loop([](const Tensor& y) { return st::max(y) > 1; }, [](const Tensor& y) { y /= 2; },
                   x);
  });
  const Tensor x = st::ones({1000}, on());
  const Gate gate;
  for (const bool is_warm : {false, true}) {
    x.assign(768);
    if (is_warm) gate.close(st::cuda_stream(device));
    halve(x);
    if (is_warm) gate.open();
    EXPECT_TRUE(st::all(x == 0.75));
  }
}

TEST_P(Cuda, AGraphReplaysTheLibrariesWork) {
  const st::Stream stream(device);
  const Tensor power = st::eye(64, on());
  const Tensor twice = power * 2;
  const Tensor keys = counting({2, 1 << 21});
  const auto step = [&] {
    power.assign(st::matmul(power, twice));
    keys.assign(st::sort(-keys));
  };
  step();
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t ready = nullptr;
  {
    const st::UseStream use(stream);
    ASSERT_CUDA(cudaStreamBeginCapture(st::cuda_stream(stream), cudaStreamCaptureModeGlobal));
    step();
    ASSERT_CUDA(cudaStreamEndCapture(st::cuda_stream(stream), &graph));
  }
  ASSERT_CUDA(cudaGraphInstantiate(&ready, graph, 0));
  for (int i = 0; i < 3; ++i) ASSERT_CUDA(cudaGraphLaunch(ready, st::cuda_stream(stream)));
  stream.synchronize();
  EXPECT_TRUE(st::all(power == st::eye(64) * 16));
  EXPECT_TRUE(st::all(keys == counting({2, 1 << 21})));
  ASSERT_CUDA(cudaGraphExecDestroy(ready));
  ASSERT_CUDA(cudaGraphDestroy(graph));
}

TEST_P(Cuda, AGraphMayBranchAndLetsGoOfItsTensorsWhenItIsDestroyed) {
  const st::Stream trunk(device);
  const st::Stream branch(device);
  const Tensor y = st::zeros({1000}, on());
  const Tensor memory = st::zeros({1000}, on());
  bool deleted = false;
  cudaGraph_t graph = nullptr;
  {
    const Tensor x =
        st::wrap(memory.data<float>(), {1000}, device, [&](float*) { deleted = true; });
    const st::UseStream use(trunk);
    ASSERT_CUDA(cudaStreamBeginCapture(st::cuda_stream(trunk), cudaStreamCaptureModeGlobal));
    branch.wait(trunk.record());
    x += 1;
    {
      const st::UseStream use_branch(branch);
      y.assign(x * 2);
    }
    x += y;  // Which also joins the branch.
    ASSERT_CUDA(cudaStreamEndCapture(st::cuda_stream(trunk), &graph));
  }
  cudaGraphExec_t ready = nullptr;
  ASSERT_CUDA(cudaGraphInstantiate(&ready, graph, 0));
  for (int i = 0; i < 2; ++i) ASSERT_CUDA(cudaGraphLaunch(ready, st::cuda_stream(trunk)));
  trunk.synchronize();  // A graph's launches are the user's to order.
  EXPECT_EQ(y.at<float>(999), 8);
  EXPECT_FALSE(deleted);
  ASSERT_CUDA(cudaGraphExecDestroy(ready));
  ASSERT_CUDA(cudaGraphDestroy(graph));
  for (int tries = 0; tries < 500 && !deleted; ++tries) {  // CUDA tells of it from its own thread.
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    device.synchronize();
  }
  EXPECT_TRUE(deleted);
}

TEST_P(Cuda, FreeingABlockSpoilsNoOtherThreadsCapture) {
  constexpr int64_t bytes = 1 << 30;
  const auto free_bytes = [] {
    size_t free = 0;
    size_t total = 0;
    cudaMemGetInfo(&free, &total);
    return static_cast<int64_t>(free);
  };
  const Tensor rows = st::zeros({2, 2}, on());
  const auto span = rows.span<float, 2>();
  st::set_pool_limit(device, 0);
  for (const unsigned flags : {cudaStreamDefault, cudaStreamNonBlocking}) {
    cudaStream_t own = nullptr;
    cudaGraph_t graph = nullptr;
    ASSERT_CUDA(cudaStreamCreateWithFlags(&own, flags));
    Tensor block = st::ones({bytes / 4}, on());
    Tensor pinned = st::ones({1000}, {.device = device, .memory = st::Memory::Pinned});
    const int64_t before = free_bytes();
    ASSERT_CUDA(cudaStreamBeginCapture(own, cudaStreamCaptureModeGlobal));
    cuda_test::add_row_numbers<<<2, 2, 0, own>>>(span);
    std::thread([&] { block = Tensor(); }).join();
    pinned = Tensor();
    EXPECT_EQ(cudaStreamEndCapture(own, &graph), cudaSuccess);
    st::release_memory(device);
    EXPECT_GT(free_bytes() - before, bytes / 2);
    cudaGraphDestroy(graph);
    cudaStreamDestroy(own);
  }
  st::set_pool_limit(device, std::nullopt);
}

TEST_P(Cuda, AThreadWaitsForAKernelOnAnothersPerThreadStream) {
  const Gate gate;
  const Tensor t = st::zeros({2, 2}, {.device = device, .memory = st::Memory::Shared});
  const st::UseStream use(st::adopt_cuda_stream(cudaStreamPerThread, device));
  const auto span = t.device_span<float, 2>();
  cuda_test::add_row_numbers<<<2, 2, 0, cudaStreamPerThread>>>(span);
  gate.close(cudaStreamPerThread);
  cuda_test::add_row_numbers<<<2, 2, 0, cudaStreamPerThread>>>(span);
  std::thread reader([&] { EXPECT_EQ(t.data<const float>()[3], 2); });
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  gate.open();
  reader.join();
}

TEST_P(Cuda, ALambdaRunsWhereItIsMarkedFor) {
  const Tensor here = st::zeros({4});
  const Tensor there = st::zeros({4}, on());
  cuda_test::run_unmarked_lambda(here);
  cuda_test::run_device_lambda(there);
  EXPECT_HOLDS(here, {1, 2, 2, 2});
  EXPECT_HOLDS(there, {0, 1, 1, 2});
  EXPECT_ERROR(cuda_test::run_unmarked_lambda(there), DeviceError, "mark it STRIDA_HOST_DEVICE");
  EXPECT_ERROR(cuda_test::run_device_lambda(here), DeviceError, "cannot run on the cpu");
}

TEST(Nvcc, AgreesWithTheHostCompilerOnRecordTypes) {
  EXPECT_EQ(st::dtype_of<shared::Sample>, shared::sample_dtype());
}

TEST(Nvcc, SpansConvertToAndFromItsMdspan) {
  using Extents = cuda::std::dextents<int, 2>;
  const Tensor t = st::reshape(st::arange(0.0, 6.0), {2, 3});
  const cuda::std::mdspan<const float, Extents, cuda::std::layout_stride> strided =
      t.transpose().span<float, 2>();
  EXPECT_EQ(strided(2, 1), 5);
  const cuda::std::mdspan<float, cuda::std::extents<size_t, 2, 3>> fixed = t.span<float, 2>();
  EXPECT_EQ(fixed(1, 0), 3);
  EXPECT_HOLDS(st::wrap(st::Span<const float, 2>(strided)), {3, 2}, {0, 3, 1, 4, 2, 5});
  const auto as_dense = [](cuda::std::mdspan<float, Extents> view) { return view.size(); };
  EXPECT_ERROR(as_dense(t.transpose().span<float, 2>()), ShapeError, "cannot express");
  EXPECT_ERROR(decltype(strided)(t.flip().span<float, 2>()), ShapeError, "strides (-3, -1)");
  EXPECT_ERROR(decltype(fixed)(t.reshape({3, 2}).span<float, 2>()), ShapeError, "shape (3, 2)");
}

}  // namespace
