#include "support/harness.hpp"

namespace {

using st::keepdims;

DEVICE_SUITE(Reductions);

TEST_P(Reductions, TakeAnySetOfAxes) {
  const Tensor t = counting({2, 3, 2}, DType::Int8);
  EXPECT_HOLDS(st::sum(t), {}, {66});
  EXPECT_HOLDS(st::sum(t, {0}), {3, 2}, {6, 8, 10, 12, 14, 16});
  EXPECT_HOLDS(st::sum(t, {-1, 0}, keepdims), {1, 3, 1}, {14, 22, 30});
  EXPECT_HOLDS(st::max(t, keepdims), {1, 1, 1}, {11});
  EXPECT_HOLDS(st::min(t, 1, keepdims(false)), {2, 2}, {0, 1, 6, 7});
  EXPECT_HOLDS(st::prod(t + 1, {1, 2}), {720, 665280});
  EXPECT_HOLDS(st::argmax(t % 5, {0, 2}), {3, 3, 0});
  EXPECT_EQ(st::sum(t, {}).shape(), t.shape());
  EXPECT_ERROR(st::sum(t, {3}), AxisError, "sum: axis 3 is out of range for rank 3");
  EXPECT_ERROR(st::mean(t, {0, -3}), ShapeError, "repeated");
  EXPECT_ERROR(st::max(st::astype(t, DType::Complex64)), DTypeError, "complex64");
}

TEST_P(Reductions, OfEmptyAndZeroDimensionalTensors) {
  st::full({64}, 9.0F, on());  // Leaves other values in the pool.
  const Tensor none = st::zeros({0, 5}, on());
  EXPECT_HOLDS(st::max(none, {1}), {0}, {});
  EXPECT_ERROR(st::max(none, {0}), ShapeError, "empty axis");
  EXPECT_ERROR(st::argmin(none), ShapeError, "empty axis");
  EXPECT_HOLDS(st::sum(none, keepdims), {1, 1}, {0});
  EXPECT_EQ(st::sum(none).device(), device);
  EXPECT_HOLDS(st::prod(none, 0), {1, 1, 1, 1, 1});
  EXPECT_HOLDS(st::stack({st::mean(none), st::var(none), st::logsumexp(none)}),
               {NAN, NAN, -INFINITY});
  EXPECT_HOLDS(st::stack({st::all(none), st::any(none), st::count_nonzero(none)}), {1, 0, 0});
  EXPECT_HOLDS(st::cumulative_prod(none, 0, true), {1, 5}, {1, 1, 1, 1, 1});
  const Tensor seven = st::full({}, 7, {.device = device});
  EXPECT_HOLDS(st::stack({st::sum(seven), st::max(seven), st::argmax(seven)}), {7, 7, 0});
}

/// Rows and columns: short, past a vector, past a block, and long enough to be split.
const std::vector<std::pair<Shape, int>> shapes_and_axes = {
    {{3, 5}, 1},    {{5, 3}, 0},    {{3, 100}, 1},    {{100, 64}, 0},
    {{2, 5000}, 1}, {{5000, 8}, 0}, {{1, 700000}, 1}, {{300000, 3}, 0}};

TEST_P(Reductions, FindTheFirstNan) {
  const Tensor t = list<float>({2, 9, NAN, 4, NAN});
  EXPECT_HOLDS(st::stack({st::max(t), st::min(t), st::argmax(t), st::argmin(t)}), {NAN, NAN, 2, 2});
  for (const auto& [shape, axis] : shapes_and_axes) {
    const Tensor x = noise(shape);
    const int64_t first = shape[axis] * 3 / 5;
    x.slice(axis, first) = NAN;
    x.slice(axis, -1) = NAN;
    const auto rows = static_cast<size_t>(shape[1 - axis]);
    EXPECT_HOLDS(st::max(x, axis), std::vector<double>(rows, NAN)) << shape;
    EXPECT_HOLDS(st::argmin(x, axis), std::vector<double>(rows, first)) << shape;
  }
}

TEST_P(Reductions, StartFromTheDataAndTakeTheFirstOfEquals) {
  const Tensor negative = list<int>({-8, -2, -5});
  EXPECT_HOLDS(st::stack({st::max(negative), st::argmax(negative)}), {-2, 1});
  for (const auto& [shape, axis] : shapes_and_axes) {
    const Tensor x = st::full(shape, -INFINITY, on());
    const auto rows = static_cast<size_t>(shape[1 - axis]);
    EXPECT_HOLDS(st::max(x, axis), std::vector<double>(rows, -INFINITY)) << shape;
    EXPECT_HOLDS(st::argmax(x, axis), std::vector<double>(rows, 0)) << shape;
    EXPECT_HOLDS(st::sum(x, axis), std::vector<double>(rows, -INFINITY)) << shape;
    EXPECT_HOLDS(st::eval(st::cumulative_sum(x, axis)).slice(axis, -1),
                 std::vector<double>(rows, -INFINITY))
        << shape;
    const int64_t middle = shape[axis] / 2;
    x.slice(axis, range(middle, st::none)) = -3;
    EXPECT_HOLDS(st::argmax(x, axis), std::vector<double>(rows, middle)) << shape;
  }
}

TEST_P(Reductions, FindTheFirstNearestOfManyCentres) {
  const auto check = [&](int64_t count, int64_t length, DType dtype) {
    // Many centres tie. Those at the end lie where no other does.
    const Tensor centres = whole({length}, 0, 900, 1, dtype);
    centres(range(-3, st::none)) = st::arange(1000, 1003, on(dtype));
    const Tensor points = whole({count, 1}, -5, 1010, 2, dtype);
    const auto agrees = [&](const auto& search) {
      const Expr found = search(points, centres);
      EXPECT_TRUE(same(found, search(points.to(st::Device()), centres.to(st::Device()))))
          << count << " " << dtype;
      EXPECT_TRUE(!device.is_gpu() || st::explain(found).find("afterwards") != std::string::npos)
          << st::explain(found);
    };
    agrees([](const Tensor& x, const Tensor& y) { return st::argmin(st::abs(x - y), 1); });
    if (dtype == DType::Int32) return;
    // Zeros of both signs, rows of infinities, and NaN in some rows only.
    points(range(0, 4), 0) = list<float>({0, INFINITY, -INFINITY, NAN});
    centres(range(0, length / 2)) += 1;
    centres(range(length / 2, st::none, 2)) *= -1;
    agrees([](const Tensor& x, const Tensor& y) { return st::argmax(x * y, 1); });
  };
  const int64_t many = device.is_gpu() ? 140001 : 5001;
  check(many, 601, DType::Float32);
  if (compiles_slowly()) return;
  check(many + 3, 520, DType::Float64);
  check(many / 4, 9001, DType::Int32);
}

TEST_P(Reductions, CountPositionsInRowMajorOrderWhateverTheLayout) {
  const Tensor x = st::zeros({300, 200}, {.device = device, .order = st::Order::ColMajor});
  x(7, 150) = 5;
  x(9, 2) = 5;  // Earlier in memory, but later in row-major order.
  EXPECT_HOLDS(st::stack({st::argmax(x), st::argmin(-x), st::argmin(x)}), {1550, 1550, 0});
  x(range(250, 260), range(3, 9)) = NAN;
  EXPECT_HOLDS(st::argmax(x), {50003});
}

TEST_P(Reductions, AccumulateInWiderTypes) {
  const Tensor halves = list<st::half>({30000, 30000, 30000, 30000});
  EXPECT_EQ(st::mean(halves).dtype(), DType::Float16);
  EXPECT_HOLDS(st::mean(halves), {30000});
  EXPECT_HOLDS(st::sum(st::ones({5000}, on(DType::BFloat16))), {4992});
  const Tensor bytes = st::full({1000}, 255, on(DType::UInt8));
  EXPECT_EQ(st::sum(bytes).dtype(), DType::UInt64);
  EXPECT_EQ(st::cumulative_sum(bytes > 0).dtype(), DType::Int64);
  EXPECT_HOLDS(st::sum(bytes), {255000});
  EXPECT_HOLDS(st::mean(list<int64_t>({INT64_MAX, INT64_MAX})), {0x1p63});
}

TEST_P(Reductions, SumNarrowIntegersPastTheirPartialSums) {
  for (const auto& [dtype, extreme] : {std::pair(DType::UInt8, 255),
                                       {DType::Int8, -128},
                                       {DType::UInt16, 65535},
                                       {DType::Int16, -32768},
                                       {DType::Bool, 1}}) {
    for (const Shape& shape : {Shape{3, 70001}, Shape{70001, 3}, Shape{301, 1031}}) {
      const Tensor x = st::full(shape, extreme, on(DType::Int32)).to(dtype);
      x(st::ellipsis, 0) = st::zeros({}, on(dtype));
      const double row = static_cast<double>(shape[1] - 1) * extreme;
      std::vector<double> columns(shape[1], static_cast<double>(shape[0]) * extreme);
      columns[0] = 0;
      EXPECT_HOLDS(st::sum(x, 0), columns) << dtype;
      EXPECT_HOLDS(st::sum(x, 1), std::vector<double>(shape[0], row)) << dtype;
      EXPECT_HOLDS(st::sum(x), {row * static_cast<double>(shape[0])}) << dtype;
    }
    if (compiles_slowly()) break;
  }
}

TEST_P(Reductions, SumDistancesAndProductsOfRowsInLine) {
  for (const int64_t length : {256, 301}) {
    const Tensor a = whole({131, length}, -9, 9, 1, DType::Float32);
    const Tensor b = whole({131, length}, -9, 9, 2, DType::Float32);
    const auto check = [&](const Expr& term) {
      const std::vector<double> terms = term.to_vector<double>();
      std::vector<double> expected(131);
      for (size_t i = 0; i < terms.size(); ++i) expected[i / length] += terms[i];
      EXPECT_HOLDS(st::sum(term, 1), expected);
    };
    check(st::square(a - b));
    if (compiles_slowly()) continue;
    for (const Expr& term : {a * b, st::abs(a - b), st::square(a - 3), st::abs(a), st::abs(a * b),
                             3 - a, a * b * 2 + a, st::square(a - b(0))})
      check(term);
  }
}

TEST_P(Reductions, KeepPairwiseAccuracyOnEveryAxis) {
  constexpr int64_t count = 20000000;
  const Tensor t = st::ones({count, 2}, on());
  EXPECT_HOLDS(st::mean(t, {0}), {1, 1});
  t.assign(0.1);
  const double tenth = 0.1F;
  constexpr double tolerance = 1e-6;  // A plain running sum is off by a tenth and more.
  EXPECT_TRUE(near(st::sum(t, {0}), {count * tenth, count * tenth}, tolerance));
  EXPECT_TRUE(near(st::sum(t), {2 * count * tenth}, tolerance));
  EXPECT_TRUE(
      near(st::sum(t.reshape({-1, 800}), {0}), std::vector<double>(800, 50000 * tenth), tolerance));
  EXPECT_TRUE(
      near(st::eval(st::cumulative_sum(t, 0))(-1), {count * tenth, count * tenth}, tolerance));
  EXPECT_TRUE(
      near(st::eval(st::cumulative_sum(t.reshape({-1})))(-1), {2 * count * tenth}, tolerance));
}

TEST_P(Reductions, GiveTheSameBitsAtAnyThreadCountAndAlignment) {
  const Tensor t = noise({600, 1600});
  const Tensor shifted = st::empty(st::Layout(t.shape(), t.strides(), 1), on()).assign(t);
  const auto results = [](const Tensor& x) -> Tensor {
    const auto alike = [&](const Expr& value) {
      return st::empty(x.layout(), {.device = x.device()}).assign(value);
    };
    return st::concat(
        {alike(st::cumulative_sum(x, 0))(-1), alike(st::softmax(x(range(0, 1)) + x, 0))(-1),
         st::eval(st::sum(x, keepdims))(0), st::eval(st::sum(x, 0)), st::eval(st::var(x, 1)),
         st::eval(st::cumulative_sum(x, 1))(-1), st::eval(st::cumulative_sum(x, 0))(-1)});
  };
  const Tensor expected = results(t);
  for (const int threads : {1, 3, 8, 0}) {
    st::set_threads(threads);
    EXPECT_TRUE(same(results(t), expected));
    EXPECT_TRUE(same(results(shifted), expected));
  }
}

TEST_P(Reductions, VarianceIsStableFarFromZero) {
  const Tensor t = st::tile(list<float>({1e6F + 1, 1e6F + 2, 1e6F + 3, 1e6F + 6}), {50000});
  EXPECT_TRUE(near(st::var(t), {3.5}, 1e-2));
  EXPECT_TRUE(near(st::std(t(range(0, 4)), 0, keepdims, 1), {std::sqrt(14.0 / 3)}, 1e-6));
  EXPECT_HOLDS(st::var(t(range(0, 1)), 0, keepdims, 1), {NAN});
  EXPECT_HOLDS(st::var(list<std::complex<float>>({{1, 1}, {-1, -1}})), {2});
}

TEST_P(Reductions, SoftmaxMatchesPlainLoopsWhetherOrNotRowsFitOnChip) {
  for (const auto& [shape, axis] : std::vector<std::pair<Shape, int>>{{{9, 7}, 1},
                                                                      {{5, 1000}, 1},
                                                                      {{3, 4099}, 1},
                                                                      {{256, 40000}, 1},
                                                                      {{2, 200000}, 1},
                                                                      {{30, 40}, 0},
                                                                      {{3000, 72}, 0}}) {
    const Tensor x = noise(shape) * 5 + 1000;
    const auto row = [&, along = axis](const Tensor& t) { return t.slice(1 - along, -1); };
    std::vector<double> weights = row(x).to_vector<double>();
    double total = 0;
    for (double& weight : weights) total += weight = std::exp(weight - 1000);
    for (double& weight : weights) weight *= 1e6 / total;
    EXPECT_TRUE(near(row(st::softmax(x, axis)) * 1e6, weights, 2e-6)) << shape;
    EXPECT_TRUE(near(st::eval(st::logsumexp(x, axis))(-1), {1000 + std::log(total)}, 2e-7))
        << shape;
  }
  EXPECT_HOLDS(st::logsumexp(make<float>({2, 2}, {-INFINITY, -INFINITY, INFINITY, 0}), 1),
               {-INFINITY, INFINITY});
}

TEST_P(Reductions, OfTruthValues) {
  const Tensor t = make<float>({2, 3}, {0, -0.0F, 0, NAN, 0, 2});
  EXPECT_HOLDS(st::any(t, 1), {0, 1});
  EXPECT_HOLDS(st::all(t + 1, 1), {1, 1});
  EXPECT_HOLDS(st::count_nonzero(t, 0), {1, 0, 1});
  const Tensor a = list<float>({1, INFINITY, NAN, 100, 1});
  const Tensor b = list<float>({1.000001F, INFINITY, NAN, 100.01F, INFINITY});
  EXPECT_HOLDS(st::isclose(a, b), {1, 1, 0, 0, 0});
  EXPECT_FALSE(st::allclose(a, a));
  EXPECT_TRUE(st::allclose(a, a, 0, 0, true));
}

TEST_P(Reductions, VecdotAndTrace) {
  using Single = std::complex<float>;
  const Tensor m = counting({2, 3});
  EXPECT_HOLDS(st::vecdot(m, m(1)), {14, 50});
  EXPECT_HOLDS(st::vecdot(m, m, 0), {9, 17, 29});
  EXPECT_EQ(st::vecdot(list<Single>({{0, 1}, 2}), list<Single>({{0, 1}, {0, 1}})).item<Single>(),
            Single(1, 2));
  EXPECT_ERROR(st::vecdot(m, m(0, range(0, 1))), ShapeError, "differ on axis -1");
  EXPECT_HOLDS(st::trace(m, 1), {6});
  EXPECT_HOLDS(st::trace(counting({2, 2, 2})), {3, 11});
}

TEST_P(Reductions, ScansAndDifferences) {
  const Tensor t = list<int>({1, 2, 4, 7});
  EXPECT_HOLDS(st::cumulative_sum(t), {1, 3, 7, 14});
  EXPECT_HOLDS(st::cumulative_prod(t, 0, true), {1, 1, 2, 8, 56});
  EXPECT_HOLDS(st::flip(st::cumulative_sum(st::flip(t))), {14, 13, 11, 7});
  EXPECT_HOLDS(st::cumulative_sum(st::cumulative_sum(t)), {1, 4, 11, 25});
  EXPECT_HOLDS(st::diff(t), {1, 2, 3});
  EXPECT_HOLDS(st::diff(t, 0, 2), {1, 1});
  EXPECT_HOLDS(st::diff(t, 0, 99), {});
  EXPECT_HOLDS(st::diff(t > 2), {0, 1, 0});
  EXPECT_ERROR(st::cumulative_sum(counting({2, 2})), ShapeError, "exactly one axis");
  const Tensor ones = st::ones({3, 400000}, on(DType::Int64));
  ones.assign(st::cumulative_sum(ones, 1));
  EXPECT_TRUE(st::all(ones == st::arange(1, 400001)));
}

TEST_P(Reductions, SumShortRowsOfEveryLength) {
  for (int64_t length = 1; length <= 34; ++length) {
    const std::vector<float> sums = st::eval(st::sum(counting({7, length}), 1)).to_vector<float>();
    for (int64_t row = 0; row < 7; ++row) {
      EXPECT_EQ(sums[row], row * length * length + length * (length - 1) / 2) << length;
    }
  }
}

TEST_P(Reductions, TakeADtype) {
  const Tensor x = list<float>({100.5, 100.5, 2});
  EXPECT_TRUE(same(st::sum(x, 0, st::keepdims, DType::Int8), list<std::int8_t>({-54})));
  EXPECT_TRUE(same(st::prod(x, 0, st::keepdims, DType::Float64), list<double>({20200.5})));
  EXPECT_TRUE(
      same(st::cumulative_sum(x, 0, true, DType::UInt8), list<std::uint8_t>({0, 100, 200, 202})));
  EXPECT_TRUE(same(st::cumulative_prod(x, 0, false, DType::Int16),
                   list<std::int16_t>({100, 10000, 20000})));
}

TEST_P(Reductions, DiffJoinsMoreAtTheEnds) {
  const Tensor m = counting({2, 2}, DType::Int8);
  EXPECT_TRUE(same(st::diff(m, 1, 1, 5), make<std::int8_t>({2, 2}, {-5, 1, -3, 1})));
  EXPECT_HOLDS(st::diff(m, 0, 2, st::none, m * 0.5), {2, 2}, {-4, -4.5, 3, 3.5});
  EXPECT_HOLDS(st::diff(counting({0}), 0, 1, 1, 3), {2});
}

TEST_P(Reductions, FoldARepeatedAxis) {
  const Expr repeated = st::broadcast_to(counting({4, 1, 256}), {4, 3, 256});
  std::vector<double> sums(256);
  for (size_t i = 0; i < sums.size(); ++i) sums[i] = static_cast<double>(3 * (1536 + 4 * i));
  EXPECT_HOLDS(st::sum(repeated, {0, 1}), sums);
  EXPECT_TRUE(same(st::max(repeated, {0, 1}), repeated(3, 0)));
  EXPECT_HOLDS(st::sum(st::tile(st::ones({5, 1030}, on()), {3, 2, 3}), 1),
               std::vector<double>(size_t{3} * 3090, 10));
}

TEST_P(Reductions, ThatNothingReadsLeaveNoAxes) {
  const auto dropped = [](const Expr& x) { return st::imag(st::astype(x, DType::Complex64)); };
  const Tensor x = counting({2, 3});
  EXPECT_HOLDS(dropped(st::sum(st::ones({1 << 20}, on()))), {0});
  EXPECT_HOLDS(dropped(st::max(st::ones({2, 1 << 18}, on()), 1)) + x(st::all_of_axis, 1), {1, 4});
  EXPECT_HOLDS(dropped(st::sum(x, 1, st::keepdims)) + x, {0, 1, 2, 3, 4, 5});
  EXPECT_HOLDS(dropped(st::cumulative_sum(x, 0)) + x, {0, 1, 2, 3, 4, 5});
}

TEST_P(Reductions, RunningSumsKeepTheSignOfZero) {
  for (const DType dtype : {DType::Float32, DType::Complex128}) {
    for (const auto& [shape, axis] : std::vector<std::pair<Shape, int>>{
             {{1}, 0}, {{3, 70}, 1}, {{70, 40}, 0}, {{1 << 20}, 0}}) {
      const Expr sums = st::cumulative_sum(Tensor(-st::zeros(shape, on(dtype))), axis);
      EXPECT_HOLDS(st::all(st::signbit(st::real(sums))), {1}) << dtype << shape;
      EXPECT_HOLDS(st::all(st::signbit(st::imag(sums))), {dtype == DType::Float32 ? 0.0 : 1.0});
    }
  }
  EXPECT_HOLDS(st::signbit(st::cumulative_sum(list({-0.0, -0.0, 0.0}), 0, true)), {0, 1, 1, 0});
}

}  // namespace
