// Sizes past what 16 and 32 bits can count. These need about 5 GB of memory.
#include <functional>

#include "support/harness.hpp"

namespace {

DEVICE_SUITE(Large);

TEST_P(Large, AnyAxisMayPassSixteenBits) {
  const Tensor t = counting({70000, 3, 2}, DType::Int32);
  EXPECT_EQ(st::eval(t.permute({0, 2, 1}) + 1).at<int>(-1, -1, -1), t.size());
  EXPECT_EQ(st::eval(st::sum(t, {1, 2})).at<int>(-1), 6 * t.size() - 21);
  const Tensor batches = st::ones({66000, 16, 17}, on(DType::UInt8));
  EXPECT_EQ(st::sum(st::eval(batches.permute({0, 2, 1}))).item<int64_t>(), batches.size());
}

TEST_P(Large, ThreeBillionElementsAreSummed) {
  const Tensor ones = st::ones({3, 1 << 30}, on(DType::UInt8));
  EXPECT_EQ(st::sum(ones.reshape({-1})).item<int64_t>(), 3221225472);
  ones(2, -2) = 2;
  EXPECT_EQ(st::argmax(ones).item<int64_t>(), 3221225470);
}

TEST_P(Large, OffsetsMayPassThirtyTwoBits) {
  const Tensor t = st::zeros({int64_t{1} << 32}, on(DType::UInt8));
  t += 1;
  EXPECT_EQ(t.at<int>(-1), 1);
  const Tensor sparse = t(range(st::none, st::none, -1400000000));
  sparse += st::arange(4);
  EXPECT_HOLDS(st::pad(sparse, {{1, 1}}, st::PadMode::Wrap), {4, 1, 2, 3, 4, 1});
}

TEST_P(Large, EveryKindOfKernelTakesASmallViewWhoseOffsetsPassThirtyTwoBits) {
  const Tensor memory = st::empty({(int64_t{1} << 32) + (1 << 26)}, on(DType::UInt8));
  const Tensor near = whole({40, 64}, 0, 40, 1, DType::UInt8);
  const Tensor indices = whole({50}, 0, 40);
  const std::vector<std::function<Expr(const Tensor&)>> kinds = {
      [](const Tensor& t) { return t + 1; },
      [](const Tensor& t) { return Expr(t.transpose()); },
      [](const Tensor& t) {
        return st::pad(t, {{1, 2}}, st::PadMode::Reflect);
      },
      [](const Tensor& t) {
        return st::concat({st::sum(t, 0), st::astype(st::argmax(t, 1), DType::UInt64)});
      },
      [](const Tensor& t) { return t - st::min(t, {1}, st::keepdims); },
      [](const Tensor& t) { return st::cumulative_sum(t, 0) + st::cumulative_sum(t, 1); },
      [](const Tensor& t) { return st::argsort(t, 0); },
      [](const Tensor& t) { return st::matmul(t, t.transpose()); },
      [&](const Tensor& t) { return st::take(t, indices, 0); },
      [](const Tensor& t) { return st::take_along_axis(t, t, 0); }};
  for (const int64_t farthest : {int64_t{1} << 31, int64_t{1} << 32}) {
    const Tensor far = memory.as_strided(st::Layout({40, 64}, {farthest / 39 + 64, 1}, 3));
    far.assign(near);
    for (size_t i = 0; i < kinds.size(); ++i) EXPECT_TRUE(same(kinds[i](far), kinds[i](near))) << i;
    const Tensor expected = near.copy();
    for (const Tensor& target : {far, expected}) {
      st::put(target, indices, counting({50, 64}, DType::UInt8), 0);
      target(st::all_of_axis, range(0, 40)) = st::matmul(near, near.transpose());
    }
    EXPECT_TRUE(same(far, expected));
  }
}

}  // namespace
