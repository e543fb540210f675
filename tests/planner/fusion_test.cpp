// How many kernels, allocations and compilations an expression takes, and very large graphs.
#include "support/harness.hpp"

namespace {

DEVICE_SUITE(Fusion);

/// Expects an assignment to take this many kernels, and if just one, no memory.
void expect_kernels(const Expr& value, int64_t count) {
  const Tensor out = st::empty_like(value);
  const Meter meter;
  out.assign(value);
  EXPECT_EQ(meter.launches(), count) << st::explain(value);
  if (count == 1) {
    EXPECT_EQ(meter.bytes(), 0);
  }
}

Expr stencil_step(const Expr& u) {
  const Expr p = st::pad(u, {{1, 1}});
  const auto at = [&](int i, int j) {
    return p(range(i, i + u.shape()[0]), range(j, j + u.shape()[1]));
  };
  return at(0, 1) + at(2, 1) + at(1, 0) + at(1, 2) - at(1, 1);
}

TEST_P(Fusion, JoinsElementWiseWorkAndIndexMaps) {
  const Tensor a = noise({40, 30});
  expect_kernels(st::tanh(a * a(0) + 1) - noise({30, 40}).transpose(), 1);
  expect_kernels(st::exp(st::inflate(st::pad(st::sqrt(a), {{1, 2}}, st::PadMode::Reflect), {2, 3})),
                 1);
  expect_kernels(st::reshape(st::concat({a + 1, st::roll(a, 3, 1)}), {30, 80}) * st::arange(80), 1);
  expect_kernels(stencil_step(a * 2), 1);
}

TEST_P(Fusion, JoinsReductionsWithTheWorkAroundThem) {
  const Tensor x = noise({300, 1000});
  const Tensor w = noise({1000});
  const Expr centred = x - st::mean(x, {-1}, st::keepdims);
  const Expr e = st::exp(x - st::max(x, {-1}, st::keepdims));
  expect_kernels(st::sqrt(st::sum(st::square(x - w), {1})), 1);
  expect_kernels(e / st::sum(e, {-1}, st::keepdims), 1);
  expect_kernels(centred / st::sqrt(st::mean(centred * centred, {-1}, st::keepdims) + 1e-5) * w + w,
                 1);
  expect_kernels((x - st::mean(x, 1, st::keepdims)) / st::std(x, 1, st::keepdims), 1);
  expect_kernels(st::max(x, 1) - st::min(x, 1) + st::logsumexp(x, 1), 1);
  expect_kernels(st::softmax(x, 0), 1);
  expect_kernels(st::max(st::windows(x + 1, {3, 3}, {2, 2}), {-2, -1}), 1);
  expect_kernels(st::exp(st::cumulative_sum(x * w, 1)), 1);
  const Expr groups = st::reshape(x, {300, 10, 100});
  expect_kernels(st::reshape(groups - st::mean(groups, 2, st::keepdims), x.shape()) * w, 1);
}

TEST_P(Fusion, NeverRepeatsAReductionOrCostlyWorkUnderABroadcast) {
  const Tensor x = noise({600, 500});
  expect_kernels(x * st::exp(st::sin(x(0))), 2);
  expect_kernels(x * (x(0) + 1), 1);
  expect_kernels(x + st::mean(noise({7, 500}), 0), 2);
  const std::string plan = st::explain(x / st::sqrt(st::sum(x * x)));
  EXPECT_TRUE(plan.starts_with("2 kernels")) << plan;
  EXPECT_NE(plan.find("multiply sum sqrt"), std::string::npos) << plan;
}

TEST_P(Fusion, SharesWorkAmongOutputs) {
  const Tensor x = noise({20, 64});
  const Tensor mean = st::empty({20}, on());
  const Tensor spread = st::empty({20}, on());
  const Meter meter;
  st::assign({{mean, st::mean(x, 1)}, {spread, st::std(x, 1)}});
  EXPECT_EQ(meter.launches(), 1);
  EXPECT_TRUE(st::allclose(mean, st::mean(x, 1)) && st::allclose(spread, st::std(x, 1)));
}

TEST_P(Fusion, ExplainRunsNothing) {
  const Tensor a = st::empty({512, 512}, on());
  const Meter meter;
  const std::string plan = st::explain(a + a.transpose());
  EXPECT_EQ(meter.launches() + meter.plans() + meter.loads() + meter.bytes(), 0);
  for (const char* words :
       {"1 kernel on", "tiles", "add", "reads 2.0 MiB in 2 loads, writes 1.0 MiB"}) {
    EXPECT_NE(plan.find(words), std::string::npos) << plan;
  }
}

TEST(CpuSchedules, SuitTheLayoutAndTheSize) {
  const Tensor large = st::empty({4096, 4096});
  const Tensor small = st::empty({256, 256});
  const Tensor halves = st::empty({256, 256}, {.dtype = DType::Float16});
  const std::vector<std::pair<Expr, std::string>> cases = {
      {small * small, "flat, in one pass"},
      {st::tanh(small * small(0) + 1), "rows, in one pass"},
#ifdef __x86_64__
      {halves + halves(st::all_of_axis, range(0, 1)), "rows, in one pass"},
#else  // There a chain does not convert float16.
      {halves + halves(st::all_of_axis, range(0, 1)), "rows, in blocks"},
#endif
      {large * large, "in one pass, with streaming stores"},
      {small.reshape({-1, 4}) * small(0, range(0, 4)), "in blocks"},
      {large + large.transpose(), "tiles"},
      {st::sum(large), "split"},
  };
  for (const auto& [expr, words] : cases) {
    EXPECT_NE(st::explain(expr).find(words), std::string::npos) << st::explain(expr);
  }
  EXPECT_EQ(st::explain(small * small).find("streaming"), std::string::npos);
}

TEST_P(Fusion, SumsOfManySizesShareAFewKernels) {
  const Tensor t = st::ones({3000}, on());
  const Meter meter;
  for (int size = 1; size <= 3000; size += 3) {
    ASSERT_EQ(st::sum(t(range(0, size))).item<float>(), size);
  }
  EXPECT_LE(meter.loads(), 32);
}

TEST_P(Fusion, NeverConfusesSimilarExpressions) {
  const Tensor a = list<float>({8, 6});
  const Tensor b = list<float>({2, 3});
  EXPECT_HOLDS((a - b) / a, {0.75, 0.5});
  EXPECT_HOLDS((a - b) / b, {3, 1});
  EXPECT_HOLDS((a - a) / b, {0, 0});
  EXPECT_HOLDS((a - b.flip()) / b, {2.5, 4.0F / 3});
  EXPECT_HOLDS((list<double>({8, 6}) - b) / b, {3, 1});
}

TEST_P(Fusion, ANewNumberOrSizeCompilesNothing) {
  const Tensor t = counting({4000});
  EXPECT_EQ(st::eval(t * 7 + 9).at<float>(1), 16);
  const Meter numbers;
  for (const int k : {0, 1, 2, 9}) EXPECT_EQ(st::eval(t * k + 9).at<float>(1), k + 9);
  EXPECT_EQ(numbers.plans() + numbers.loads(), 0);
  const Tensor other = t.copy();
  const Meter sizes;
  for (int round = 0; round < 2; ++round) {
    for (int size = 1; size <= 3000; size += 3) st::eval(t(range(0, size)) * other(range(0, size)));
  }
  EXPECT_LE(sizes.plans(), 1000);
  EXPECT_LE(sizes.loads(), 8);
}

TEST_P(Fusion, HandlesAGraphDeeperThanTheStack) {
  const auto chain = [&] {
    Expr e = st::zeros({2}, on(DType::Int32));
    for (int i = 0; i < 120000; ++i) e = e + 1;
    return e;
  };
  static_cast<void>(chain());
  EXPECT_HOLDS(chain(), {120000, 120000});
}

TEST_P(Fusion, HandlesSharingThatWouldExplodeAsATree) {
  Expr e = list<std::uint64_t>({1});
  for (int i = 0; i < 60; ++i) e = e + e;
  EXPECT_HOLDS(e, {0x1p60});
}

TEST_P(Fusion, HandlesHundredsOfInputs) {
  Expr total = 0;
  for (int i = 0; i < 600; ++i) {
    const Tensor ones = st::ones({2, 2}, on());
    total = total + (i % 4 == 0 ? ones.transpose() : ones);
  }
  EXPECT_HOLDS(total, {600, 600, 600, 600});

  const Tensor source = counting({1000, 3});
  std::vector<Expr> rows(1000);
  for (int i = 0; i < 1000; ++i) rows[i] = source(i) + 1;
  EXPECT_TRUE(same(st::concat(rows), source.reshape({-1}) + 1));
  EXPECT_TRUE(same(st::stack(rows, 1) - 1, source.transpose()));
}

TEST_P(Fusion, StoresAStencilsStepsRatherThanMultiplyingTheirLoads) {
  Expr fused = counting({20, 30}, DType::Int32);
  Tensor stepwise = fused;
  for (int i = 0; i < 8; ++i) {
    fused = stencil_step(fused);
    stepwise = stencil_step(stepwise);
  }
  expect_kernels(fused, 8);
  EXPECT_TRUE(same(fused, stepwise));
}

TEST_P(Fusion, NamesInGeneratedSourceNeverClash) {
  // Enough formulas and values that their numbers pass those in the names of types, such as f64.
  const Tensor t = counting({40});
  Expr total = 0;
  for (int i = 1; i < 30; ++i)
    total = total + st::astype(st::pad(t, {{i, 30 - i}})(range(15, 55)), DType::Float16);
  EXPECT_EQ(st::eval(total, {.dtype = DType::Float64}).at<double>(20), 29 * 20);
}

TEST_P(Fusion, AnEmptyResultRunsNothing) {
  const Tensor none = st::empty({0, 5}, on());
  const Meter meter;
  EXPECT_EQ(st::eval(st::exp(none) + none.flip()).shape(), (Shape{0, 5}));
  EXPECT_EQ(st::eval(st::concat({none, none}, 1)).shape(), (Shape{0, 10}));
  EXPECT_EQ(st::eval(st::roll(st::softmax(none, 0), 1)).shape(), (Shape{0, 5}));
  EXPECT_EQ(st::eval(st::cumulative_sum(none, 0)).to_vector<float>().size(), 0);
  EXPECT_EQ(meter.launches() + meter.bytes(), 0);
}

TEST_P(Fusion, StoresNoPairwiseValuesOfForcesOrOfDistances) {
  const Tensor x = noise({700, 3}, 1, DType::Float64);
  const Expr d = x(st::newaxis) - x(range(st::none, st::none), st::newaxis);
  const Expr squared = st::sum(d * d, -1, st::keepdims);
  const Tensor stored = squared;
  const std::vector<double> forces =
      st::sum(d * st::pow(stored + 0.01, st::full({}, -1.5, on(DType::Float64))), 1)
          .to_vector<double>();
  const Tensor far = st::argmax(stored, 1);

  const Expr found = st::sum(d * st::pow(squared + 0.01, -1.5), 1);
  const Expr furthest = st::argmax(squared, 1);
  for (const Expr& value : {found, furthest})
    EXPECT_TRUE(st::explain(value).starts_with("1 kernel on " + device.id() + ", 0 temporaries"))
        << st::explain(value);
  EXPECT_TRUE(near(found, forces, 1e-11));
  EXPECT_TRUE(same(furthest, far));
}

TEST_P(Fusion, SweepsSeveralRowsAtOnceThatReadTheSameArray) {
  const Tensor x = whole({70001}, 0, 257, 1, DType::Int32);
  const Tensor counts = st::count_nonzero(
      x == st::arange(257, on(DType::Int32))(range(st::none, st::none), st::newaxis), 1);
  EXPECT_TRUE(same(counts, st::bincount(x)));
}

TEST_P(Fusion, MakesOneKernelOfAFormulaOfFifteenHundredOperations) {
  const Tensor a = whole({999}, 0, 99, 1), b = whole({999}, 0, 99, 2), c = whole({999}, 0, 99, 3);
  std::array<Expr, 3> x = {a, b, c};
  std::array<Tensor, 3> stepwise = {a, b, c};
  for (size_t i = 0; i < 500; ++i) {
    x[i % 3] = (x[i % 3] * x[(i + 1) % 3] + x[(i + 2) % 3]) ^ a;
    stepwise[i % 3] =
        st::eval((stepwise[i % 3] * stepwise[(i + 1) % 3] + stepwise[(i + 2) % 3]) ^ a);
  }
  const Meter meter;
  const Tensor found = x[1];
  EXPECT_EQ(meter.launches(), 1);
  EXPECT_TRUE(same(found, stepwise[1]));
}

TEST_P(Fusion, MakesOneKernelOfAWideFormulaOfFewInputs) {
  const Tensor a = whole({9999}, 0, 99, 1), b = whole({9999}, 0, 99, 2);
  std::vector<Expr> terms = {a};
  while (terms.size() < 60) terms.push_back(terms.back() * b + a);
  Expr total = terms.back();
  Tensor expected = total;
  for (const Expr& term : terms) {
    total = total * term + b;
    expected = expected * st::eval(term) + b;
  }
  EXPECT_TRUE(st::explain(total).starts_with("1 kernel on ")) << st::explain(total);
  EXPECT_TRUE(same(total, expected));
}

}  // namespace
