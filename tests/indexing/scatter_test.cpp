#include <complex>

#include "support/harness.hpp"

namespace {

using st::all_of_axis;
using st::IntList;
using st::newaxis;

DEVICE_SUITE(Scatter);

std::vector<double> scattered(const Tensor& target, const Expr& indices, const Expr& values,
                              size_t axis, bool adds) {
  Grid result{Expr(target)};
  Grid<int64_t> held(indices);
  Grid given(values);
  Shape shape = target.shape();
  shape[axis] = indices.shape()[axis];
  for_each_index_of(shape, [&](const IntList& index) {
    IntList place = index;
    place[axis] = held[index];
    result[place] = (adds ? result[place] : 0) + given[index];
  });
  return result.values;
}

TEST_P(Scatter, PutWritesWhatTakeReads) {
  const Tensor t = st::zeros({2, 3}, on());
  st::put(t, list<int>({-1, 0}), list<float>({5, 6}));
  EXPECT_HOLDS(t, {6, 0, 0, 0, 0, 5});
  st::put(t.transpose(), make<int>({1, 2}, {1, 2}), 7);
  EXPECT_HOLDS(t, {6, 7, 0, 7, 0, 5});
  st::put(t, make<int>({2, 1}, {2, 0}), counting({2, 2, 1}), 1);
  EXPECT_HOLDS(t, {1, 7, 0, 3, 0, 2});
  st::put(t, 1, list<int>({8, 9, 10}), 0);
  EXPECT_HOLDS(t, {1, 7, 0, 8, 9, 10});
  st::put(t, counting({0}, DType::Int32), 4);
  st::put(counting({0, 3}), list<int>({1}), 4, 1);
  EXPECT_HOLDS(t, {1, 7, 0, 8, 9, 10});
  const Tensor one = st::zeros({}, on());
  st::put(one, 0, 3);
  EXPECT_HOLDS(one, {}, {3});
}

TEST_P(Scatter, TheLastValueStaysAndAllAreAdded) {
  for (const Shape& shape : {Shape{5, 7, 3}, Shape{33, 20, 130}}) {
    for (const size_t axis : {0, 1, 2}) {
      for (int round = 0; round < 3; ++round) {
        Shape own = shape;
        own[axis] = 2 * shape[axis] + 1;
        const Tensor values = whole(own, -50, 50, 2, DType::Float32);
        for (int i = 1; i <= round; ++i) own[(axis + i) % 3] = 1;
        const Tensor indices = whole(own, -shape[axis], shape[axis]);
        const Tensor target = round == 1 ? awkward(counting(shape)) : counting(shape);
        std::vector<double> expected = scattered(target, indices, values, axis, false);
        st::scatter(target, indices, round == 1 ? awkward(values) : values, axis);
        EXPECT_HOLDS(target, expected) << shape << axis << round;
        expected = scattered(target, indices, values, axis, true);
        st::scatter_add(target, awkward(indices), values, axis);
        EXPECT_HOLDS(target, expected) << shape << axis << round;
      }
    }
  }
}

TEST_P(Scatter, RowsKeepTheirOrderWhenThreadsShareThem) {
  const Tensor indices = whole({9000, 1}, 0, 37);
  const Tensor rows = whole({9000, 16}, -9, 9, 2, DType::Float32);
  const Tensor target = counting({37, 16});
  std::vector<double> expected = scattered(target, indices, rows, 0, false);
  st::put(target, indices(all_of_axis, 0), rows, 0);
  EXPECT_HOLDS(target, expected);
  expected = scattered(target, indices, rows, 0, true);
  st::scatter_add(target, indices, rows, 0);
  EXPECT_HOLDS(target, expected);
}

TEST_P(Scatter, ElementsKeepTheirOrderWhenThreadsShareALargeTarget) {
  const Tensor target = counting({1 << 19}, DType::Float64);
  const Tensor indices = whole({100000}, 0, 1 << 19);
  const Tensor values = whole({100000}, -9, 9, 2, DType::Float64);
  for (const bool adds : {false, true}) {
    const std::vector<double> expected = scattered(target, indices, values, 0, adds);
    (adds ? st::scatter_add : st::scatter)(target, indices, values, 0);
    EXPECT_HOLDS(target, expected) << adds;
  }
}

TEST_P(Scatter, WritesAndAddsEveryDtype) {
  const Tensor indices = list<std::uint8_t>({2, 0, 2});
  for (const DType dtype : all_dtypes) {
    const auto of = [&](std::initializer_list<int> values) {
      return st::tensor<int>({values.size()}, values, on(dtype));
    };
    const Tensor t = of({0, 0, 9, 0});
    st::scatter(t, indices, of({1, 2, 3}));
    EXPECT_TRUE(same(t, of({2, 0, 3, 0}))) << dtype;
    st::scatter_add(t, indices, of({1, 2, 3}));
    EXPECT_TRUE(same(t, of({4, 0, 7, 0}))) << dtype;
    st::put(t, 1, 1);
    EXPECT_TRUE(same(t, of({4, 1, 7, 0}))) << dtype;
  }
  const Tensor halves = st::zeros({1}, on(DType::Float16));
  st::scatter_add(halves, whole({4096}, 0, 1), 1);
  EXPECT_HOLDS(halves, {4096});  // One at a time, it would stop at 2048.
  const Tensor complex = list<std::complex<float>>({{1, 2}, {3, 4}});
  st::scatter_add(complex, list<int>({1, 1}), complex);
  EXPECT_TRUE(same(complex, list<std::complex<float>>({{1, 2}, {7, 10}})));
}

TEST_P(Scatter, ReadsOldValuesAndIndices) {
  const Tensor t = counting({3000}, DType::Int64);
  st::put(t, t.flip(), t);
  EXPECT_TRUE(same(t, 2999 - st::arange(3000)));
  const Expr stale = t + 1;
  st::scatter_add(t, t, t + 1);
  EXPECT_EQ(st::count_nonzero(t != 3000).item<int>(), 0);
  EXPECT_ERROR(st::eval(stale), Error, "overwritten");
}

TEST_P(Scatter, SkipsABadIndexAndReportsIt) {
  const Tensor whole_row = st::zeros({6}, on());
  const Tensor t = whole_row(range(1, 5));
  const auto then_wait = [&](auto write) {
    write(t, list<int>({4, -5}), list<float>({1, 2}), 0);
    device.synchronize();
  };
  EXPECT_ERROR(then_wait(st::scatter), IndexError, "is out of range for an axis of length 4");
  EXPECT_ERROR(then_wait(st::scatter_add), IndexError, "scatter_add");
  EXPECT_ERROR(then_wait(st::put), IndexError, "put");
  EXPECT_HOLDS(whole_row, {0, 0, 0, 0, 0, 0});
}

TEST_P(Scatter, RefusesWhatDoesNotFit) {
  const Tensor t = counting({2, 3}, DType::Int32);
  const Tensor indices = make<int>({1, 2}, {0, 1});
  EXPECT_ERROR(st::scatter(t, indices(0), 1), ShapeError, "scatter: indices of shape (2,)");
  EXPECT_ERROR(st::scatter(t, indices, t), ShapeError, "(2, 3) does not broadcast");
  EXPECT_ERROR(st::scatter_add(t, indices, 0.5), DTypeError, "would lose information");
  EXPECT_ERROR(st::put(t, indices * 1.0, 1), DTypeError, "put: indices must be integers");
  EXPECT_ERROR(st::put(t(0).broadcast_to({2, 3}), 0, 1), Error,
               "put: the target's elements overlap");
  EXPECT_ERROR(st::put(counting({0}), 0, 1), IndexError, "axis 0 is empty");
  static const int fixed = 0;
  EXPECT_ERROR(st::put(st::wrap(&fixed, Shape{1}), 0, 1), Error, "read-only");
  EXPECT_HOLDS(t, {0, 1, 2, 3, 4, 5});
}

DEVICE_SUITE(Masks);

TEST_P(Masks, SelectFromTheFirstAxes) {
  const Tensor x = counting({2, 3});
  EXPECT_HOLDS(st::masked_select(x.transpose(), x.transpose() > 1), {4}, {3, 4, 2, 5});
  EXPECT_HOLDS(st::masked_select(x + 1, list<bool>({false, true})), {1, 3}, {4, 5, 6});
  EXPECT_HOLDS(st::masked_select(x, true), {1, 2, 3}, {0, 1, 2, 3, 4, 5});
  EXPECT_HOLDS(st::masked_select(x(0, 1), false), {0}, {});
  EXPECT_HOLDS(st::masked_select(x, x < 0), {0}, {});
  EXPECT_HOLDS(st::masked_select(counting({0, 2}), counting({0}) > 0), {0, 2}, {});
  EXPECT_HOLDS(st::masked_select(x, counting({0}) > 0), {0, 3},
               {});  // A length of 0 fits any axis.
  EXPECT_ERROR(st::masked_select(x, x), DTypeError, "a mask must be bool");
  EXPECT_ERROR(st::masked_select(x, x(0) > 0), ShapeError, "(3,) does not match the first axes");
}

TEST_P(Masks, Assign) {
  const Tensor x = counting({3, 2});
  st::masked_assign(x, x > 3, -1);
  EXPECT_HOLDS(x, {0, 1, 2, 3, -1, -1});
  st::masked_assign(x.transpose(), x.transpose() > 0, list<int>({7, 8, 9}));
  EXPECT_HOLDS(x, {0, 8, 7, 9, -1, -1});
  const Tensor rows = list<bool>({true, false, true});
  st::masked_assign(x, rows, x(1));
  EXPECT_HOLDS(x, {7, 9, 7, 9, 7, 9});
  st::masked_assign(x, rows, counting({2, 1}));
  EXPECT_HOLDS(x, {0, 0, 7, 9, 1, 1});
  st::masked_assign(x, x > 100, counting({0}));
  st::masked_assign(x(0, 0), true, 5);
  EXPECT_ERROR(st::masked_assign(x, rows, counting({3, 2})), ShapeError, "target's shape (2, 2)");
  EXPECT_HOLDS(x, {5, 0, 7, 9, 1, 1});
}

TEST_P(Masks, NonzeroMatchesPlainLoops) {
  for (const Shape& shape : {Shape{1}, Shape{7, 5}, Shape{0, 3}, Shape{61, 50, 53}}) {
    for (const int least : {0, 7, 98, 100}) {
      const Expr x = st::maximum(awkward(whole(shape, 1, 100)) - least, 0);
      Grid values(x);
      std::vector<std::vector<double>> expected(shape.size());
      for_each_index_of(shape, [&](const IntList& index) {
        for (size_t i = 0; values[index] != 0 && i < index.size(); ++i)
          expected[i].push_back(static_cast<double>(index[i]));
      });
      const std::vector<Tensor> indices = st::nonzero(x);
      ASSERT_EQ(indices.size(), shape.size());
      for (size_t i = 0; i < indices.size(); ++i) {
        EXPECT_HOLDS(indices[i], {expected[i].size()}, expected[i]);
        EXPECT_TRUE(indices[i].dtype() == DType::Int64 && indices[i].device() == device);
      }
    }
  }
  EXPECT_HOLDS(st::nonzero(list<float>({-0.0F, NAN, 0}))[0], {1});
  EXPECT_HOLDS(st::nonzero(list<std::complex<float>>({{0, 0}, {0, 1}}))[0], {1});
  EXPECT_ERROR(st::nonzero(1), ShapeError, "0-d");
}

DEVICE_SUITE(Counts);

TEST_P(Counts, Repeat) {
  const Tensor x = counting({2, 2});
  EXPECT_HOLDS(st::repeat(x.transpose(), 2), {0, 0, 2, 2, 1, 1, 3, 3});
  EXPECT_HOLDS(st::repeat(x, 2, 0), {4, 2}, {0, 1, 0, 1, 2, 3, 2, 3});
  EXPECT_HOLDS(st::repeat(x, 0, 1), {2, 0}, {});
  EXPECT_HOLDS(st::repeat(x(1, 1), 3), {3, 3, 3});
  EXPECT_HOLDS(st::repeat(x, list<int>({0, 3, 0, 1})), {1, 1, 1, 3});
  EXPECT_HOLDS(st::repeat(x, list<std::uint8_t>({2, 0}), -1), {2, 2}, {0, 0, 2, 2});
  EXPECT_HOLDS(st::repeat(x, list<int>({2}), 1), {2, 4}, {0, 0, 1, 1, 2, 2, 3, 3});
  EXPECT_HOLDS(st::repeat(counting({0}), counting({0}, DType::Int32)), {0}, {});
  const Tensor counts = whole({20'000}, 0, 6);
  std::vector<double> expected;
  int next = 0;
  for (const int count : counts.to_vector<int>()) expected.insert(expected.end(), count, next++);
  EXPECT_HOLDS(st::repeat(st::arange(20'000), counts), expected);
  EXPECT_ERROR(st::repeat(x, -1), ShapeError, "-1 is negative");
  EXPECT_ERROR(st::repeat(x, list<int>({1, -2}), 0), ShapeError, "-2 is negative");
  EXPECT_ERROR(st::repeat(x, list<int>({1, 2})), ShapeError, "an axis of length 4");
  EXPECT_ERROR(st::repeat(x, 1.5), DTypeError, "counts must be integers");
  EXPECT_ERROR(st::repeat(x, list<int64_t>({INT64_MAX, 1}), 0), ShapeError, "too large");
}

TEST_P(Counts, Bincount) {
  const Tensor x = list<std::uint8_t>({3, 0, 3});
  EXPECT_TRUE(same(st::bincount(x), list<int64_t>({1, 0, 0, 2})));
  EXPECT_HOLDS(st::bincount(x > 0, 3), {1, 2, 0});
  EXPECT_TRUE(same(st::bincount(x, list<float>({0.5, 2, 1}), 5), list<float>({2, 0, 0, 1.5, 0})));
  EXPECT_HOLDS(st::bincount(x(range(0, 0))), {0}, {});
  EXPECT_HOLDS(st::bincount(x(range(0, 0)), 2), {0, 0});
  const Tensor many = awkward(whole({100'003}, 0, 11));
  const Tensor weights = whole({100'003}, -5, 9, 2, DType::Float64);
  std::vector<double> counts(11);
  std::vector<double> sums(11);
  const std::vector<double> each = weights.to_vector<double>();
  size_t next = 0;
  for (const int bin : many.to_vector<int>()) {
    ++counts[bin];
    sums[bin] += each[next++];
  }
  EXPECT_HOLDS(st::bincount(many), counts);
  EXPECT_HOLDS(st::bincount(many, weights), sums);
  EXPECT_ERROR(st::bincount(list<int>({1, -1})), IndexError, "-1 is negative");
  EXPECT_ERROR(st::bincount(list<float>({1})), DTypeError, "must be integers");
  EXPECT_ERROR(st::bincount(x(newaxis)), ShapeError, "rank 2");
  EXPECT_ERROR(st::bincount(x, weights), ShapeError, "weights of shape");
  EXPECT_ERROR(st::bincount(list<std::uint64_t>({UINT64_MAX})), ShapeError, "too large");
}

TEST_P(Scatter, AddsComplexValuesAtIndicesThatReadTheTarget) {
  const Tensor z = list<std::complex<float>>({{1, 0}, {2, 0}, {0, 0}});
  st::scatter_add(z, st::astype(st::real(z), DType::Int64), z + std::complex(0.0, 1.0));
  EXPECT_HOLDS(z.real(), {1, 3, 2});
  EXPECT_HOLDS(z.imag(), {1, 1, 1});
}

TEST_P(Scatter, AFewIndicesIntoALargeTargetTakeLittleMemory) {
  const Tensor bytes = st::zeros({4096, 4096}, on(DType::UInt8));
  const Tensor halves = st::full({2, 1 << 20}, 2048, on(DType::Float16));
  const Tensor indices = list({7, -1, 7});
  const Tensor values = list<std::uint8_t>({1, 2, 3});
  const Meter meter;
  st::put(bytes, indices, values);
  st::put(bytes.transpose(), indices, values + 10);
  st::scatter_add(bytes.reshape({-1}), indices, values);
  st::scatter_add(halves, st::stack({indices, indices * indices}), 1.0);
  EXPECT_LT(meter.bytes(), 4096);
  EXPECT_HOLDS(st::stack({bytes(0, 7), bytes(7, 0), bytes(-1, -1), st::sum(bytes)}),
               {7, 13, 14, 34});
  EXPECT_HOLDS(st::take(halves, list({7, 49, 1}), 1), {2050, 2048, 2048, 2048, 2050, 2048});
}

TEST_P(Scatter, KeepsTheLastOfManyValuesForFewOfThePlaces) {
  constexpr int64_t length = 100'000;
  const Tensor target = st::zeros({3, length}, on());
  const Tensor indices = whole({3, 1500}, 0, 700) * 128;
  const Tensor values = counting({3, 1500}) + 1;
  st::scatter(target, indices, values);
  std::vector<double> expected(3 * length);
  const std::vector<int64_t> places = indices.to_vector<int64_t>();
  for (int64_t i = 0; i < std::ssize(places); ++i)
    expected[i / 1500 * length + places[i]] = static_cast<double>(i + 1);
  EXPECT_HOLDS(target, expected);
}

TEST_P(Scatter, IntoSomeColumnsLeavesTheOthersToBeRead) {
  const Tensor t = counting({2, 3});
  const Expr last = t(st::all_of_axis, 2) + 1;
  st::put(t(st::all_of_axis, range(0, 2)), list({1, 2}), -1);
  EXPECT_HOLDS(last, {3, 6});
  EXPECT_HOLDS(t, {0, -1, 2, -1, 4, 5});
}

}  // namespace
