#include <thread>

#include "support/harness.hpp"

namespace {

using st::all_of_axis;
using st::none;

DEVICE_SUITE(Assignment);

TEST_P(Assignment, ActsAsIfTheRightSideCameFirst) {
  const Tensor a = make<int>({2, 4}, {1, 2, 3, 4, 5, 6, 7, 8});
  a(all_of_axis, range(1, none)) = a(all_of_axis, range(0, 3));
  EXPECT_HOLDS(a, {1, 1, 2, 3, 5, 5, 6, 7});
  const Tensor line = list<int>({1, 2, 3, 4, 5});
  line.assign(st::flip(line));
  EXPECT_HOLDS(line, {5, 4, 3, 2, 1});
  const Tensor m = make<int>({2, 2}, {1, 2, 3, 4});
  m += m.transpose();
  EXPECT_HOLDS(m, {2, 5, 5, 8});
  m -= m(0);
  EXPECT_HOLDS(m, {0, 0, 3, 3});
}

TEST_P(Assignment, OverlapsSafelyPastATileAndTheThreadingThreshold) {
  const Tensor m = counting({700, 700});
  const Tensor expected = m + m.transpose() - st::roll(m, 1, 0);
  m.assign(m + m.transpose() - st::roll(m, 1, 0));
  EXPECT_TRUE(same(m, expected));
}

TEST_P(Assignment, SeesOverlapBetweenTwoWrapsOfOneBuffer) {
  const Tensor t = counting({5000}, DType::Int32);
  const Tensor expected = t(range(0, -1)).copy();
  st::wrap(t.data<int>() + 1, {4999}, device).assign(st::wrap(t.data<int>(), {4999}, device));
  EXPECT_TRUE(same(t(range(1, none)), expected));
}

TEST_P(Assignment, NeedsNoTemporaryWhereOverlapIsHarmless) {
  const Tensor grid = st::ones({64, 64}, on());
  const Tensor z = st::ones({100}, on(DType::Complex64));
  const st::Index even = range(0, none, 2);
  const st::Index odd = range(1, none, 2);
  const Meter meter;
  grid.assign(grid * 2);
  grid(even, even) = grid(odd, even) + grid(even, odd);
  grid(all_of_axis, range(0, 32)) += grid(all_of_axis, range(32, none));
  z.imag() = z.real() + 1;
  EXPECT_EQ(meter.bytes(), 0);
  EXPECT_EQ(meter.launches(), 4);
  EXPECT_HOLDS(grid(range(0, 2), range(0, 2)), {8, 4, 4, 4});
}

TEST_P(Assignment, RefusesATargetThatOverlapsItself) {
  const Tensor five = list<int>({5});
  EXPECT_FALSE(five.broadcast_to({4}).is_writable());
  EXPECT_ERROR(five.broadcast_to({4}) += 1, Error, "overlap");
  EXPECT_ERROR(counting({4}).windows({2}).assign(0), Error, "overlap");
  EXPECT_HOLDS(five, {5});
}

TEST_P(Assignment, BroadcastsAndConvertsUpwardOnly) {
  const Tensor t = st::zeros({2, 2}, on(DType::Int8));
  t.assign(make<int64_t>({1, 1, 2}, {1, 258}));
  EXPECT_HOLDS(t, {1, 2, 1, 2});
  EXPECT_ERROR(t.assign(0.5), DTypeError, "astype");
  EXPECT_ERROR(t /= 2, DTypeError, "float32 to int8");
  EXPECT_ERROR(t.assign(300), DTypeError, "cannot hold");
  EXPECT_ERROR(t.assign(counting({3}, DType::Int8)), ShapeError,
               "(3,) does not broadcast to the target's shape (2, 2)");
  EXPECT_HOLDS(t, {1, 2, 1, 2});
  EXPECT_EQ(st::empty({}, on(DType::Float64)).assign(0.1).item<double>(), 0.1);
  EXPECT_EQ(st::empty({2, 2}, on(DType::Complex64)).assign(t).at<std::complex<float>>(0, 1), 2.0F);
}

TEST_P(Assignment, RebindsANamedHandle) {
  Tensor t = list<int>({1, 2});
  const Tensor old = t;
  t = t * 2;
  EXPECT_HOLDS(t, {2, 4});
  EXPECT_HOLDS(old, {1, 2});
}

TEST_P(Assignment, OfSeveralOutputsReadsOnlyOldValues) {
  const Tensor x = counting({3000});
  const Tensor y = -x;
  const Meter meter;
  st::assign({{x, y}, {y, x}});
  EXPECT_EQ(meter.launches(), 1);
  EXPECT_EQ(meter.bytes(), 0);
  EXPECT_EQ(x.at<float>(2999), -2999);
  EXPECT_EQ(y.at<float>(2999), 2999);

  const Tensor largest = st::zeros({}, on());
  st::assign({{y, y * 2 + largest}, {largest, st::max(y)}, {x, st::flip(y)}});
  EXPECT_EQ(largest.item<float>(), 2999);
  EXPECT_EQ(y.at<float>(1), 2);
  EXPECT_EQ(x.at<float>(0), 2999);
  EXPECT_ERROR(st::assign({{x, 0}, {x(range(5, 9)), 1}}), Error, "targets 0 and 1 overlap");
  EXPECT_EQ(x.at<float>(0), 2999);
}

TEST_P(Assignment, AnExpressionOwnsWhatItReads) {
  const auto scaled = [&] {
    const Tensor t = list<int>({1, 2, 3});
    const int k = 4;
    return t * k;
  };
  const Expr e = scaled();
  const Tensor reuser = list<int>({9, 9, 9});
  EXPECT_HOLDS(e, {4, 8, 12});
}

TEST_P(Assignment, AnExpressionWhoseInputWasOverwrittenThrows) {
  const Tensor a = counting({6});
  const Expr whole = a + 1;
  const Expr bare = a;
  const Expr even = a(range(0, none, 2)) + 1;
  for (int i = 0; i < 100; ++i) a(range(1, none, 2)) = 7;
  EXPECT_ERROR(st::eval(whole), Error, "Hold the result in a Tensor instead of auto");
  EXPECT_ERROR(bare.to_vector<float>(), Error, "st::assign");
  EXPECT_HOLDS(even, {1, 3, 5});
  a.copy_from(st::zeros({6}));
  EXPECT_ERROR(st::eval(even), Error, "overwritten");
}

TEST_P(Assignment, AnOverwriteIsNotForgottenAfterManyOthers) {
  const Tensor a = counting({100});
  const Expr first = a(0) + 1;
  const Expr last = a(99) + 1;
  for (int i = 0; i < 99; ++i) a(i) = 0;
  EXPECT_ERROR(st::eval(first), Error, "overwritten");
  EXPECT_HOLDS(last, {100});
}

TEST_P(Assignment, ShiftsManyRowsOrColumnsAtOnce) {
  constexpr int64_t count = 200;
  for (const int axis : {0, 1}) {
    for (const int64_t shift : {1, -1, 0}) {
      const Tensor t = counting(axis == 0 ? Shape{count, 3} : Shape{3, count});
      const Tensor expected = st::roll(t, shift, axis) + 1;
      std::vector<st::Assignment> writes;
      writes.reserve(count);
      for (int64_t i = 0; i < count; ++i)
        writes.emplace_back(t.slice(axis, i), t.slice(axis, (i - shift) % count) + 1);
      st::assign(writes);
      EXPECT_TRUE(same(t, expected)) << axis << " " << shift;

      for (st::Assignment& write : writes) write.value = 0;
      writes.emplace_back(t(range(-1, st::none), range(-2, st::none)), 0);
      EXPECT_ERROR(st::assign(writes), Error, "and 200 overlap");
    }
  }
}

TEST_P(Assignment, AnExpressionOutlastsAnyNumberOfWritesBesideIt) {
  const Tensor t = st::ones({4, 1000}, on());
  const auto column = [&](int64_t i) { return t(st::all_of_axis, i); };
  const Expr spared = column(500) + 1;
  const Expr early = column(0) + 1;
  const Expr late = column(999) + 1;
  for (int64_t i = 0; i < 1000; ++i) {
    if (i != 500) column(i) = column(i) * 3;
  }
  EXPECT_HOLDS(spared, {2, 2, 2, 2});
  EXPECT_ERROR(st::eval(early), Error, "was overwritten");
  EXPECT_ERROR(st::eval(late), Error, "was overwritten");
  EXPECT_HOLDS(column(0) + 1, {4, 4, 4, 4});
}

TEST_P(Assignment, APartOfAnOldExpressionKnowsOfTheWritesSince) {
  const Tensor t = st::ones({400, 2}, on());
  const Expr old = t;
  for (int64_t row = 0; row < 300; ++row) t(row) = 5;
  EXPECT_HOLDS(old(300), {1, 1});
  for (const int64_t row : {0, 150, 299})
    EXPECT_ERROR(st::eval(old(row)), Error, "was overwritten");

  const Expr before = t(0);
  for (int round = 0; round < 3; ++round) {
    for (const int64_t row : {1, 2, 3}) t(row) = 6;
  }
  EXPECT_HOLDS(before, {5, 5});
}

TEST_P(Assignment, ThreadsUpdateTheirOwnRowsAndColumns) {
  for (const int axis : {0, 1}) {
    const Tensor t = st::zeros({128, 128}, on());
    const auto update = [&](int64_t first) {
      for (int64_t i = 0; i < 64 * 40; ++i)
        EXPECT_NO_THROW(t.slice(axis, first + 2 * (i % 64)) += 1);
    };
    std::thread other(update, 1);
    update(0);
    other.join();
    EXPECT_HOLDS(st::all(t == 40), {1});
  }
}

}  // namespace
