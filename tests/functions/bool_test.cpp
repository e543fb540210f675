// Other libraries write bools as any byte, as Pillow does 255.
#include <cstdint>
#include <vector>

#include "support/harness.hpp"

namespace {

class Bools : public OnDevice {
 protected:
  /// Copies of these bytes, end to end.
  Tensor bytes_as_bools(const std::vector<std::uint8_t>& bytes, int copies = 1) const {
    const Tensor raw = st::tile(make({bytes.size()}, bytes), {copies});
    return st::wrap(raw.data<void>(), DType::Bool, raw.shape(), device, [raw](void*) {});
  }
};
INSTANTIATE_TEST_SUITE_P(On, Bools, testing::ValuesIn(device_ids()), name_of_device);

TEST_P(Bools, AreTrueForAnyByteButZero) {
  const Tensor m = bytes_as_bools({255, 0, 2, 128, 0});
  const Tensor other = bytes_as_bools({2, 4, 1, 0, 0});
  EXPECT_HOLDS(st::sum(m), {3});
  EXPECT_HOLDS(~m, {0, 1, 0, 0, 1});
  EXPECT_HOLDS(m & other, {1, 0, 1, 0, 0});
  EXPECT_HOLDS(m == other, {1, 0, 1, 0, 1});
  EXPECT_HOLDS(m * 0.5, {0.5, 0, 0.5, 0.5, 0});
  EXPECT_HOLDS(st::where(m, 1, 2), {1, 2, 1, 1, 2});
  EXPECT_HOLDS(st::argmax(other), {0});
  EXPECT_HOLDS(st::argsort(m), {1, 4, 0, 2, 3});
  EXPECT_HOLDS(st::cumulative_sum(st::pad(m, {{1, 0}})), {0, 1, 1, 2, 3, 3});
  EXPECT_HOLDS(st::bincount(m), {2, 3});
  EXPECT_HOLDS(st::unique_values(m), {0, 1});
  EXPECT_EQ(static_cast<int>(m.at<bool>(2)), 1);

  const Tensor target = st::zeros({2}, on(DType::Bool));
  st::put(target, list({1, 0}), m(range(0, 2)));
  EXPECT_HOLDS(!target, {1, 0});
}

TEST_P(Bools, OfAnyByteSelectTheirOwnElements) {
  const Tensor m = bytes_as_bools({255, 0, 255, 255, 0}, 1000);
  EXPECT_HOLDS(st::nonzero(m)[0](range(-3, st::none)), {4995, 4997, 4998});
  EXPECT_EQ(st::masked_select(counting({5000}), m).size(), 3000);
  EXPECT_HOLDS(st::sum(m.reshape({5, 1000}), 0)(range(0, 3)), {5, 0, 5});
}

TEST_P(Bools, MayBeWrittenAfterTheyAreMade) {
  const Tensor m = st::zeros({3}, on(DType::Bool));
  EXPECT_HOLDS(st::sum(m), {0});
  st::wrap(m.data<void>(), DType::UInt8, Shape{2}, device).assign(6);
  EXPECT_HOLDS(st::sum(m), {2});
}

}  // namespace
