#include <thread>
#include <vector>

#include "support/harness.hpp"

namespace {

/// Runs a test on a thread that has no plans yet.
template <class Body>
void with_no_plans(const Body& body) {
  std::thread(body).join();
}

TEST(PlanCache, KeepsThePlansInUseWhenItIsFull) {
  with_no_plans([] {
    constexpr int count = 20'000;
    const Tensor t = st::ones({count});
    const auto on_first = [&](int64_t length) { st::eval(t(range(0, length)) + 1); };
    const auto usual = [&] { st::eval(t * t); };
    usual();
    const Meter meter;
    for (int length = 1; length <= count; ++length) {
      on_first(length);
      if (length % 100 == 0) usual();
    }
    on_first(count - 1000);
    EXPECT_EQ(meter.plans(), count);
    on_first(1);
    EXPECT_EQ(meter.plans(), count + 1);
  });
}

TEST(PlanCache, KeepsAPlanOfAnyNumberOfLaunches) {
  for (const int count : {3000, 20'000}) {
    with_no_plans([=] {
      const Tensor t = st::ones({2});
      const std::vector<Expr> pieces(count, t);
      st::eval(t + 1);
      st::eval(st::concat(pieces));
      const Meter meter;
      st::eval(t + 1);
      st::eval(st::concat(pieces));
      EXPECT_EQ(meter.launches(), count + 1);
      EXPECT_EQ(meter.plans(), 0);
    });
  }
}

}  // namespace
