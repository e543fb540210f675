// Strida beside a user's own SYCL queues, buffers and kernels.
#include <future>

#include <strida/kernel.hpp>
#include <strida/sycl.hpp>

#include "own_code/from_the_host_compiler.hpp"
#include "support/harness.hpp"

namespace {

static_assert(st::dtype_of<sycl::half> == DType::Float16);

/// Holds a queue back until it is opened. If anything waits for that queue first, the test fails.
class Gate {
 public:
  explicit Gate(sycl::queue queue) {
    queue.submit([&](sycl::handler& handler) {
      handler.host_task([opened = opened_.get_future().share(), gave_up = gave_up_] {
        *gave_up = opened.wait_for(std::chrono::seconds(20)) != std::future_status::ready;
      });
    });
  }
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;
  ~Gate() {
    EXPECT_FALSE(*gave_up_) << "something waited for the queue";
    opened_.set_value();
  }

 private:
  std::promise<void> opened_;
  std::shared_ptr<std::atomic<bool>> gave_up_ = std::make_shared<std::atomic<bool>>(false);
};

class Sycl : public OnDevice {};
INSTANTIATE_TEST_SUITE_P(On, Sycl, testing::Values("sycl:0"), name_of_device);

TEST_P(Sycl, TheUsersBufferQueueAndKernelSlotInWithNoCopyOrWait) {
  const sycl::device native = st::sycl_queue(device).get_device();
  for (sycl::queue own :
       {sycl::queue(native, sycl::property::queue::in_order{}), sycl::queue(native)}) {
    float* buffer = sycl::malloc_device<float>(6, own);
    const st::Stream stream = st::adopt_sycl_queue(own);
    EXPECT_EQ(stream.device(), device);
    const st::UseStream use(stream);
    EXPECT_EQ(st::sycl_queue(device), own);
    const Tensor t = st::wrap(buffer, {3, 2}, device, [=](float* data) { sycl::free(data, own); });
    {
      const Gate gate(own);
      const Meter meter;
      t.assign(10);
      const auto span = t.transpose().span<float, 2>();
      own.parallel_for(sycl::range<2>(2, 3), [=](sycl::id<2> at) { span(at[0], at[1]) += at[0]; });
      t *= 2;
      EXPECT_EQ(meter.bytes(), 0);
    }
    EXPECT_HOLDS(t, {20, 22, 20, 22, 20, 22});
  }
  EXPECT_EQ(st::adopt_sycl_queue(st::sycl_queue(device)), st::Stream::default_of(device));
  EXPECT_ERROR(st::adopt_sycl_queue(sycl::queue(sycl::context(native), native)), DeviceError,
               "context of its own");
  EXPECT_ERROR(st::sycl_queue(st::Device()), DeviceError, "cpu is not a sycl device");
}

TEST_P(Sycl, QueuesOverlapOnOtherChunksOfTheSameTensor) {
  const Tensor t = st::zeros({2, 1000}, on());
  const st::Stream held(device);
  {
    const Gate gate(st::sycl_queue(held));
    {
      const st::UseStream use(held);
      t(0) += 5;
    }
    t(1).copy_from(st::ones({1000}));
    t(1) += 5;
    EXPECT_EQ(t.at<float>(1, 999), 6);
    EXPECT_FALSE(held.record().is_done());
  }
  EXPECT_EQ(t.at<float>(0, 999), 5);
}

TEST_P(Sycl, AFailureOfQueuedWorkIsThrownByTheNextWait) {
  st::sycl_queue(device).submit([](sycl::handler& handler) {
    handler.host_task([] { throw sycl::exception(sycl::errc::runtime, "it broke"); });
  });
  EXPECT_ERROR(device.synchronize(), DeviceError, "it broke");
  EXPECT_HOLDS(list<int>({1}) + 1, {2});
}

TEST(Icpx, AgreesWithTheHostCompilerOnRecordTypes) {
  EXPECT_EQ(st::dtype_of<shared::Sample>, shared::sample_dtype());
}

}  // namespace
