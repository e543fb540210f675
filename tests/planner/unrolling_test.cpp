// Kernels whose threads each take several points: wide stencils, windows, and concatenations.
#include <strida/strida.hpp>

#include "support/harness.hpp"

namespace {

DEVICE_SUITE(Unrolling);

using st::all_of_axis;
using st::ellipsis;
using st::none;

/// The interpreter has no patches, and whole numbers are exact in any order.
template <class Formula>
void expect_as_on_the_cpu(const Tensor& x, const Formula& formula, bool shares_loads) {
  EXPECT_TRUE(same(formula(x), formula(x.to(st::Device()))));
  const std::string plan = st::explain(formula(x));
  if (x.device().is_gpu()) {
    const auto has = [&](const char* word) { return plan.find(word) != std::string::npos; };
    EXPECT_EQ(has("patches") || has("sheets"), shares_loads) << plan;
  }
}

Expr box(const Tensor& x, int side, int step = 1) {
  Expr total = 0;
  for (int i = 0; i < side; ++i) {
    for (int j = 0; j < side; ++j) {
      total = total + x(ellipsis, range(i * step, x.shape()[-2] + (i - side + 1) * step),
                        range(j * step, x.shape()[-1] + (j - side + 1) * step)) *
                          (1 + i * side + j);
    }
  }
  return total;
}

// On the CPU, the vectors at a row's ends overlap their neighbours, unless it is written in place.
TEST_P(Unrolling, RaggedRowsAreComputedAsIfOnce) {
  for (const int length : {3, 17, 63, 65, 100, 129, 257, 300, 510}) {
    for (const int start : {0, 1, 7}) {
      const Tensor x = st::arange(520, on(DType::Float32));
      const Tensor y = st::zeros_like(x);
      const auto part = range(start, start + length);
      y(part) = x(part) * 2 + 1;
      x(part) = x(part) * 2 + 1;
      std::vector<double> in_x(520);
      std::vector<double> in_y(520);
      for (int i = 0; i < 520; ++i) {
        const bool is_inside = i >= start && i < start + length;
        in_x[i] = is_inside ? 2 * i + 1 : i;
        in_y[i] = is_inside ? 2 * i + 1 : 0;
      }
      EXPECT_HOLDS(x, in_x) << length << " from " << start;
      EXPECT_HOLDS(y, in_y) << length << " from " << start;
    }
  }
}

TEST_P(Unrolling, WideStencilsShareTheirLoads) {
  const Tensor x = whole({2, 611, 517}, -9, 9, 1, DType::Float32);
  expect_as_on_the_cpu(
      x, [](const Tensor& y) { return box(y, 5); }, true);
  expect_as_on_the_cpu(
      x.flip(1), [](const Tensor& y) { return box(y, 3); }, true);
  // The same shapes and strides at other distances must not share a plan.
  const Tensor narrower = x(all_of_axis, range(0, -2), range(0, -2));
  expect_as_on_the_cpu(
      narrower, [](const Tensor& y) { return box(y, 3); }, true);
  expect_as_on_the_cpu(
      x, [](const Tensor& y) { return box(y, 3, 2); }, true);
  const Meter meter;
  st::eval(box(x, 7));
  EXPECT_EQ(meter.launches(), 1);
  expect_as_on_the_cpu(
      x, [](const Tensor& y) { return box(y, 7); }, true);
}

TEST_P(Unrolling, AlignedStencilsMoveVectors) {
  const auto check = [&](const Tensor& x, int side) {
    expect_as_on_the_cpu(
        x, [=](const Tensor& y) { return box(y, side); }, true);
    if (!device.is_gpu()) return;
    EXPECT_NE(st::explain(box(x, side), {.source = true}).find("load_words"), std::string::npos);
  };
  const Tensor x = whole({2, 611, 520}, -3, 3, 1, DType::Float32);
  check(x, 5);
  check(x(ellipsis, range(1, -1)), 3);
  if (compiles_slowly()) return;
  check(x(ellipsis, range(3, -1)), 5);
  for (const DType dtype : {DType::Float64, DType::Float16, DType::UInt8}) check(x.to(dtype), 5);
}

TEST_P(Unrolling, OverlappingWindowsShareTheirLoads) {
  const Tensor x = whole({3, 3, 523, 501}, -9, 9, 1, DType::Float32);
  const auto pooled = [](int step) {
    return [step](const Tensor& y) {
      const Expr padded = st::pad(y, {{0, 0}, {0, 0}, {1, 1}, {1, 1}}, st::PadMode::Constant, -5);
      return st::max(padded.windows({3, 3}, {step, step}), {-2, -1});
    };
  };
  expect_as_on_the_cpu(x, pooled(1), true);
  expect_as_on_the_cpu(x.to(DType::BFloat16), pooled(2), true);
  expect_as_on_the_cpu(x, pooled(3), false);
  expect_as_on_the_cpu(
      x,
      [](const Tensor& y) {
        const Tensor filters = y(0, all_of_axis, st::newaxis, range(0, 5), range(0, 5));
        return st::conv(y, filters, {.padding = 2, .groups = 3});
      },
      true);
}

TEST_P(Unrolling, EqualPartsOfTheLastAxisNeedNoMasks) {
  for (const DType dtype : {DType::BFloat16, DType::Int32}) {
    const Tensor x = whole({67, 128}, -9, 9, 1, dtype);
    const Tensor left = x(all_of_axis, range(0, 64));
    const Tensor right = x(all_of_axis, range(64, none));
    const Tensor expected = st::empty_like(x);
    expected(all_of_axis, range(0, 64)) = left * 2 - right;
    expected(all_of_axis, range(64, none)) = right * 3 + left;
    EXPECT_TRUE(same(st::concat({left * 2 - right, right * 3 + left}, -1), expected));
    x.assign(st::concat({left * 2 - right, right * 3 + left}, -1));
    EXPECT_TRUE(same(x, expected));

    const Tensor stacked = st::stack({left, right, left + right}, -1);
    EXPECT_TRUE(same(stacked(ellipsis, 1), right));
    EXPECT_TRUE(same(stacked(ellipsis, 2), left + right));
    const Tensor padded = st::pad(left, {{0, 0}, {64, 0}});
    EXPECT_TRUE(same(padded, st::concat({left * 0, left}, -1)));
  }
}

}  // namespace
