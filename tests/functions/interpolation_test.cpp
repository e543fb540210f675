#include "support/harness.hpp"

namespace {

using st::Interpolation;

DEVICE_SUITE(Samples);

TEST_P(Samples, AreJoinedByLinesAndHaveSlopesAndAreas) {
  const Tensor x = list({0.0, 1.0, 3.0, 4.0});
  EXPECT_HOLDS(st::interp(list<double>({-1, 0.5, 2, 4, 5, NAN}), x, x * x, st::none, -7),
               {0, 0.5, 5, 16, -7, NAN});
  EXPECT_HOLDS(st::gradient(x * x, x, 0, 2), {0, 2, 6, 8});
  if (compiles_slowly()) return;
  EXPECT_HOLDS(st::gradient(list<std::uint8_t>({4, 1, 0}), 0.5), {-6, -4, -2});
  EXPECT_HOLDS(st::trapezoid(st::stack({x, x * 0 + 1}), x), {8, 4});
  EXPECT_TRUE(same(st::polyval(list({2, 0, 1}), list({0, 3})), list({1, 19})));
  EXPECT_HOLDS(st::polyval(st::empty({0}, device), x), {0, 0, 0, 0});
  EXPECT_ERROR(st::gradient(x(range(0, 2)), 1, 0, 2), ShapeError, "too short");
  EXPECT_ERROR(st::trapezoid(x, x(range(0, 3))), ShapeError, "coordinates of shape (3,)");
  EXPECT_ERROR(st::interp(1, x, x(range(0, 3))), ShapeError, "interp");
}

TEST_P(Samples, OfAnImageAreExactForWhatTheirOrderFits) {
  const Expr down = st::arange(8, on(DType::Float64))(st::all_of_axis, st::newaxis);
  const Expr across = st::arange(9, on(DType::Float64));
  const Tensor y = noise({5, 1}, 1, DType::Float64) * 2 + 3;
  const Tensor x = noise({7}, 2, DType::Float64) * 2 + 4;
  const Tensor planes = st::stack({down * across, down - across * 2});
  EXPECT_TRUE(agrees(st::sample(planes, {y, x}), st::stack({y * x, y - x * 2}), 8));
  if (compiles_slowly()) return;
  EXPECT_TRUE(
      agrees(st::sample(down * down * across, {y, x}, {Interpolation::Cubic}), y * y * x, 16));
  EXPECT_TRUE(same(st::sample(list({5, 6, 7}), {list({0.49, 0.5, 1e30})}, {Interpolation::Nearest}),
                   list({5, 6, 7})));
  EXPECT_HOLDS(st::sample(list({5, 6}), {list({NAN})}), {NAN});
  EXPECT_ERROR(st::sample(x, {y, x}), ShapeError, "no image of 2 axes");
}

TEST_P(Samples, PastAnImagesEndsAreThoseOfPadding) {
  using st::PadMode;
  const Tensor image = noise({2, 3});
  const Tensor y = st::arange(-6.75, 7, 0.5, device)(st::all_of_axis, st::newaxis);
  const Tensor x = st::arange(-6.5, 7, 1, device);
  for (const PadMode mode :
       {PadMode::Reflect, PadMode::Constant, PadMode::Edge, PadMode::Symmetric, PadMode::Wrap}) {
    const Tensor padded = st::pad(image.to(st::Device()), 9, mode, 2);
    EXPECT_TRUE(agrees(st::sample(image, {y, x}, {.mode = mode, .value = 2}),
                       st::sample(padded, {y.to(st::Device()) + 9, x.to(st::Device()) + 9}), 4));
    if (compiles_slowly()) return;
  }
}

TEST_P(Samples, AreResizedAboutTheirCentresOrCorners) {
  const Tensor line = list({0.0F, 4.0F, 8.0F, 20.0F});
  EXPECT_HOLDS(st::resize(line, {8}), {0, 1, 3, 5, 7, 11, 17, 20});
  EXPECT_TRUE(near(st::resize(line, {2}, {.antialias = true}), {20.0 / 7, 88.0 / 7}, 1e-6));
  if (compiles_slowly()) return;
  EXPECT_HOLDS(st::resize(line, {7}, {.align_corners = true}), {0, 2, 4, 6, 8, 14, 20});
  EXPECT_TRUE(
      same(st::resize(list({1, 2, 3}), {5}, {Interpolation::Nearest}), list({1, 1, 2, 3, 3})));
  const Tensor images = noise({2, 5, 7}, 1, DType::Float64);
  const Expr y = (st::arange(11, on(DType::Float64)) + 0.5) * (5.0 / 11) - 0.5;
  const Expr x = (st::arange(3, on(DType::Float64)) + 0.5) * (7.0 / 3) - 0.5;
  EXPECT_TRUE(agrees(st::resize(images, {11, 3}, {Interpolation::Cubic}),
                     st::sample(images, {y(st::ellipsis, st::newaxis), x}, {Interpolation::Cubic}),
                     32));
  EXPECT_EQ(st::resize(images, {0}).shape(), (Shape{2, 5, 0}));
  EXPECT_ERROR(st::resize(images, {-1}), ShapeError, "negative");
}

TEST_P(Samples, AreFilteredAsALoopWouldAndInParts) {
  const std::vector<double> b = {0.5, 0.25};
  const std::vector<double> a = {2, -1, 0.5};
  const Tensor forward = make({2}, b);
  const Tensor feedback = make({3}, a);
  for (const Shape& shape : {Shape{3000, 1}, Shape{40, 37}}) {
    const Tensor x = noise(shape, 1, DType::Float64);
    Grid in(x);
    Grid out(shape);
    for_each_index_of(shape, [&](const st::IntList& at) {
      double sum = 0;
      for (int64_t k = 0; k <= std::min<int64_t>(at[0], 2); ++k)
        sum += (k < 2 ? b[k] * in[{at[0] - k, at[1]}] : 0) -
               (k > 0 ? a[k] * out[{at[0] - k, at[1]}] : 0);
      out[at] = sum / a[0];
    });
    EXPECT_TRUE(near(st::lfilter(forward, feedback, x, 0), out.values, 1e-14));
  }
  if (compiles_slowly()) return;
  const Tensor x = any_noise({2, 9}, 2, DType::Complex64);
  for (const Tensor& own : {feedback, feedback(0)}) {
    const st::Filtered first = st::lfilter(forward, own, x.slice(1, range(0, 4)), 1, 0);
    const st::Filtered second = st::lfilter(forward, own, x.slice(1, range(4, 9)), 1, first.state);
    EXPECT_TRUE(
        agrees(st::concat({first.values, second.values}, 1), st::lfilter(forward, own, x), 4));
  }
  EXPECT_HOLDS(st::lfilter(list({1, 1}), 2, list({2, 4, 8})), {1, 3, 6});
  EXPECT_ERROR(st::lfilter(forward, feedback, x, 1, st::zeros({2, 3}, device)), ShapeError,
               "lfilter");
}

}  // namespace
