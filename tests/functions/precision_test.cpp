// Where values are held more exactly than their dtype says, and where they must not be.
#include <cmath>
#include <complex>
#include <cstdint>
#include <numbers>
#include <vector>

#include "support/harness.hpp"

namespace {

DEVICE_SUITE(Halves);

TEST_P(Halves, CompareWithANumberRoundedAsTheyAre) {
  for (const DType dtype : {DType::Float16, DType::BFloat16}) {
    const Tensor x = st::full({1}, 0.3, on(dtype));
    EXPECT_HOLDS(st::concat({x == 0.3, x != 0.3, x > 0.3, 0.3 < x, x <= 0.3, x >= 0.3}),
                 {1, 0, 0, 0, 1, 1});
    EXPECT_HOLDS(x % 0.3, {0});
    EXPECT_HOLDS(st::concat({st::isin(x, 0.3), st::isclose(x, 0.3)}), {1, 1});
    EXPECT_HOLDS(st::searchsorted(x, 0.3, st::SearchSide::Right), {1});
  }
  // An integer tensor keeps its true values.
  const Tensor near = st::full({1}, 2048, on(DType::Float16));
  EXPECT_HOLDS(st::concat({list({2049}) > near, near < list({2049})}), {1, 1});
}

TEST_P(Halves, AreSeenAsStoredByEveryOpThatJumps) {
  const Tensor x = st::tensor<float>({8}, {40000, 1024, 1024.F / 3, 1e-7F, -1e-7F, 0.3F, 7, 1024},
                                     on(DType::Float16));
  const Tensor nudge =
      st::tensor<float>({8}, {0, -0.125F, 0, 0, 0, 0, -1e-3F, 0.25F}, on(DType::Float16));
  const Expr computed = st::where(st::abs(x) < 1e-3, x * x, x + x + nudge);
  const Tensor stored = computed;
  const auto all_of = [&](const Expr& y) {
    std::vector<Expr> results = {st::isinf(y),
                                 st::isfinite(y),
                                 y == stored,
                                 y<stored, y>
                                     stored,
                                 y == st::astype(stored, DType::Float32),
                                 st::floor(y),
                                 st::ceil(y),
                                 st::trunc(y),
                                 st::round(y),
                                 st::sign(y),
                                 y % 2,
                                 st::floor_divide(y, 2),
                                 st::astype(y, DType::Int32),
                                 !y,
                                 st::where(y, 1, 0),
                                 st::argsort(y),
                                 st::searchsorted(st::sort(stored), y),
                                 st::top_k(y, 3).indices,
                                 st::argmax(y(range(1, st::none)))(st::newaxis),
                                 st::count_nonzero(y)(st::newaxis),
                                 st::all(y)(st::newaxis)};
    for (Expr& result : results) result = st::astype(result, DType::Float32);
    return st::concat(results);
  };
  EXPECT_HOLDS(st::isinf(computed), {1, 0, 0, 0, 0, 0, 0, 0});
  EXPECT_TRUE(same(all_of(computed), all_of(stored)));
}

TEST_P(Halves, EqualWhatWasStoredOfThem) {
  for (const DType dtype : {DType::Float16, DType::BFloat16}) {
    const Tensor x = noise({5000}, 1, dtype);
    const Tensor y = x * x + x;
    EXPECT_HOLDS(st::any(y != x * x + x), {0});
  }
}

TEST_P(Halves, KeepFloat32InArithmetic) {
  const Tensor x = st::full({2}, 40000, on(DType::Float16));
  EXPECT_HOLDS((x + x) / 2, {40000, 40000});
  EXPECT_HOLDS(st::logsumexp(x + x) / 2, {40000});
}

TEST_P(Halves, StayHalvesThroughAnyNumberOfMaps) {
  const Tensor y = whole({16, 16}, -3, 4, 1, DType::Float32);
  const Tensor stack = whole({3, 16, 16}, -3, 4, 2, DType::Float16);
  Expr flipped = st::astype(y, DType::Float16);
  for (int flips = 1; flips <= 19; ++flips) {
    flipped = st::flip(flipped);
    if (flips >= 13) {
      EXPECT_TRUE(same(st::matmul(flipped, stack), st::matmul(Tensor(flipped), stack))) << flips;
    }
  }
}

DEVICE_SUITE(DefaultPrecision);

TEST_P(DefaultPrecision, GivesWayToFloat64) {
  const Tensor m = list({true, false});
  const Tensor doubles = list({1.0, 1.0});
  const double root = std::numbers::sqrt2;
  EXPECT_HOLDS(doubles * st::sqrt(2.0), {root, root});
  EXPECT_HOLDS(doubles / 10 == st::where(m, 0.1, 0.0), {1, 0});
  EXPECT_HOLDS(st::concat({doubles, m * 0.1}), {1, 1, 0.1, 0});
  EXPECT_HOLDS(st::matmul(st::eye(2) / 3, doubles), {1.0 / 3, 1.0 / 3});
  EXPECT_HOLDS(st::astype(list<std::uint8_t>({1, 2}) / 255, DType::Float64),
               {1.0 / 255, 2.0 / 255});
  EXPECT_HOLDS(doubles.assign(st::where(m, 0.1, 0.0)), {0.1, 0});
  st::put(doubles, list({1}), st::Expr(1) / 3);
  EXPECT_HOLDS(doubles, {0.1, 1.0 / 3});

  const Tensor pairs = st::empty({2}, on(DType::Complex128));
  EXPECT_HOLDS(pairs.assign(m * std::complex(0.1, 0.3)).imag(), {0.3, 0});
}

TEST_P(DefaultPrecision, LastsThroughEveryKindOfOp) {
  const Tensor indices = list({6, 0, 3});
  const auto all_of = [&](const Expr& t, const Expr& steps) {
    return st::concat({st::sin(t), st::sigmoid(t) % 0.3, st::logaddexp(t, steps), st::pow(t, 2),
                       st::nextafter(t, 2), st::abs(st::exp(t * std::complex(0.1, 1.0))),
                       st::pad(t, {{1, 1}}, st::PadMode::Constant, 0.1), st::take(t, indices),
                       st::sort(-t), st::cumulative_sum(t, 0, true), st::softmax(t),
                       st::stack({st::var(t), st::logsumexp(t), 0.1}), st::clip(t, 0.2, 0.7),
                       st::tril(st::broadcast_to(t, {7, 7}))(3)});
  };
  const Expr usual = all_of(st::linspace(0.0, 1.0, 7), st::arange(0, 0.65, 0.1));
  const st::Options wide = on(DType::Float64);
  EXPECT_EQ(usual.dtype(), DType::Float32);
  EXPECT_TRUE(same(st::empty_like(usual, wide).assign(usual),
                   all_of(st::linspace(0.0, 1.0, 7, wide), st::arange(0, 0.65, 0.1, wide))));
}

TEST_P(DefaultPrecision, EndsWhereFloat32IsAskedFor) {
  const Tensor one = list({1.0});
  const Expr tenth = st::where(list({true}), 0.1, 0.0);
  for (const Expr& single : {st::astype(tenth, DType::Float32), Expr(Tensor(tenth)),
                             tenth * list({1.0F}), st::linspace(0.1, 1, 1, on(DType::Float32))}) {
    EXPECT_HOLDS(one * single, {0.1F});
  }
  EXPECT_HOLDS(tenth, {0.1F});
  const Expr drawn = st::random::normal(st::random::Key(1), {5}, {.device = device});
  EXPECT_TRUE(same(one * drawn, one * Tensor(drawn)));
}

}  // namespace
