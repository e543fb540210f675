#include <algorithm>
#include <numeric>

#include "support/harness.hpp"

namespace {

using st::Span;

static_assert(std::is_trivially_copyable_v<Span<float, 3>> &&
              std::is_trivially_copyable_v<Span<const int, 0>>);
static_assert(std::random_access_iterator<Span<const float, 2>::iterator>);
static_assert(std::is_convertible_v<Span<int, 2>, Span<const int, 2>>);
static_assert(!std::is_convertible_v<Span<const int, 2>, Span<int, 2>>);
static_assert(!std::is_invocable_v<Span<int, 2>, int> && !std::is_invocable_v<Span<int, 1>, float>);

TEST(Spans, FollowTheViewsLayout) {
  const Tensor t = st::reshape(st::arange(24, {.dtype = DType::Int32}), {2, 3, 4});
  const auto span = t(1, range(st::none, st::none, -1), range(1, 4, 2)).transpose().span<int, 2>();
  EXPECT_EQ((Shape{span.extent(0), span.extent(1), span.stride(0), span.stride(1), span.size()}),
            (Shape{2, 3, 2, -4, 6}));
  EXPECT_EQ(span.data(), t.data<int>() + 21);
  EXPECT_EQ(span(1, 2U), 15);
  EXPECT_EQ(span({1, 2}), 15);
  EXPECT_EQ(span.at(std::array<size_t, 2>{1, 0}), 23);
  span.at(0, 1) = -1;
  EXPECT_EQ(t.at<int>(1, 1, 1), -1);
  EXPECT_HOLDS(st::wrap(span), {2, 3}, {21, -1, 13, 23, 19, 15});
  EXPECT_EQ((t(0, 1, 2).span<const int, 0>()()), 6);
}

TEST(Spans, CheckTheirTypeRankAndIndices) {
  const Tensor t = st::zeros({2, 3});
  EXPECT_ERROR((t.span<int, 2>()), DTypeError, "span: the elements are float32, not int32");
  EXPECT_ERROR((t.span<float, 3>()), ShapeError, "span: shape (2, 3) has rank 2, not 3");
  const float fixed[2] = {};
  EXPECT_ERROR((st::wrap(fixed, {2}).span<float, 1>()), Error, "read-only");
  const auto span = t.span<float, 2>();
  EXPECT_ERROR(span.at(1, 3), IndexError, "index 3 is out of range for axis 1 of length 3");
  EXPECT_ERROR(span.at(-1, 0), IndexError, "index -1");
  EXPECT_ERROR(span.at(SIZE_MAX, 0), IndexError, "axis 0");
}

TEST(Spans, IterateInRowMajorOrder) {
  std::vector<int> values(12);
  const Span<int, 2> columns(values.data(), {3, 2}, {1, 6});
  std::iota(columns.begin(), columns.end(), 1);
  EXPECT_EQ(values, (std::vector{1, 3, 5, 0, 0, 0, 2, 4, 6, 0, 0, 0}));
  std::ranges::sort(columns, std::greater{});
  EXPECT_EQ(values, (std::vector{6, 4, 2, 0, 0, 0, 5, 3, 1, 0, 0, 0}));
  EXPECT_EQ(columns.begin()[3], 3);
  EXPECT_EQ(*std::prev(columns.end()), 1);
  EXPECT_EQ(std::ranges::distance(Span<int, 3>(nullptr, {2, 0, 3})), 0);
  EXPECT_EQ(std::ranges::count(Span<int, 0>(values.data(), {}), 6), 1);
}

DEVICE_SUITE(SharedSpans);

TEST_P(SharedSpans, WaitForTheDeviceAndShowItsWrites) {
  const Tensor t = st::zeros({500, 400}, {.device = device, .memory = st::Memory::Shared});
  for (int round = 1; round <= 3; ++round) {
    for (int i = 0; i < 10; ++i) t += 1;
    const auto span = t.span<float, 2>();
    EXPECT_EQ(span(499, 399), 10 * round);
    span(0, 0) = -100;
    EXPECT_EQ(st::min(t).item<float>(), -100);
  }
}

}  // namespace
