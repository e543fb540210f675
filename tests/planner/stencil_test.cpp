// Wide stencils on large grids: their sheets on a GPU, and their interiors and borders anywhere.
#include <algorithm>
#include <cmath>

#include <strida/strida.hpp>

#include "support/harness.hpp"

namespace {

DEVICE_SUITE(Stencils);

using st::IntList;
using st::PadMode;
using Taps = std::vector<IntList>;

Taps box_of(size_t rank, int64_t reach) {
  Shape sides;
  sides.resize(rank, 2 * reach + 1);
  Taps taps;
  for_each_index_of(sides, [&](IntList tap) {
    for (int64_t& shift : tap) shift -= reach;
    taps.push_back(tap);
  });
  return taps;
}

Taps star_of(size_t rank, int64_t reach) {
  Taps taps = box_of(rank, reach);
  std::erase_if(
      taps, [](const IntList& tap) { return std::ranges::count(tap, 0) + 1 < std::ssize(tap); });
  return taps;
}

/// All but a margin of the last axes, moved by a tap.
std::vector<st::Index> inner(const Shape& shape, int64_t margin, const IntList& tap) {
  std::vector<st::Index> parts = {st::ellipsis};
  for (size_t i = 0, axis = shape.size() - tap.size(); i < tap.size(); ++i, ++axis)
    parts.emplace_back(range(margin + tap[i], shape[axis] - margin + tap[i]));
  return parts;
}

/// Whole numbers are exact in any order.
template <class Shifted>
Expr weighed(const Taps& taps, const Shifted& shifted) {
  Expr total = shifted(taps[0]);
  for (int i = 1; i < std::ssize(taps); ++i) total = total + shifted(taps[i]) * (1 + i % 5);
  return total;
}

/// The same on the CPU, with a kernel for each tap.
template <class Shifted>
Tensor tap_by_tap(const Taps& taps, const Shifted& shifted) {
  const Tensor total = Expr(shifted(taps[0])) + 0;
  for (int i = 1; i < std::ssize(taps); ++i) total += shifted(taps[i]) * (1 + i % 5);
  return total;
}

auto slices_of(const Expr& x, int64_t reach) {
  return [=](const IntList& tap) { return x(inner(x.shape(), reach, tap)); };
}

void expect_schedule(const Expr& value, const char* on_a_gpu, const char* on_the_cpu = "") {
  const std::string plan = st::explain(value);
  const st::Device device = value.device();
  const char* words = device.is_gpu() ? on_a_gpu : device == st::Device() ? on_the_cpu : "";
  EXPECT_NE(plan.find(words), std::string::npos) << plan;
}

void expect_in_sheets(const Tensor& x, const Taps& taps, int64_t reach, const char* words) {
  SCOPED_TRACE(st::to_string(x.shape()) + " of " + st::to_string(x.dtype()));
  const Expr value = weighed(taps, slices_of(x, reach));
  EXPECT_TRUE(same(value, tap_by_tap(taps, slices_of(x.to(st::Device()), reach))));
  expect_schedule(value, words);
}

TEST_P(Stencils, TakeRowsOfAnyPitchAndOffset) {
  const Tensor x = whole({2, on_cpu() ? 21 : 531, 772}, -3, 3, 1, DType::Float32);
  expect_in_sheets(x, box_of(2, 3), 3, "sheets");
  const Tensor odd = x(st::ellipsis, range(1, st::none));
  expect_in_sheets(odd.copy(), box_of(2, 2), 2, "sheets");
  if (compiles_slowly()) return;
  expect_in_sheets(odd, box_of(2, 3), 3, "rounds");
  expect_in_sheets(odd.copy(), box_of(2, 3), 3, "rounds");
  // Its tallest tiles would not fit in the copy engine's boxes.
  expect_in_sheets(whole({on_cpu() ? 99 : 20000, 40}, -3, 3, 2, DType::Float32), box_of(2, 4), 4,
                   "rounds");
  expect_in_sheets(odd.to(DType::Int16), box_of(2, 4), 4, "rounds");
  for (const DType dtype : {DType::Float64, DType::BFloat16, DType::Int8, DType::Complex64})
    expect_in_sheets(x.to(dtype), star_of(2, 8), 8, "sheets");
}

TEST_P(Stencils, MarchThroughVolumes) {
  const int64_t planes = device.kind() == "cuda" ? 301 : on_cpu() ? 10 : 43;
  const Tensor x = whole({planes, 134, 516}, -3, 3, 1, DType::Float32);
  expect_in_sheets(x, star_of(3, 4), 4, "marching sheets");
  expect_in_sheets(x(st::ellipsis, range(0, 255)).copy(), box_of(3, 1), 1, "marching sheets");
  if (compiles_slowly()) return;
  expect_in_sheets(x.to(DType::Float64), star_of(3, 2), 2, "marching sheets");
}

// Only CUDA lets a block have the shared memory for the longer stars.
TEST_P(Stencils, MayReachThroughManyPlanes) {
  const bool is_cuda = device.kind() == "cuda";
  const Tensor x = whole({is_cuda ? 301 : 21, on_cpu() ? 22 : 134, 516}, -3, 3, 1, DType::Float32);
  expect_in_sheets(x, box_of(3, 2), 2, is_cuda ? "2 x 2 points" : "");
  if (compiles_slowly()) return;
  expect_in_sheets(x(st::ellipsis, range(1, st::none)).copy(), box_of(3, 2), 2, "sheets");
  expect_in_sheets(x, star_of(3, 6), 6, "marching sheets");
  expect_in_sheets(x, star_of(3, 8), 8, "marching sheets");
  expect_in_sheets(x.to(DType::Float64), star_of(3, 4), 4, "marching sheets");
}

TEST_P(Stencils, ThatAreLongReadStacksOfVolumesAndSeveralInputs) {
  const bool is_cuda = device.kind() == "cuda";
  const char* words = on_hopper() ? "copy engine" : "";
  const Tensor stack =
      whole({2, 3, is_cuda ? 61 : 18, is_cuda ? 127 : 19, 256}, -3, 3, 1, DType::Float32);
  expect_in_sheets(stack, star_of(3, 8), 8, words);
  if (compiles_slowly()) return;
  expect_in_sheets(stack, box_of(2, 3), 3, words);

  // Its first and last planes have taps in different corners.
  const Tensor x = whole({is_cuda ? 150 : 18, is_cuda ? 134 : 19, 264}, -3, 3, 2, DType::Float32);
  Taps leaning = star_of(3, 6);
  leaning.insert(leaning.end(), {{-6, -1, 0}, {6, 0, 1}});
  expect_in_sheets(x, leaning, 6, "");
  expect_in_sheets(x.to(DType::Int16), star_of(3, 8), 8, words);

  const Tensor y = whole(x.shape(), -3, 3, 3, DType::Float32);
  const auto both = [](const auto& add_up, const Tensor& far, const Tensor& near) {
    return add_up(star_of(3, 6), slices_of(far, 6)) - add_up(star_of(3, 1), slices_of(near, 6));
  };
  const Expr value = both([](const auto&... all) { return weighed(all...); }, x, y);
  EXPECT_TRUE(same(value, both([](const auto&... all) { return tap_by_tap(all...); },
                               x.to(st::Device()), y.to(st::Device()))));
  expect_schedule(value, words);
}

TEST_P(Stencils, WriteInteriorsThatStartAnywhereInASector) {
  const Shape shape = {device.kind() == "cuda" ? 201 : 21, on_cpu() ? 22 : 134, 520};
  const Tensor x = whole(shape, -3, 3, 1, DType::Float32);
  for (const int64_t reach : {4, 8, 3, 5}) {
    SCOPED_TRACE(reach);
    const auto middle = inner(shape, reach, {0, 0, 0});
    const Tensor expected = st::full(shape, 7.0F);
    expected(middle) = tap_by_tap(star_of(3, reach), slices_of(x.to(st::Device()), reach));
    const auto step = st::compile(
        [&](const Tensor& y) { y(middle) = weighed(star_of(3, reach), slices_of(x, reach)); });
    // From its second call it is a graph.
    for (int call = 0; call < 3; ++call) {
      const Tensor y = st::full(shape, 7.0F, on());
      step(y);
      EXPECT_TRUE(same(y, expected));
    }
    if (compiles_slowly()) return;
  }
}

TEST_P(Stencils, StepInPlaceAndWriteNoOtherElement) {
  const Shape shape = {device.kind() == "cuda" ? 301 : 29, 70, 516};
  const Tensor now = whole(shape, -3, 3, 1, DType::Float32);
  const Tensor speed = whole(shape, -3, 3, 2, DType::Float32);
  const Tensor before = whole(shape, -3, 3, 3, DType::Float32);
  const auto middle = inner(shape, 2, {0, 0, 0});
  const auto on_host = [](const Tensor& x) { return x.to(st::Device()).copy(); };
  const Tensor expected = on_host(before);
  expected(middle) = tap_by_tap(star_of(3, 2), slices_of(on_host(now), 2)) +
                     tap_by_tap(box_of(3, 1), slices_of(on_host(speed), 2)) - expected(middle);
  before(middle) = weighed(star_of(3, 2), slices_of(now, 2)) +
                   weighed(box_of(3, 1), slices_of(speed, 2)) - before(middle);
  EXPECT_TRUE(same(before, expected));
}

TEST_P(Stencils, ThatPadOrWrapHaveAnInteriorAndABorder) {
  const Tensor x = whole({device.kind() == "cuda" ? 7331 : 531, 770}, -3, 3, 1, DType::Float32);
  const Tensor on_host = x.to(st::Device());
  for (const PadMode mode : {PadMode::Constant, PadMode::Reflect, PadMode::Edge}) {
    const Expr value = weighed(box_of(2, 2), slices_of(st::pad(x, 2, mode), 2));
    EXPECT_TRUE(
        same(value, tap_by_tap(box_of(2, 2), slices_of(st::eval(st::pad(on_host, 2, mode)), 2))));
    expect_schedule(value, "border", "border in 4 parts");
    if (compiles_slowly()) break;
  }

  const Tensor volume =
      whole({device.kind() == "cuda" ? 641 : 67, 126, 256}, -3, 3, 1, DType::Int32);
  const auto rolls_of = [](const Tensor& y) {
    return [=](const IntList& tap) { return st::roll(y, tap, {0, 1, 2}); };
  };
  const Expr value = weighed(star_of(3, 1), rolls_of(volume));
  EXPECT_TRUE(same(value, tap_by_tap(star_of(3, 1), rolls_of(volume.to(st::Device())))));
  expect_schedule(value, "border", "border in 6 parts");
}

TEST_P(Stencils, KeepTheirBitsWhenTheirWeightsAreCompiledIn) {
  const Tensor x = noise({on_cpu() ? 21 : 1031, 772});
  const auto blurred = [](const Tensor& y, const st::Scalar& centre, double spread) {
    Expr total = slices_of(y, 2)({0, 0}) * centre;
    for (const IntList& tap : box_of(2, 2))
      total = total + slices_of(y, 2)(tap) * std::pow(spread, tap[0] * tap[0] + tap[1] * tap[1]);
    return total;
  };
  const auto is_fixed = [](const std::string& plan) {
    return plan.find("pass fix") != std::string::npos;
  };
  const auto once = st::compile(blurred);
  for (const double centre : {-0.3, 1.7})
    EXPECT_TRUE(same(once(x, st::Scalar(centre), 0.9), blurred(x, centre, 0.9)));
  if (device.kind() != "sycl") {
    EXPECT_EQ(is_fixed(once.explain(x, st::Scalar(1.0), 0.9)), device.is_gpu());
  }

  // Two statements share a kernel, and agree on only some of its numbers.
  const WithoutPasses apart("roll,merge");
  const auto both = st::compile([&](const Tensor& y) {
    return std::array{Tensor(blurred(y, 2.0, 0.9)), Tensor(blurred(y, 2.0, 0.7))};
  })(x);
  EXPECT_TRUE(same(both[0], blurred(x, 2.0, 0.9)));
  EXPECT_TRUE(same(both[1], blurred(x, 2.0, 0.7)));
}

TEST_P(Stencils, TakeTheWeightsOfAFilter) {
  const Tensor x =
      whole({1, 2, device.kind() == "cuda" ? 1031 : 231, 770}, -3, 3, 1, DType::Float32);
  const Tensor filters = whole({2, 1, 7, 7}, -3, 3, 2, DType::Float32);
  const Expr value = st::conv(x, filters, {.padding = 3, .groups = 2});
  const Tensor padded = st::pad(x.to(st::Device()), {{0, 0}, {0, 0}, {3, 3}, {3, 3}});
  const Tensor weights = filters.to(st::Device());
  const Tensor expected = st::zeros(x.shape(), {.dtype = DType::Float32, .device = st::Device()});
  for (const IntList& tap : box_of(2, 3)) {
    expected +=
        slices_of(padded, 3)(tap) * weights(st::ellipsis, tap[0] + 3, tap[1] + 3, st::newaxis);
  }
  EXPECT_TRUE(same(value, expected));
  expect_schedule(value, "sheets");
}

}  // namespace
