// A replay's memory, its threads and its streams; and the program that it runs.
#include <thread>

#include "program/tracer.hpp"
#include "support/harness.hpp"
#include "support/probe.hpp"

namespace {

DEVICE_SUITE(Replays);

/// Three tensors of its own, of which two are in use at a time.
Expr three_steps(const Tensor& x, st::Scalar s) {
  const Tensor a = x + s;
  const Tensor b = a.flip() * 2;
  const Tensor c = b.flip() - s;
  return c + 1;
}

TEST_P(Replays, AllocateOnlyTheirResultsAndPlanNothing) {
  const WithoutPasses as_traced;
  const auto f = st::compile(three_steps);
  const Tensor x = counting({1024});
  const Meter first;
  f(x, st::Scalar(0));
  EXPECT_EQ(first.bytes(), 3 * 4096);
  for (int s = 1; s < 8; ++s) {
    const Meter meter;
    const Tensor y = f(x, st::Scalar(s));
    EXPECT_EQ(meter.bytes(), 4096);
    EXPECT_EQ(meter.launches(), 4);
    EXPECT_EQ(meter.plans() + meter.loads() + meter.traces(), 0);
    EXPECT_TRUE(same(y, 2 * x + s + 1));
  }
}

TEST_P(Replays, GiveUpTheirIdleMemoryWhenItIsWanted) {
  const WithoutPasses as_traced;
  const auto f = st::compile(three_steps);
  const Tensor x = counting({1024});
  for (int round = 0; round < 4; ++round) {
    f(x, st::Scalar(1));
    f(x, st::Scalar(1));
    if (round % 2 == 0) {
      st::release_memory(device);
    } else {
      EXPECT_ERROR(st::empty({int64_t{1} << 46}, on()), OutOfMemory, "no room");
    }
    const Tensor in_its_place = st::zeros({2048}, on());
    const Meter meter;
    const Tensor y = f(x, st::Scalar(1));
    EXPECT_EQ(meter.bytes(), 3 * 4096);
    EXPECT_TRUE(same(y, 2 * x + 2));
    EXPECT_FALSE(st::any(in_its_place));
  }
}

TEST_P(Replays, WriteNothingIfThereIsNoRoom) {
  const WithoutPasses as_traced;
  // Some systems promise the CPU any memory that fits in the address space.
  const int64_t rows = int64_t{1} << (on_cpu() ? 45 : 38);
  const auto f = st::compile([=](const Tensor& x) {
    x += 1;
    x += st::ones({rows, 2}, {.device = x.device()})(5);
  });
  const Tensor x = counting({2});
  EXPECT_ERROR(f(x), OutOfMemory, "no room");
  EXPECT_HOLDS(x, {0, 1});
}

TEST_P(Replays, ThreadsShareOneFunctionAndOneTrace) {
  const auto draw =
      st::compile([this](st::random::Key key) { return st::random::uniform(key, {4}, on()); });
  const auto f = st::compile(three_steps);
  const Meter meter;
  std::vector<std::thread> threads;
  threads.reserve(4);
  for (int number = 0; number < 4; ++number) {
    threads.emplace_back([&, number] {
      const st::UseStream use(number % 2 == 0 ? st::Stream(device)
                                              : st::Stream::default_of(device));
      for (int i = 0; i < 30; ++i) {
        const Tensor x = counting({5000}) + number;
        EXPECT_TRUE(same(f(x, st::Scalar(i)), 2 * x + i + 1));
        EXPECT_TRUE(
            same(draw(st::random::Key(i)), st::random::uniform(st::random::Key(i), {4}, on())));
        if (i % 10 == number) st::release_memory(device);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(meter.traces(), 2);
}

TEST_P(Replays, StreamsAreOrderedByWhatACallReadsAndWrites) {
  const Tensor total = st::zeros({1 << 20}, on());
  const auto f = st::compile([&](const Tensor& x) {
    total += three_steps(x, 0);
    return total + 1;
  });
  std::vector<st::Stream> streams;
  while (streams.size() < 6) streams.emplace_back(device);
  Tensor x = st::zeros_like(total);
  for (size_t i = 0; i < 18; ++i) {
    const st::UseStream use(streams[i % streams.size()]);
    x = f(x) * 0 + 1;
  }
  EXPECT_TRUE(st::all(total == 1 + 17 * 3));
}

TEST_P(Replays, IndependentStatementsKeepTheOrderThatTheyNeed) {
  // More statements than a device's graph looks back over, with short and long dependencies.
  const auto plain = [](const Tensor& rows) {
    for (int i = 0; i < 200; ++i)
      rows(i * 7 % 40).assign((rows(i * 11 % 40) + rows(i * i % 40) * 3 + i) % 1000);
  };
  const auto f = st::compile(plain);
  const Tensor rows = whole({40, 4096}, 0, 9), expected = rows.copy();
  for (int call = 0; call < 4; ++call) {
    f(rows);
    plain(expected);
    EXPECT_TRUE(same(rows, expected));
  }
}

TEST(Programs, StatementsThatDifferOnlyInAddressesAndNumbersShareAPlan) {
  const WithoutPasses as_traced;
  const auto f = st::compile([](const Tensor& x, st::Scalar s) {
    for (int i = 1; i < 1000; ++i) x(i) = x(i - 1) + s * 2 + i;
  });
  const Tensor x = st::zeros({1000, 16});
  const Meter meter;
  f(x, st::Scalar(1));
  EXPECT_EQ(meter.plans(), 1);
  EXPECT_HOLDS(x(-1, 0), {999 * 2 + 999 * 500});
  EXPECT_SAYS(f.explain(x, st::Scalar(1)), "argument0+64 = assign1(argument0, scalar2, number)");
}

TEST(Programs, PrintAndVerify) {
  st::detail::Flat arguments;
  arguments.add(st::zeros({4}));
  arguments.end_argument();
  const auto trace = [&] {
    st::detail::Tracer tracer(arguments, st::detail::Signature(arguments));
    const Tensor x = tracer.placeholders().tensors[0];
    st::fori_loop(0, 5, [&](const Expr& /*i*/) { x(range(1, 4)) = st::eval(-x(range(0, 3))); });
    return tracer.finish({});
  };
  const std::string text = print(trace());
  EXPECT_SAYS(
      text,
      "  repeat 5 times\n    own2 = assign1(argument0)\n    argument0+4 = assign2(own2)\n  end\n");
  EXPECT_SAYS(
      text, "assign1:\nn0: float32(3,) = leaf with strides (1,)\nn1: float32(3,) = negative n0\n");

  const auto broken = [&](const auto& spoil) {
    st::detail::Program program = trace();
    spoil(program);
    verify(program);
  };
  EXPECT_ERROR(broken([](auto& program) { program.statements.pop_back(); }), Error,
               "a loop has no end");
  EXPECT_ERROR(
      broken([](auto& program) { std::swap(program.statements[2], program.statements[3]); }), Error,
      "a loop that has ended");
  EXPECT_ERROR(broken([](auto& program) { program.buffers[2].bytes = 8; }), Error,
               "outside its buffer");
  EXPECT_ERROR(broken([](auto& program) { program.buffers[0].written.clear(); }), Error,
               "listed as only read");
}

}  // namespace
