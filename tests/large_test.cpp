// Sizes past what 16 and 32 bits can count. These need about 5 GB of memory.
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

}  // namespace
