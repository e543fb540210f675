// Advanced indexing. The expected values are NumPy's; the Python tests compare many more keys with
// it.
#include <sstream>
#include <thread>

#include "support/harness.hpp"

namespace {

using st::all_of_axis;

DEVICE_SUITE(Selections);

static_assert(!std::is_constructible_v<st::Assignment, st::Selection, Expr>);
static_assert(!std::is_assignable_v<st::Selection&, int>, "a named one is written with assign");
static_assert(!std::is_invocable_v<Tensor, Tensor, double>);

TEST_P(Selections, ReadByIndices) {
  const Tensor a = counting({2, 3, 4});
  const Tensor i = list<int>({1, 0, -1});
  const Tensor j = make<std::uint8_t>({2, 1}, {2, 0});
  EXPECT_HOLDS(a(0, i, 1), {3}, {5, 1, 9});
  EXPECT_HOLDS(a(i, j, 0), {2, 3}, {20, 8, 20, 12, 0, 12});
  EXPECT_HOLDS(a(all_of_axis, i, i), {2, 3}, {5, 0, 11, 17, 12, 23});
  EXPECT_HOLDS(a(i, range(1, st::none), i), {3, 2}, {17, 21, 4, 8, 19, 23});
  EXPECT_HOLDS(a(1, st::ellipsis, st::arange(2)), {2, 3}, {12, 16, 20, 13, 17, 21});
  EXPECT_HOLDS((a * 2)(1, 2, i + 1), {44, 42, 40});
  EXPECT_HOLDS(a(0, 0, i(i)), {0, 1, 3});
}

TEST_P(Selections, ReadByMasks) {
  const Tensor a = counting({3, 4});
  EXPECT_HOLDS(a(a % 5 == 0), {3}, {0, 5, 10});
  EXPECT_HOLDS(a(list<bool>({false, true, false})), {1, 4}, {4, 5, 6, 7});
  EXPECT_HOLDS(a(range(1, 3), st::arange(4) > 1), {2, 2}, {6, 7, 10, 11});
  EXPECT_HOLDS(a(a(all_of_axis, 0) > 0, list<int>({3, 0})), {7, 8});
  EXPECT_EQ(a(a < 0).shape(), Shape{0});
}

TEST_P(Selections, AreValuesLikeAnyOther) {
  const Tensor a = counting({5});
  const Tensor i = list<int64_t>({4, 0});
  Tensor b = a(i);
  b(all_of_axis) = a(i.flip());
  EXPECT_HOLDS(b, {0, 4});
  b = a(a > 2);
  EXPECT_HOLDS(st::concat({a(i), b, -a(i) + a(i) * 2, !a(i)}), {4, 0, 3, 4, 4, 0, 0, 1});
  EXPECT_EQ(a(i).at<float>(0), 4);
  EXPECT_EQ(a(i).to_vector<double>(), (std::vector<double>{4, 0}));
  EXPECT_EQ((std::ostringstream() << a(i)).str(), "[4. 0.]");
  const Meter meter;
  b.assign(a(i) * 2 + a(i));
  EXPECT_EQ(meter.launches(), 1);

  const auto held = a(i);
  a(0) = 7;
  EXPECT_ERROR(Tensor(held), Error, "was overwritten");
}

TEST_P(Selections, WriteThroughIndices) {
  const Tensor a = counting({3, 4});
  const Tensor i = list<int>({2, 0, 2});
  a(i, list<int>({1, -1, 1})) = list<float>({50, 60, 70});
  EXPECT_HOLDS(a, {0, 1, 2, 60, 4, 5, 6, 7, 8, 70, 10, 11});
  a(i, 0) += 100;
  a(1, i) = a(0, i.flip());
  EXPECT_HOLDS(a, {100, 1, 2, 60, 100, 5, 2, 7, 108, 70, 10, 11});
}

TEST_P(Selections, WriteWhereNoStrideLeadsThroughThePlaces) {
  const Tensor i = whole({500}, -5, 5, 1);
  const Tensor j = whole({500}, 0, 7, 2);
  const Tensor k = whole({500}, 0, 2, 3);
  const Tensor values = noise({500, 3}, 4, DType::Float64);
  const Tensor a = awkward(counting({5, 3, 7, 2}, DType::Float64));
  Grid<double> expected(a);
  Grid<double> given(values);
  const std::vector<int64_t> at[] = {i.to_vector<int64_t>(), j.to_vector<int64_t>(),
                                     k.to_vector<int64_t>()};
  for_each_index_of(values.shape(), [&](const st::IntList& index) {
    const int64_t n = index[0];
    expected[{(at[0][n] + 5) % 5, index[1], at[1][n], at[2][n]}] = given[index];
  });
  a(i, all_of_axis, j, k) = values;
  EXPECT_HOLDS(a, expected.values);
}

TEST_P(Selections, WriteThroughMasks) {
  const Tensor a = counting({2, 3});
  a(a > 3) = -1;
  a(a == 1) *= 10;
  a(list<bool>({true, false})) += list<float>({1, 2, 3});
  EXPECT_HOLDS(a, {1, 12, 5, 3, -1, -1});
  a(a < 0) = list<float>({8, 9});
  a(a > 8) -= list<float>({2, 4});
  a(all_of_axis, st::arange(3) == 0) /= 2;
  EXPECT_HOLDS(a, {0.5, 10, 5, 1.5, 8, 5});

  const Meter meter;
  a(a > 4) = 0;
  a(a > 1) += 1;
  EXPECT_EQ(meter.launches(), 2) << "one value needs no count";
}

TEST_P(Selections, ThreadsWriteTheirOwnElementsOfOneTensor) {
  const Tensor a = st::zeros({2}, on());
  const auto write = [&](int own) {
    const Tensor i = list<int>({own});
    for (int step = 1; step <= 2000; ++step) {
      st::scatter_add(a, i, 1);
      a(i, st::newaxis) = step;
    }
  };
  std::thread other(write, 1);
  write(0);
  other.join();
  EXPECT_HOLDS(a, {2000, 2000});
}

TEST_P(Selections, RefuseWhatDoesNotFitAndWriteNothing) {
  const Tensor a = counting({3, 4}, DType::Int32);
  const Tensor i = list<int>({0, 1});
  EXPECT_ERROR(Expr(a(i, i, i)), IndexError, "3 indices are too many");
  EXPECT_ERROR(Expr(a(i, list<int>({0, 1, 2}))), IndexError, "do not broadcast");
  EXPECT_ERROR(Expr(a(i > 0)), IndexError, "a mask of shape (2,) does not match shape (3, 4)");
  EXPECT_ERROR(Expr(a(i * 0.5)), DTypeError, "indices must be integers");
  EXPECT_ERROR(Tensor(a(i, i + 3)).to_vector<int>(), IndexError, "index 4 is out of range");
  EXPECT_ERROR(a(i) = 0.5, DTypeError, "would lose information");
  EXPECT_ERROR(a(a > 1) *= 0.5, DTypeError, "would lose information");
  EXPECT_ERROR(a(i) = i, ShapeError, "does not broadcast");
  EXPECT_ERROR(a.broadcast_to({2, 3, 4})(i) = 1, Error, "overlap");
  EXPECT_TRUE(same(a, counting({3, 4}, DType::Int32)));
}

TEST_P(Selections, MasksOfAnyLengthAndAlignmentMoveEachSizeOfElement) {
  const std::vector<std::pair<int64_t, DType>> cases = {{4097, DType::Float32},
                                                        {8192, DType::Complex128},
                                                        {15, DType::Int8},
                                                        {12301, DType::BFloat16},
                                                        {4095, DType::Int64}};
  for (const auto& [length, dtype] : std::span(cases).first(compiles_slowly() ? 2 : 5)) {
    const Tensor x = whole({length}, 0, 100, 1, dtype);
    const Tensor flags = whole({length + 3}, 0, 3, 2) > 0;
    for (const int skip : {0, 3}) {
      const Tensor mask = flags(range(skip, skip + length));
      const Grid<> values(st::real(x)), kept(mask);
      std::vector<double> expected, positions;
      for (int64_t i = 0; i < length; ++i) {
        if (kept.values[i] == 0) continue;
        expected.push_back(values.values[i]);
        positions.push_back(static_cast<double>(i));
      }
      EXPECT_HOLDS(st::real(st::masked_select(x, mask)), expected);
      EXPECT_HOLDS(st::nonzero(mask)[0], positions);
    }
  }
}

}  // namespace
