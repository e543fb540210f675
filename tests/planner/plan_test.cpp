// How a plan lays out its memory and its launches, and what `explain` says of them.
#include <random>

#include "plan/buffers.hpp"
#include "support/harness.hpp"

namespace {

DEVICE_SUITE(Plans);

bool says(const std::string& text, const char* words) {
  return text.find(words) != std::string::npos;
}

TEST(Packing, SharesBytesOnlyAmongWhatIsNeverInUseAtOnce) {
  std::mt19937 random(1);
  for (const size_t largest : {SIZE_MAX, size_t{6000}}) {
    std::vector<st::detail::Lifetime> lives;
    for (int i = 0; i < 300; ++i) {
      const size_t first = random() % 100;
      lives.push_back({1 + random() % 4000, first, first + random() % 4});
    }
    const auto [positions, arenas] = st::detail::pack_by_lifetime(lives, largest);
    std::vector<size_t> in_use(104);
    for (size_t i = 0; i < lives.size(); ++i) {
      const auto [arena, offset] = positions[i];
      EXPECT_EQ(offset % 256, 0);
      EXPECT_LE(offset + lives[i].bytes, arenas.at(arena));
      EXPECT_LE(arenas[arena], largest);
      for (size_t step = lives[i].first_step; step <= lives[i].last_step; ++step)
        in_use[step] += lives[i].bytes + 255;
      for (size_t j = 0; j < i; ++j) {
        const bool meet_in_time =
            lives[i].first_step <= lives[j].last_step && lives[j].first_step <= lives[i].last_step;
        const bool meet_in_memory = arena == positions[j].arena &&
                                    offset < positions[j].offset + lives[j].bytes &&
                                    positions[j].offset < offset + lives[i].bytes;
        ASSERT_FALSE(meet_in_time && meet_in_memory) << i << " and " << j;
      }
    }
    EXPECT_EQ(arenas.size() == 1, largest == SIZE_MAX);
    EXPECT_LE(arenas[0], std::ranges::max(in_use) * 3 / 2);
  }
}

TEST_P(Plans, AChainOfTemporariesTakesTheMemoryOfTwo) {
  const Tensor x = whole({64, 64}, 0, 9, 1, DType::Int32);
  const Tensor out = st::empty_like(x);
  Tensor expected = x;
  Expr value = x;
  for (int i = 0; i < 12; ++i) {
    value = st::astype(st::cumulative_sum(value, i % 2) % 7, DType::Int32);
    expected = st::astype(st::cumulative_sum(expected, i % 2) % 7, DType::Int32);
  }
  const Meter meter;
  out.assign(value);
  EXPECT_EQ(meter.launches(), 12);
  EXPECT_LE(meter.bytes(), 2 * x.size() * 8);
  EXPECT_TRUE(same(out, expected));
}

TEST_P(Plans, EachProductOfAnAssignmentGoesStraightToItsTarget) {
  const Tensor a = whole({40, 50}, -3, 4, 1, DType::Int32);
  const Tensor b = whole({50, 30}, -3, 4, 2, DType::Int32);
  const Tensor c = whole({50, 30}, -3, 4, 3, DType::Int32);
  const Tensor both = st::empty({2, 40, 30}, on(DType::Int32));
  const Meter meter;
  st::assign({{both(0), st::matmul(a, b)}, {both(1), st::matmul(a, c)}});
  EXPECT_EQ(meter.launches(), 2);
  EXPECT_EQ(meter.bytes(), 0);
  EXPECT_TRUE(same(both(0), st::matmul(a, b)));
  EXPECT_TRUE(same(both(1), st::matmul(a, c)));
}

TEST_P(Plans, ProductsThatOverwriteEachOthersOperandsReadTheOldValues) {
  const Tensor a = whole({20, 20}, -3, 4, 1, DType::Float32);
  const Tensor b = whole({20, 20}, -3, 4, 2, DType::Float32);
  const Tensor ab = st::matmul(a, b);
  const Tensor ba = st::matmul(b, a);
  st::assign({{a, st::matmul(a, b)}, {b, st::matmul(b, a)}});
  EXPECT_TRUE(same(a, ab));
  EXPECT_TRUE(same(b, ba));
}

TEST_P(Plans, OneKernelStoresToEachElementAndToEachRow) {
  const std::pair<Shape, st::Axes> cases[] = {
      {{300, 1000}, {1}}, {{7, 5}, {1}},      {{100, 3001}, {0}},  {{3, 16000}, {1}},
      {{500}, {0}},       {{6, 50, 70}, {1}}, {{9, 4, 33}, {1, 2}}};
  for (const auto& [shape, axes] : cases) {
    SCOPED_TRACE(to_string(shape));
    const Tensor x = whole(shape, -9, 10, 1, DType::Float32);
    const Expr peak = st::max(x, axes, st::keepdims);
    const Expr total = st::sum(x - peak, axes);
    const Tensor y = st::empty_like(x);
    const Tensor peaks = st::empty_like(peak, {.dtype = DType::Float16});
    const Tensor totals = awkward(st::empty_like(total));
    const Meter meter;
    st::assign({{peaks, peak}, {y, x - peak}, {totals, total}});
    EXPECT_EQ(meter.launches(), 1);
    EXPECT_EQ(meter.bytes(), 0);
    EXPECT_TRUE(same(y, x - peak));
    EXPECT_TRUE(same(peaks, st::astype(peak, DType::Float16)));
    EXPECT_TRUE(same(totals, total));
  }
}

TEST_P(Plans, StoresToEachRowMayBeInPlaceOrLeftToAnotherKernel) {
  // Rows of the second shape are too long to sweep twice.
  for (const Shape& shape : {Shape{70, 256}, Shape{2, 1 << 18}}) {
    const Tensor x = whole(shape, -9, 10, 1, DType::Float32);
    const Tensor running = counting({shape[0], 1});
    const Expr mean = st::mean(x, 1, st::keepdims);
    const Tensor new_x = x - mean + running;
    const Tensor new_running = running * 2 + mean;
    st::assign({{x, x - mean + running}, {running, running * 2 + mean}});
    EXPECT_TRUE(same(x, new_x));
    EXPECT_TRUE(same(running, new_running));
  }
}

TEST_P(Plans, RowsAndColumnsOfASquareAreToldApart) {
  const Tensor x = whole({64, 64}, -9, 10, 1, DType::Float32);
  const Expr rows = st::sum(x, 1);
  const Expr columns = st::sum(x, 0);
  const Tensor y = st::empty_like(x);
  const Tensor sums = st::empty({2, 64}, on());
  for (const Expr& value :
       {x - rows, x - columns, x - rows(st::all_of_axis, st::newaxis) - columns}) {
    st::assign({{y, value}, {sums(0), rows}, {sums(1), columns}});
    EXPECT_TRUE(same(y, value));
    EXPECT_TRUE(same(sums, st::stack({rows, columns})));
  }
}

TEST_P(Plans, ARowThatIsPaddedFromItsOwnTargetReadsTheOldValue) {
  for (const int64_t length : {8, 700}) {
    for (const bool comes_first : {true, false}) {
      const Tensor x = counting({4, length}), z = counting({4, length - 1});
      const Tensor y = st::empty_like(x), m = counting({4, 1});
      const Expr peak = st::max(x, 1, st::keepdims);
      const Expr value = (comes_first ? st::concat({m, z}, 1) : st::concat({z, m}, 1)) - peak;
      const Tensor expected = value;
      st::assign({{y, value}, {m, peak}});
      EXPECT_TRUE(same(y, expected));
      EXPECT_TRUE(same(m, peak));
    }
  }
}

TEST_P(Plans, ExplainTakesAnAssignmentAndWritesNothing) {
  const Tensor x = counting({100});
  const Meter meter;
  EXPECT_TRUE(st::explain(x, x * 2).starts_with("1 kernel"));
  const std::string shifted = st::explain(x(range(1, st::none)), x(range(0, -1)) * 2);
  EXPECT_TRUE(shifted.starts_with("2 kernels")) << shifted;
  EXPECT_TRUE(says(shifted, "temporary 1: float32(99,) from multiply, 396 B")) << shifted;
  EXPECT_TRUE(says(shifted, "its target overlaps elements that are still to be read")) << shifted;
  EXPECT_TRUE(st::explain({{x(0), x(1)}, {x(1), x(0)}}).starts_with("1 kernel"));
  EXPECT_TRUE(st::explain(x(range(0, 0)), 1).starts_with("0 kernels"));
  EXPECT_ERROR(st::explain(x, x(range(0, 7))), ShapeError, "does not broadcast");
  EXPECT_ERROR(st::explain({{x, 1}, {x(3), 2}}), Error, "targets 0 and 1 overlap");
  EXPECT_EQ(meter.launches() + meter.bytes() + meter.loads(), 0);
}

TEST_P(Plans, ExplainSaysWhyEachTemporaryExists) {
  const Tensor x = st::empty({600, 600}, on());
  const std::pair<Expr, const char*> cases[] = {
      {x * st::exp(st::sin(x(0))), "a broadcast would repeat it"},
      {x / st::sum(x), "too long to sweep twice"},
      {st::sum(st::matmul(x, x), 0), "a library call writes its result to memory"},
      {st::matmul(x + 1, x), "a library call reads its operands from memory"},
      {st::matmul(x.flip(), x), "a library call cannot take its layout"},
      {st::take(x, st::arange(5) * 2), "looks indices up in memory"},
      {st::cumulative_sum(st::cumulative_sum(x, 0), 1), "a scan fuses only"}};
  for (const auto& [value, reason] : cases)
    EXPECT_TRUE(says(st::explain(value), reason)) << st::explain(value);
}

TEST_P(Plans, OnlyTheCpuStoresCheapValuesThatAreRepeatedOften) {
  const Tensor x = st::empty({64, 64}, on());
  const Expr scale = x(0) * x(1);
  EXPECT_TRUE(st::explain(x * scale).starts_with(on_cpu() ? "2 kernels" : "1 kernel"));
  EXPECT_TRUE(st::explain(x * (x(0) * 2)).starts_with("1 kernel"));
  const Tensor wide = st::empty({4, 4096}, on());
  EXPECT_TRUE(st::explain(wide * (wide(0) * wide(1))).starts_with("1 kernel"));
}

TEST_P(Plans, ExplainShowsTheSourceOnRequest) {
  const Expr value = st::tanh(st::empty({100}, on()));
  const char* words = on_cpu() ? "= tanh v" : "strida_kernel(";
  EXPECT_FALSE(says(st::explain(value), words));
  EXPECT_TRUE(says(st::explain(value, {.source = true}), words))
      << st::explain(value, {.source = true});
}

}  // namespace
