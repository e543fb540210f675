// Rows that do not fit on chip, and what is done to read them only once.
#include <algorithm>
#include <numeric>
#include <sstream>

#include "support/harness.hpp"
#include "support/instruction_sets.hpp"

namespace {

DEVICE_SUITE(LongRows);

/// How many kernels of a plan go over every element.
int sweeps_of(const Expr& value, int64_t bytes) {
  std::istringstream plan(st::explain(value));
  int count = 0;
  for (std::string word, unit; plan >> word;) {
    double amount = 0;
    if (word == "reads" && plan.peek() == ' ' && plan >> amount >> unit && unit == "MiB")
      count += amount * (1 << 20) > 0.9 * static_cast<double>(bytes) ? 1 : 0;
    plan.clear();
  }
  return count;
}

TEST_P(LongRows, VarianceReadsOnceAndIsAsExactAsTwoSweeps) {
  const std::pair<Shape, st::Axes> cases[] = {
      {{(1 << 21) + 37}, {0}}, {{9, 3, 300, 301}, {0, 2, 3}}, {{4099, 530}, {0}}};
  for (const auto& [shape, axes] : cases) {
    const Tensor x = noise(shape) + 1000;
    const Tensor wide = x.to(st::Device()).to(DType::Float64);
    const Tensor expected = st::mean(st::square(wide - st::mean(wide, axes, st::keepdims)), axes);
    EXPECT_TRUE(near(st::var(x, axes), expected.to_vector<double>(), 5e-7));
    EXPECT_EQ(sweeps_of(st::var(x, axes), x.size() * 4), 1) << st::explain(st::var(x, axes));
    if (compiles_slowly()) return;
  }
  EXPECT_HOLDS(st::var(st::eval(st::full({1 << 21}, 0.25F, on()))), {0});
}

TEST_P(LongRows, SoftmaxAndLogsumexpReadOnceToReduce) {
  constexpr int64_t length = 400'003;
  const Tensor x = noise({6, length}) * 30;
  x(1, range(0, 20'000)) = -INFINITY;
  x(2) = -INFINITY;
  x(3, 77) = INFINITY;
  x(4, length - 1) = NAN;
  x(5) -= 1e4;
  for (const int axis : {1, 0}) {
    const Tensor rows = axis == 1 ? x : x.transpose().copy();
    const Tensor wide = rows.to(st::Device()).to(DType::Float64);
    const Tensor peak = st::max(wide, axis, st::keepdims);
    const Tensor shift = st::where(st::isfinite(peak), peak, 0);
    const Tensor total = st::sum(st::exp(wide - shift), axis, st::keepdims);
    EXPECT_TRUE(
        st::compare(st::logsumexp(rows, axis, st::keepdims), st::log(total) + shift, 3e-7, 0));
    const Expr weights = st::exp(wide - peak);
    EXPECT_TRUE(st::compare(st::softmax(rows, axis), weights / st::sum(weights, axis, st::keepdims),
                            5e-6, 0));
    EXPECT_EQ(sweeps_of(st::logsumexp(rows, axis), x.size() * 4), 1);
    EXPECT_EQ(sweeps_of(st::softmax(rows, axis), x.size() * 4), 2);
    if (compiles_slowly()) return;
  }
}

TEST_P(LongRows, ScansAreExactAndRepeatTheirBits) {
  // Past 32 x 32 blocks, a GPU looks back over three levels.
  const int64_t length = device.is_gpu() ? 9'000'011 : 300'007;
  for (const DType dtype : {DType::Int64, DType::Float32}) {
    const Tensor x = whole({2, length}, -1, 2, 1, dtype);
    std::vector<double> expected = x.to_vector<double>();
    for (const auto row : {expected.begin(), expected.begin() + length})
      std::partial_sum(row, row + length, row);
    EXPECT_HOLDS(st::cumulative_sum(x, 1), expected);
    x.assign(st::cumulative_sum(x, 1));
    EXPECT_HOLDS(x, expected);
  }
  const Tensor x = any_noise({length}, 1, DType::Complex64);
  const Tensor first = st::cumulative_sum(x);
  for (int i = 0; i < 4; ++i) EXPECT_TRUE(st::all(st::cumulative_sum(x) == first));
  EXPECT_TRUE(agrees(first, st::cumulative_sum(x.to(st::Device()).to(DType::Complex128)), 8));
}

TEST(LongScans, HaveTheSameBitsOnAnyNumberOfThreads) {
  const st::Options single = {.dtype = DType::Float32, .device = st::Device()};
  const Tensor x = st::random::normal(st::random::Key(1), {3, 300'007}, single);
  const Tensor exact = st::cumulative_sum(x.to(DType::Float64), 1);
  EXPECT_NE(st::explain(st::cumulative_sum(x, 1)).find("in turn"), std::string::npos);
  on_each_instruction_set([&] {
    const Tensor first = st::cumulative_sum(x, 1);
    EXPECT_TRUE(agrees(first, exact, 8));
    for (const int threads : {1, 3, 8, 0}) {
      st::set_threads(threads);
      EXPECT_TRUE(st::all(st::cumulative_sum(x, 1) == first)) << threads;
    }
    EXPECT_TRUE(st::all(st::signbit(st::cumulative_sum(st::abs(x) * -0.0, 1))));
  });
}

TEST(LongScans, EndOnAllThreadsWhereOneFails) {
  const st::Options longs = {.dtype = DType::Int64, .device = st::Device()};
  const Tensor indices = st::zeros({1 << 19}, longs);
  indices(100'000) = 5;
  st::set_threads(4);
  EXPECT_ERROR(st::eval(st::cumulative_sum(st::take(st::ones({5}, longs), indices, 0))), IndexError,
               "index 5");
  st::set_threads(0);
}

TEST_P(LongRows, SearchesStartFromASample) {
  for (const int64_t size : {2, 4097, 70'001}) {
    const Tensor table = st::sort(whole({size}, -3000, 3000, 1, DType::Int32));
    const Tensor values = whole({200'003}, -3100, 3100, 2, DType::Int32);
    const std::vector<int> sorted = table.to_vector<int>();
    std::vector<double> left, right;
    for (const int value : values.to_vector<int>()) {
      const auto [first, last] = std::equal_range(sorted.begin(), sorted.end(), value);
      left.push_back(static_cast<double>(first - sorted.begin()));
      right.push_back(static_cast<double>(last - sorted.begin()));
    }
    EXPECT_HOLDS(st::searchsorted(table, values), left);
    EXPECT_HOLDS(st::searchsorted(table, values, st::SearchSide::Right), right);
  }
}

TEST_P(LongRows, ScattersKeepTheOrderOfTheirIndices) {
  // On a GPU the places then take two windows.
  const int64_t length = device.is_gpu() ? 7'000'003 : 1'100'003;
  const Tensor places = whole({length / 2}, -length, length);
  const Tensor values = counting({length / 2}, DType::Int32).flip();
  const Tensor last = st::full({length}, -1, on(DType::Int32));
  const Tensor sums = st::zeros({length}, on(DType::Int32));
  st::scatter(last.flip(), places, values);
  st::scatter_add(sums, places, values);
  std::vector<double> expected_last(length, -1), expected_sums(length), counts(1000);
  int64_t value = length / 2;
  for (const int64_t place : places.to_vector<int64_t>()) {
    expected_last[length - 1 - (place + length) % length] = static_cast<double>(--value);
    expected_sums[(place + length) % length] += static_cast<double>(value);
    counts[(place + length) % 1000] += 1;
  }
  EXPECT_HOLDS(last, expected_last);
  EXPECT_HOLDS(sums, expected_sums);
  EXPECT_HOLDS(st::bincount((places + length) % 1000), counts);
}

TEST(VectorProducts, MatchPlainSumsInEachLayoutAndDtype) {
  const auto numbers = [](const Shape& shape, int seed, DType dtype) {
    return st::eval(st::random::integers(st::random::Key(seed), shape, -3, 4)).to(dtype);
  };
  on_each_instruction_set([&] {
    for (const DType dtype : {DType::Float16, DType::BFloat16, DType::Float32, DType::Float64}) {
      const DType sum = dtype == DType::Float64 ? dtype : DType::Float32;
      const Tensor stored = numbers({2, 1103, 261}, 1, dtype);
      for (const Tensor& matrix : {stored, stored.transpose(1, 2)}) {
        for (const int rows : {1, 3, 20}) {
          const Tensor x = numbers({rows, matrix.shape()[1]}, 2, sum);
          const Tensor expected = st::sum(
              x(st::ellipsis, st::newaxis) * matrix.to(sum)(st::all_of_axis, st::newaxis), -2);
          const Meter meter;
          const Tensor product = st::matmul(x, matrix);
          EXPECT_LT(meter.bytes(), matrix.size());
          EXPECT_TRUE(same(product, expected));
          EXPECT_TRUE(
              same(st::matmul(matrix.transpose(1, 2), x.transpose()), expected.transpose(1, 2)));
        }
      }
    }
  });
}

}  // namespace
