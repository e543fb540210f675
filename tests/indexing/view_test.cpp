#include "support/harness.hpp"

namespace {

using st::all_of_axis;
using st::none;

DEVICE_SUITE(Views);

TEST_P(Views, SliceAsPythonDoes) {
  const Tensor t = counting({6});
  const std::vector<std::pair<st::Index, std::vector<double>>> cases = {
      {range(1, -1), {1, 2, 3, 4}},
      {range(none, none, -2), {5, 3, 1}},
      {range(-100, 100, 4), {0, 4}},
      {range(4, 1, -1), {4, 3, 2}},
      {range(4, 1), {}},
      {range(100, none, -5), {5, 0}},
      {range(none, -100, -3), {5, 2}},
      {range(2, none, INT64_MAX), {2}},
      {range(none, none, INT64_MIN), {5}},
      {range(INT64_MIN, SIZE_MAX, 3), {0, 3}}};
  for (const auto& [index, expected] : cases) {
    EXPECT_HOLDS(t(index), expected);
    EXPECT_HOLDS((t + 0)(index), expected);
  }
}

TEST_P(Views, IndexWithEveryKindOfEntry) {
  const Tensor t = counting({2, 3, 4});
  EXPECT_HOLDS(t(1, -1), {4}, {20, 21, 22, 23});
  EXPECT_HOLDS(t(st::ellipsis, 0, st::newaxis), {2, 3, 1}, {0, 4, 8, 12, 16, 20});
  EXPECT_HOLDS(t(std::vector<st::Index>{all_of_axis, 1, 2}), {6, 18});
  EXPECT_HOLDS(t.slice(-1, 3).slice(0, range(1, none)), {1, 3}, {15, 19, 23});
  EXPECT_EQ(t().shape(), t.shape());
  EXPECT_ERROR(t(2), IndexError, "index 2 is out of range for axis 0 of length 2");
  EXPECT_ERROR(t(SIZE_MAX), IndexError, "out of range");
  EXPECT_ERROR(t(0, 0, 0, 0), IndexError, "too many");
  EXPECT_ERROR(t(st::ellipsis, st::ellipsis), IndexError, "one ellipsis");
  EXPECT_ERROR(t(range(0, 1, 0)), IndexError, "cannot be 0");
}

TEST_P(Views, RearrangeWithoutAllocating) {
  const Tensor t = counting({2, 3});
  const Meter meter;
  const std::vector<Tensor> views = {t.transpose(),
                                     t.flip({1}),
                                     t.reshape({3, -1}),
                                     t(1).broadcast_to({2, 3}),
                                     t.diagonal(1),
                                     t.windows({2}),
                                     t.expand_dims({0, -1}).squeeze({0})};
  EXPECT_EQ(meter.bytes() + meter.launches(), 0);
  EXPECT_HOLDS(views[0], {3, 2}, {0, 3, 1, 4, 2, 5});
  EXPECT_HOLDS(views[1], {2, 1, 0, 5, 4, 3});
  EXPECT_HOLDS(views[2], {3, 2}, {0, 1, 2, 3, 4, 5});
  EXPECT_HOLDS(views[3], {3, 4, 5, 3, 4, 5});
  EXPECT_HOLDS(views[4], {1, 5});
  EXPECT_HOLDS(views[5], {2, 2, 2}, {0, 1, 1, 2, 3, 4, 4, 5});
  EXPECT_EQ(views[6].shape(), (Shape{2, 3, 1}));
  EXPECT_EQ(t.diagonal(-7).shape(), Shape{0});
}

TEST_P(Views, ReshapeWhereverStridesAllow) {
  const Tensor t = counting({4, 6});
  EXPECT_HOLDS(t(range(0, 2), range(0, 4)).reshape({2, 1, 2, 2}), {0, 1, 2, 3, 6, 7, 8, 9});
  EXPECT_HOLDS(t(all_of_axis, range(none, none, 3)).reshape({8}), {0, 3, 6, 9, 12, 15, 18, 21});
  EXPECT_EQ(t(range(0, 0)).reshape({3, 0, 5}).shape(), (Shape{3, 0, 5}));
  EXPECT_ERROR(t.transpose().reshape({24}), ShapeError, "no view");
  EXPECT_ERROR(t.reshape({5, -1}), ShapeError, "24 elements");
  EXPECT_ERROR(t.reshape({-1, -1}), ShapeError, "more than one");
}

TEST_P(Views, CheckTheirArguments) {
  const Tensor t = counting({2, 3});
  EXPECT_ERROR(t.permute({0, 0}), ShapeError, "repeated");
  EXPECT_ERROR(t.permute({0}), ShapeError, "not a permutation");
  EXPECT_ERROR(t.flip({2}), ShapeError, "axis 2 is out of range for rank 2");
  EXPECT_ERROR(t.broadcast_to({2, 4}), ShapeError, "does not broadcast");
  EXPECT_ERROR(t.squeeze({0}), ShapeError, "length 1");
  EXPECT_ERROR(t.diagonal(0, 1, -1), ShapeError, "both axes");
  EXPECT_ERROR(t.windows({4}), ShapeError, "does not fit");
  EXPECT_ERROR(t.windows({2}, {0}), ShapeError, "at least 1");
  EXPECT_ERROR(t.imag(), DTypeError, "float32");
}

TEST_P(Views, AsStridedStaysInsideTheStorage) {
  const Tensor t = counting({6})(range(4, none));
  EXPECT_HOLDS(t.as_strided(st::Layout({2, 2}, {-3, 1}, 4)), {4, 5, 1, 2});
  EXPECT_TRUE(same(t.as_strided(t.layout()), t));
  EXPECT_ERROR(t.as_strided(st::Layout({3}, {3})), IndexError, "reach elements [0, 7)");
  EXPECT_ERROR(t.as_strided(st::Layout({2}, {-1})), IndexError, "storage holds [0, 6)");
}

TEST_P(Views, ReachTheRealAndImaginaryParts) {
  using Z = std::complex<float>;
  const Tensor z = list<Z>({{1, 2}, {3, 4}});
  z.flip().imag() = z.real() * 10;
  EXPECT_EQ(z.to_vector<Z>(), (std::vector<Z>{{1, 30}, {3, 10}}));
}

TEST_P(Views, WriteOnlyTheirOwnElements) {
  for (const DType dtype : {DType::UInt8, DType::Float16, DType::Int64}) {
    for (const int width : {5, 16, 37, 300}) {
      for (const int step : {1, -1, 2}) {
        const Tensor t = st::zeros({3, width + 3}, on(dtype));
        const st::Index columns = step > 0 ? range(1, width + 1, step) : range(width, 0, step);
        const Tensor target = t(range(1, none), columns);
        target.assign(st::arange(target.shape()[1]) % 100 + 1);
        std::vector<double> expected(t.size(), 0);
        for (int64_t i = 0; i < target.size(); ++i) {
          const st::IntList index = target.layout().indices_of(i);
          expected[target.layout().offset_of(index)] = static_cast<double>(index[1] % 100 + 1);
        }
        EXPECT_HOLDS(t, expected) << dtype << " " << width << " " << step;
      }
    }
  }
}

TEST_P(Views, AreReadOnTheHost) {
  const Tensor t = counting({2, 3}, DType::Int16);
  EXPECT_EQ(t.at<int>(1, -1), 5);
  EXPECT_EQ((t * 2).at<double>(1, 0), 6);
  EXPECT_EQ(t(0, 1).item<std::complex<float>>(), 1.0F);
  EXPECT_TRUE(t(1, 1) == 4);
  EXPECT_FALSE(t(0, 0));
  EXPECT_ERROR(t.at<int>(2, 0), IndexError, "out of range");
  EXPECT_ERROR(t.at<int>(0), IndexError, "do not match");
  EXPECT_ERROR(t.item<int>(), ShapeError, "6 elements");
  EXPECT_ERROR(static_cast<bool>(t), ShapeError, "6 elements");
  EXPECT_ERROR((t / 2).to_vector<int>(), DTypeError, "astype");
}

}  // namespace
