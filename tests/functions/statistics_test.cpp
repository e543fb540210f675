// The values are NumPy's. python/tests/numpy_lines.txt has more of them.
#include "support/harness.hpp"

namespace {

DEVICE_SUITE(Statistics);

TEST_P(Statistics, FindMediansAndQuantiles) {
  const Tensor x = make<double>({2, 4}, {7, 1, 4, 2, 5, NAN, 3, 9});
  EXPECT_HOLDS(st::median(x, 1, st::keepdims), {2, 1}, {3, NAN});
  EXPECT_HOLDS(st::nanmedian(x, 1), {3, 5});
  EXPECT_HOLDS(st::nanquantile(x, list({0.0, 0.25, 1.0}), 1), {3, 2}, {1, 3, 1.75, 4, 7, 9});
  if (compiles_slowly()) return;
  EXPECT_HOLDS(st::median(list({INFINITY, 1.0F, INFINITY, INFINITY})), {INFINITY});
  EXPECT_HOLDS(st::median(list({0x1p127F, 0x1.8p127F})), {0x1.4p127});
  EXPECT_HOLDS(st::median(st::empty({2, 0}), 1), {NAN, NAN});
  EXPECT_HOLDS(st::quantile(x(0), list({-0.5, 1.5})), {NAN, NAN});
  const Expr lower =
      st::quantile(list({4, 1, 3, 2}), 0.5, 0, st::keepdims, st::QuantileMethod::Lower);
  EXPECT_TRUE(same(lower, list({2})));
  EXPECT_EQ(st::quantile(list<std::int8_t>({1, 2}), 0.1).to(DType::Float64).item<double>(), 1.1);
  EXPECT_ERROR(st::quantile(x, 50), Error, "q is 50, which is not from 0 to 1");
  EXPECT_ERROR(st::median(x * std::complex(0.0, 1.0)), DTypeError, "median");
}

TEST_P(Statistics, LeaveNanOutInOneKernel) {
  const Tensor x = make<float>({2, 3}, {1, NAN, 3, NAN, NAN, NAN});
  const Meter meter;
  const Tensor variances = st::nanvar(x, 1);
  EXPECT_EQ(meter.launches(), 1);
  EXPECT_HOLDS(variances, {1, NAN});
  EXPECT_HOLDS(st::nanargmax(x, 1), {2, -1});
  if (compiles_slowly()) return;
  EXPECT_HOLDS(
      st::stack({st::nansum(x, 1), st::nanprod(x, 1), st::nanmin(x, 1), st::nanmean(x, 1)}),
      {4, 0, 3, 1, 1, NAN, 2, NAN});
  EXPECT_HOLDS(st::nancumsum(x(0)), {1, 1, 4});
  EXPECT_EQ(st::nanstd(x.to(DType::Float16)).dtype(), DType::Float16);
  EXPECT_ERROR(st::nanmean(x, 2), AxisError, "nanmean");
}

TEST_P(Statistics, WeighMeansAndCovariances) {
  const Tensor x = make<double>({2, 3}, {0, 1, 2, 4, 2, 0});
  EXPECT_HOLDS(st::cov(x), {2, 2}, {1, -2, -2, 4});
  if (compiles_slowly()) return;
  EXPECT_HOLDS(st::average(x, list({1, 3}), 0), {3, 1.75, 0.5});
  EXPECT_HOLDS(st::corrcoef(x), {1, -1, -1, 1});
  EXPECT_TRUE(agrees(st::cov(x, {.frequencies = list({2, 1, 1})}),
                     st::cov(x(st::all_of_axis, list({0, 0, 1, 2}))), 4));
  EXPECT_HOLDS(st::cov(x(0) + 1e9), Shape{}, {1});
  EXPECT_ERROR(st::cov(x, {.weights = list({1})}), ShapeError, "the 3 observations");
  EXPECT_ERROR(st::average(x(0), x), ShapeError, "do not match");
}

TEST_P(Statistics, CountEachElementInTheBinThatItsEdgesSay) {
  const Tensor x = st::arange(100001, on(DType::Float64)) * 1e-4 - 1;
  const auto [counts, edges] = st::histogram(x, {70, 0.0, 7.0});
  const Tensor below = st::searchsorted(x.to(st::Device()), st::eval(edges, st::Device()));
  below(-1) = st::count_nonzero(x.to(st::Device()) <= 7);
  EXPECT_TRUE(same(counts, st::diff(below)));
  EXPECT_EQ(edges.device(), device);
  if (compiles_slowly()) return;
  const Tensor few = list({0.0, 1.0, 1.0, 4.0});
  EXPECT_HOLDS(st::histogram(few, 2).edges, {0, 2, 4});
  EXPECT_HOLDS(st::histogram(few, list({0, 1, 4}), {.weights = few + 1}).counts, {1, 9});
  EXPECT_HOLDS(st::histogram(few, 2, {.density = true}).counts, {0.375, 0.125});
  EXPECT_HOLDS(st::histogram(few / 0, 2).counts, {0, 0});
  EXPECT_HOLDS(st::histogramdd({few, -few}, {2, {2, -2, 0}}).counts, {2, 2}, {0, 3, 0, 0});
  EXPECT_HOLDS(st::digitize(few, list({3, 1})), {2, 1, 1, 0});
  EXPECT_ERROR(st::histogram(few, 0), ShapeError, "not positive");
  EXPECT_ERROR(st::histogram(few, {2, 1, 0}), Error, "no range");
  EXPECT_ERROR(st::histogramdd({few, x}, {2}), ShapeError, "coordinates of shape");
}

TEST_P(Statistics, DrawPermutationsAndChoices) {
  const st::random::Key key(7);
  const Tensor order = st::random::permutation(key, 1000, device);
  EXPECT_TRUE(same(order, st::random::permutation(key, 1000)));
  EXPECT_TRUE(same(st::sort(order.to(st::Device())), st::arange(1000)));
  const Tensor weights = list({1.0F, 0.0F, 3.0F, 0.0F});
  const Tensor drawn = st::random::choice(key, 4, {40000}, {.weights = weights});
  EXPECT_TRUE(near(st::bincount(drawn.to(st::Device()), 4) / 40000.0, {0.25, 0, 0.75, 0}, 0.01));
  if (compiles_slowly()) return;
  int heavier_first = 0;
  for (int i = 0; i < 400; ++i) {
    const Tensor both =
        st::random::choice(key.child(i), 4, {2}, {.replace = false, .weights = weights});
    ASSERT_TRUE(holds(st::sort(both), {0, 2}));
    heavier_first += both.at<int64_t>(0) == 2 ? 1 : 0;
  }
  EXPECT_NEAR(heavier_first, 300, 40);
  const Tensor rows = counting({3, 2});
  EXPECT_HOLDS(st::sort(st::random::permutation(key, rows), 0), {0, 1, 2, 3, 4, 5});
  EXPECT_HOLDS(st::sort(st::random::choice(key, rows, {2}, {.replace = false, .axis = 1})),
               {0, 1, 2, 3, 4, 5});
  EXPECT_ERROR(st::random::choice(key, 3, {4}, {.replace = false}), ShapeError,
               "cannot draw 4 from 3");
  EXPECT_ERROR(st::random::permutation(key, 300, on(DType::UInt8)), DTypeError, "299");
}

}  // namespace
