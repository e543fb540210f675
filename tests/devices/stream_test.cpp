// Streams never show in results. The tests that hold a stream back, and so prove that nothing waits
// for it, are in own_code/.
#include <optional>
#include <thread>

#include "support/harness.hpp"

namespace {

class Streams : public OnDevice {
 protected:
  void SetUp() override {
    OnDevice::SetUp();
    if (!IsSkipped() && !HasFailure())
      ballast_ = st::ones({device.is_gpu() ? 1 << 26 : 1 << 19}, on());
  }

  /// Queues some milliseconds of work, so that a missing wait shows.
  void delay() const {
    for (int i = 0; i < 20; ++i) ballast_.assign(st::sin(ballast_));
  }

 private:
  Tensor ballast_;
};
INSTANTIATE_TEST_SUITE_P(On, Streams, testing::ValuesIn(device_ids()), name_of_device);

TEST_P(Streams, AreCurrentForAScopeOfOneThread) {
  const st::Stream outer(device);
  const st::Stream inner(device);
  EXPECT_EQ(outer.device(), device);
  EXPECT_NE(outer, inner);
  {
    const st::UseStream use_outer(outer);
    {
      const st::UseStream use_inner(inner);
      EXPECT_EQ(st::Stream::current(device), inner);
    }
    EXPECT_EQ(st::Stream::current(device), outer);
    std::jthread([&] { EXPECT_EQ(st::Stream::current(device), st::Stream::default_of(device)); });
  }
  EXPECT_EQ(st::Stream::current(device), st::Stream::default_of(device));
  EXPECT_ERROR(st::UseStream(st::Stream()), Error, "default-constructed");
  EXPECT_ERROR(outer.wait(st::Event()), Error, "default-constructed");
}

TEST_P(Streams, ReadsFollowWritesAndWritesFollowReads) {
  const st::Stream a(device);
  const st::Stream b(device);
  const Tensor x = st::zeros({1000}, on());
  const Tensor seen = st::zeros({1000}, on());
  for (int round = 1; round <= 3; ++round) {  // The first compiles, which hides a race.
    {
      const st::UseStream use(a);
      delay();
      x.assign(round);
    }
    {
      const st::UseStream use(b);
      seen.assign(x);
      delay();
      seen += x;
    }
    x.assign(-1);
    EXPECT_EQ(seen.at<float>(999), 2 * round);
  }
}

TEST_P(Streams, MemoryIsNotReusedWhileQueuedWorkReadsIt) {
  const Tensor total = st::zeros({}, on());
  for (int round = 0; round < 12; ++round) {
    std::optional<Tensor> x = st::ones({50000}, on());
    {
      const st::UseStream use{st::Stream(device)};  // The stream goes too, with its work queued.
      delay();
      total += st::sum(*x);
    }
    x.reset();
    const st::UseStream use{st::Stream(device)};
    for (int i = 0; i < 6; ++i) st::zeros({50000}, on());
  }
  EXPECT_EQ(total.item<float>(), 12 * 50000);
}

TEST_P(Streams, APipelineOfChunksThroughPinnedMemoryGivesWhatOneStreamWould) {
  const st::Options pinned = {.memory = st::Memory::Pinned};
  const Tensor input = st::eval(st::reshape(st::arange(0.0, 40 * 3000.0), {40, 3000}), pinned);
  const Tensor expected = input * 2 + 1;
  const Tensor output = st::zeros(input.shape(), pinned);
  const Tensor buffers = st::empty({2, 3000}, on());
  const st::Stream up(device);
  const st::Stream work(device);
  const st::Stream down(device);
  const auto on_stream = [](const st::Stream& stream, const auto& action) {
    const st::UseStream use(stream);
    action();
  };
  for (int i = 0; i < 40; ++i) {
    if (i % 20 == 19) on_stream(up, [&] { delay(); });
    on_stream(up, [&] { buffers(i % 2).copy_from(input(i)); });
    on_stream(work, [&] { buffers(i % 2) = buffers(i % 2) * 2 + 1; });
    on_stream(down, [&] { output(i).copy_from(buffers(i % 2)); });
  }
  input.assign(0);  // On the CPU, which must wait for the uploads.
  EXPECT_TRUE(same(output, expected));
}

TEST_P(Streams, EventsMarkTheWorkBeforeThem) {
  const st::Stream a(device);
  const st::Stream b(device);
  const Tensor flag = st::zeros({}, {.device = device, .memory = st::Memory::Shared});
  const auto* raw = flag.data<const float>();
  for (int round = 1; round <= 2; ++round) {
    const st::UseStream use(a);
    delay();
    flag += 1;
    const st::Event event = a.record();
    b.wait(event);
    b.synchronize();
    EXPECT_EQ(*raw, round);
    event.synchronize();
    EXPECT_TRUE(event.is_done());
    EXPECT_EQ(event.device(), device);
    st::Stream(st::Device()).wait(event);
  }
  {
    const st::UseStream use(b);
    delay();
    flag += 1;
  }
  device.synchronize();
  EXPECT_EQ(*raw, 3);
}

TEST_P(Streams, ADeleterRunsAfterTheWorkOfEveryStream) {
  const Tensor memory = st::zeros({10}, {.device = device, .memory = st::Memory::Shared});
  for (int round = 1; round <= 2; ++round) {
    float at_deletion = 0;
    Tensor wrapped =
        st::wrap(memory.data<float>(), {10}, device, [&](float* data) { at_deletion = data[9]; });
    {
      const st::UseStream use{st::Stream(device)};
      delay();
      wrapped += 1;
    }
    wrapped = Tensor();
    EXPECT_EQ(at_deletion, round);
  }
}

TEST_P(Streams, EightThreadsShareInputsAndATarget) {
  const Tensor shared = counting({100, 500}, DType::Int32);
  const Tensor totals = st::zeros({8}, on(DType::Int64));
  const st::Stream common(device);
  std::vector<std::jthread> threads(8);
  for (int i = 0; i < 8; ++i) {
    threads[i] = std::jthread([&, i] {
      for (int round = 0; round < 30; ++round) {
        const st::UseStream use(round % 3 == 0 ? common : st::Stream(device));
        totals(i) += st::sum(st::eval(shared * 2 + i));
      }
    });
  }
  threads.clear();
  for (int i = 0; i < 8; ++i)
    EXPECT_EQ(totals.at<int64_t>(i), 30 * shared.size() * (shared.size() - 1 + i));
}

}  // namespace
