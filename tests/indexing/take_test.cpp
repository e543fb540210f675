#include "support/harness.hpp"

namespace {

using st::IntList;

DEVICE_SUITE(Take);

std::vector<double> taken(const Expr& x, const Expr& indices, size_t axis) {
  Grid source(x);
  const std::vector<int64_t> held = indices.to_vector<int64_t>();
  Shape shape = x.shape();
  shape[axis] = std::ssize(held);
  std::vector<double> result;
  for_each_index_of(shape, [&](IntList index) {
    index[axis] = held[index[axis]];
    result.push_back(source[index]);
  });
  return result;
}

std::vector<double> taken_along(const Expr& x, const Expr& indices, const Shape& shape,
                                size_t axis) {
  Grid source(x);
  Grid<int64_t> held(indices);
  std::vector<double> result;
  for_each_index_of(shape, [&](IntList index) {
    index[axis] = held[index];
    result.push_back(source[index]);
  });
  return result;
}

TEST_P(Take, ReplacesAnAxisWithThoseOfTheIndices) {
  const Tensor x = counting({2, 3});
  EXPECT_HOLDS(st::take(x, list<int>({2, -3, 2}), 1), {2, 3}, {2, 0, 2, 5, 3, 5});
  EXPECT_HOLDS(st::take(x, make<int>({2, 1}, {1, 0}), -2), {2, 1, 3}, {3, 4, 5, 0, 1, 2});
  EXPECT_HOLDS(st::take(x, 1, 1), {2}, {1, 4});
  EXPECT_HOLDS(st::take(x.transpose(), list<int>({1, -2})), {3, 2});
  EXPECT_HOLDS(st::take(st::full({}, 7, on()), list<int>({0, -1})), {7, 7});
  EXPECT_HOLDS(st::take(x, 4), {}, {4});
  EXPECT_EQ(st::eval(st::take(x, counting({0, 5}, DType::Int32), 0)).shape(), (Shape{0, 5, 3}));
  EXPECT_EQ(st::eval(st::take(counting({0, 3}), list<int>({1}), 1)).shape(), (Shape{0, 1}));
}

TEST_P(Take, MatchesPlainLoopsOnAnyAxisAndLayout) {
  for (const Shape& shape : {Shape{5, 7, 3}, Shape{40, 9, 130}, Shape{700, 2, 64}}) {
    const Tensor x = counting(shape);
    for (const size_t axis : {0, 1, 2}) {
      const Tensor indices = whole({3, shape[axis] / 2 + 1}, -shape[axis], shape[axis]);
      const std::vector<double> expected = taken(x, indices, axis);
      EXPECT_HOLDS(st::take(x, indices, axis), expected);
      EXPECT_HOLDS(st::take(awkward(x), awkward(indices), axis), expected);

      Shape own = shape;
      own[axis] += 3;
      const Shape result = own;
      for (int round = 0; round < 2; ++round, own[(axis + 1) % 3] = 1) {
        const Tensor each = whole(own, -shape[axis], shape[axis], 2, DType::Int32);
        EXPECT_HOLDS(st::take_along_axis(round == 0 ? x : awkward(x), each, axis), result,
                     taken_along(x, each, result, axis));
      }
    }
  }
  const Tensor row = counting({1, 4});
  EXPECT_HOLDS(st::take_along_axis(row, make<int>({2, 1}, {3, 1})), {2, 1}, {3, 1});
  const Tensor many = whole({200'003}, 0, 5000);
  EXPECT_TRUE(same(st::take(counting({5000}, DType::Int64), many), many));
}

TEST_P(Take, TakesEveryDtypeByEveryIntegerDtype) {
  for (const DType dtype : all_dtypes) {
    const Tensor x = counting({4, 16}, dtype);
    EXPECT_TRUE(same(st::take(x, list<int>({3, 2, 1, 0}), 0), x.flip({0}))) << dtype;
    if (!st::isdtype(dtype, st::DTypeKind::Integral)) continue;
    const Tensor indices = st::tensor<int>({2}, {127, 3}, on(dtype));
    EXPECT_HOLDS(st::take(counting({300}), indices), {127, 3}) << dtype;
  }
  EXPECT_HOLDS(st::take(counting({300}), list<std::uint8_t>({255})), {255});
  EXPECT_HOLDS(st::take(counting({300}), list<std::int8_t>({-1})), {299});
}

TEST_P(Take, FusesAsALoad) {
  const Tensor table = counting({50, 24});
  const Tensor indices = whole({30, 4}, 0, 50);
  const Tensor out = st::empty({30, 24}, on());
  const Meter meter;
  out.assign(st::sum(st::take(table * 2 + 1, indices, 0) - 1, {1}));
  EXPECT_EQ(meter.launches(), 1);
  EXPECT_EQ(meter.bytes(), 0);
  EXPECT_TRUE(same(
      out,
      2 * st::sum(make<double>({30, 4, 24}, taken(table, indices, 0)).to({.dtype = DType::Float32}),
                  {1})));
}

TEST_P(Take, ComposesWithOtherMaps) {
  const Tensor x = counting({6, 20});
  const Tensor rows = whole({9}, -6, 6);
  const Tensor columns = whole({33}, -20, 20, 2);
  const std::vector<Expr> sources = {
      st::pad(x(range(1, -1), range(2, st::none)), {{1, 1}, {2, 0}}, st::PadMode::Constant, 9),
      st::roll(x, 3, 1),
      st::reshape(x.transpose(), {6, 20}),
      st::concat({x(range(0, 2)), -x(range(0, 4))}),
      st::reshape(st::arange(120, on()), {6, 20}),
      st::broadcast_to(st::sum(x, {0}), {6, 20}),
      st::cumulative_sum(x, 1),
      st::take(x, whole({6}, 0, 6, 3), 0)};
  for (const Expr& source : sources) {
    EXPECT_HOLDS(st::take(source, rows, 0), taken(source, rows, 0));
    EXPECT_HOLDS(st::take(source, columns, 1), taken(source, columns, 1));
  }
  const Expr picked = st::take(x, columns, 1);
  const Tensor stored = picked;
  EXPECT_TRUE(same(st::pad(picked, {{2, 3}}), st::pad(stored, {{2, 3}})));
  EXPECT_TRUE(same(st::inflate(picked, {2, 3}), st::inflate(stored, {2, 3})));
  EXPECT_TRUE(same(st::matrix_transpose(picked), stored.transpose()));
  EXPECT_TRUE(same(st::cumulative_sum(picked, 1), st::cumulative_sum(stored, 1)));
  EXPECT_TRUE(same(picked - st::max(picked, {0}), stored - st::max(stored, {0})));
  EXPECT_TRUE(same(st::take_along_axis(x, st::argmax(x, {1}, st::keepdims)),
                   st::max(x, {1}, st::keepdims)));
}

TEST_P(Take, ActsAsIfItsRightSideCameFirst) {
  const Tensor x = counting({5000}, DType::Int64);
  x.assign(st::take(x, 4999 - st::arange(5000)));
  EXPECT_TRUE(same(x, 4999 - st::arange(5000)));
  x(range(1, st::none)) = st::take(counting({5000}, DType::Int64), x(range(0, -1)));
  EXPECT_HOLDS(x(range(0, 3)), {4999, 4999, 4998});
  EXPECT_EQ(x.at<int>(-1), 1);
}

TEST_P(Take, ReportsABadIndexByTheNextWait) {
  const Tensor x = counting({5, 64});
  EXPECT_ERROR(st::take(x, list<int>({0, 5}), 0).to_vector<float>(), IndexError,
               "index 5 is out of range for an axis of length 5");
  EXPECT_ERROR(st::take(x, list<int>({-65}), 1).to_vector<float>(), IndexError, "take");
  EXPECT_ERROR(st::take_along_axis(x, make<int64_t>({1, 1}, {int64_t{1} << 32})).to_vector<float>(),
               IndexError, "take_along_axis");
  EXPECT_ERROR(st::take(x, list<std::uint64_t>({UINT64_MAX})).to_vector<float>(), IndexError,
               "out of range");
  EXPECT_ERROR(st::take(x(range(0, 1)), list<int>({1}), 0).to_vector<float>(), IndexError,
               "length 1");
  EXPECT_ERROR(st::take(st::broadcast_to(2, {3}), list<int>({3})).to_vector<int>(), IndexError,
               "length 3");
  EXPECT_ERROR(st::sum(st::take(x, list<int64_t>({INT64_MIN}), 0)).item<float>(), IndexError,
               "take");
  EXPECT_HOLDS(st::take(x, list<int>({65})), {65});  // It is reported once.

  // What is not selected is not checked, and padding reads no index.
  const Tensor indices = list<int>({99, 2, 99});
  EXPECT_HOLDS(st::pad(st::take(x(0), indices)(range(1, 2)), {{1, 1}}), {0, 2, 0});
  if (on_cpu()) return;
  const Tensor out = st::take(x(1), indices);
  EXPECT_ERROR(device.synchronize(), IndexError, "index 99");
  EXPECT_HOLDS(out, {0, 66, 0});
}

TEST_P(Take, RefusesWhatDoesNotFit) {
  const Tensor x = counting({2, 3});
  const Tensor indices = list<int>({0});
  EXPECT_ERROR(st::take(x, x), DTypeError, "take: indices must be integers, not float32");
  EXPECT_ERROR(st::take(x, x > 0), DTypeError, "masked_select");
  EXPECT_ERROR(st::take(x, indices, 2), ShapeError, "take: axis 2");
  EXPECT_ERROR(st::take(counting({0}), indices), IndexError, "axis 0 is empty");
  EXPECT_ERROR(st::take_along_axis(x, indices), ShapeError, "(1,) do not match shape (2, 3)");
  EXPECT_ERROR(st::take_along_axis(x, whole({3, 1}, 0, 1)), ShapeError, "(3, 1)");
  if (!on_cpu()) {
    EXPECT_ERROR(st::take(x, indices.to(st::Device())), DeviceError, "take");
  }
}

}  // namespace
