#include <array>
#include <random>
#include <set>

#include "core/overlap.hpp"
#include "support/harness.hpp"

namespace {

using st::Layout;

TEST(IntList, ComesFromBracesOrAnyContainerOfIntegers) {
  const size_t three = 3;
  const Shape shape = {2, three};
  EXPECT_EQ(shape, Shape(std::vector<int>{2, 3}));
  EXPECT_EQ(shape, Shape(std::array<unsigned short, 2>{2, 3}));
  EXPECT_NE(shape, (Shape{2, 3, 1}));
  EXPECT_EQ(st::to_string(Shape{4}), "(4,)");
  Shape longer = {1, 2, 3, 4, 5, 6, 7, 8, 9};
  const Shape copy = longer;
  longer = shape;
  EXPECT_EQ(copy[8], 9);
  EXPECT_EQ(longer, shape);
}

TEST(Layout, IsDenseInEitherOrder) {
  EXPECT_EQ(Layout({2, 3, 4}).strides(), (st::Strides{12, 4, 1}));
  const Layout columns({2, 3, 4}, st::Order::ColMajor);
  EXPECT_EQ(columns.strides(), (st::Strides{1, 2, 6}));
  EXPECT_TRUE(columns.is_contiguous(st::Order::ColMajor));
  EXPECT_FALSE(columns.is_contiguous(st::Order::RowMajor));
  EXPECT_TRUE(Layout({1, 3}, {99, 1}).is_contiguous());
}

TEST(Layout, ConvertsBetweenIndicesAndOffsets) {
  const Layout layout({2, 3}, {-10, 2}, 10);
  EXPECT_EQ(layout.size(), 6);
  EXPECT_EQ(layout.extent(), 15);
  EXPECT_EQ(layout.offset_of({1, -1}), 4);
  EXPECT_EQ(layout.indices_of(5), (st::IntList{1, 2}));
  EXPECT_EQ(Layout({0, 3}).extent(), 0);
  EXPECT_ERROR(layout.offset_of({2, 0}), IndexError,
               "index 2 is out of range for axis 0 of length 2");
  EXPECT_ERROR(layout.indices_of(6), IndexError, "position 6");
}

TEST(Layout, RefusesWhatCannotBeAddressed) {
  constexpr int64_t big = int64_t{1} << 40;
  EXPECT_ERROR(Layout({2, -1}), ShapeError, "negative");
  EXPECT_ERROR(Layout({big, big}), ShapeError, "too large");
  EXPECT_ERROR(Layout({0, big, big}), ShapeError, "too large");
  EXPECT_ERROR(Layout({SIZE_MAX}), ShapeError, "too large");
  EXPECT_ERROR(Layout({big}, {big}), ShapeError, "too far");
  EXPECT_ERROR(Layout({2, 3}, {1}), ShapeError, "differ in rank");
  EXPECT_ERROR(Layout(std::vector<int>(33, 1)), ShapeError, "limit of 32");
}

std::multiset<int64_t> bytes_of(const st::detail::Footprint& view) {
  std::multiset<int64_t> bytes;
  for (int64_t i = 0; i < view.layout.size() * view.element_size; ++i) {
    const int64_t element = view.layout.offset_of(view.layout.indices_of(i / view.element_size));
    bytes.insert(view.address + element * view.element_size + i % view.element_size);
  }
  return bytes;
}

TEST(Overlap, IsExactForSmallViews) {
  std::mt19937 random(1);
  const auto pick = [&](int low, int high) {
    return low + static_cast<int>(random() % (high - low + 1));
  };
  const auto layout = [&] {
    return Layout({pick(1, 4), pick(1, 3), pick(0, 3)}, {pick(-20, 20), pick(-9, 9), pick(-3, 3)});
  };
  for (int trial = 0; trial < 2000; ++trial) {
    const std::array layouts = {layout(), layout()};
    const st::detail::Footprint a = {1000, 1 << pick(0, 2), layouts[0]};
    const st::detail::Footprint b = {1000 + pick(-40, 40), 1 << pick(0, 2), layouts[1]};
    const std::multiset<int64_t> in_a = bytes_of(a);
    std::set<int64_t> distinct(in_a.begin(), in_a.end());
    ASSERT_EQ(st::detail::may_overlap_itself(a.layout), distinct.size() < in_a.size()) << a.layout;
    bool shared = false;
    for (const int64_t byte : bytes_of(b)) shared |= distinct.contains(byte);
    ASSERT_EQ(st::detail::may_overlap(a, b), shared) << a.layout << b.layout;
  }
}

TEST(Shapes, CountFromTheEndAndThrowPastIt) {
  Shape shape = {2, 3, 4};
  shape[-2] = 5;
  EXPECT_EQ(std::as_const(shape)[-1], 4);
  EXPECT_EQ(shape[int64_t{-3}], 2);
  EXPECT_EQ(shape[size_t{1}], 5);
  EXPECT_ERROR(shape[3], IndexError, "position 3 is out of range for (2, 5, 4)");
  EXPECT_ERROR(shape[-4], IndexError, "position -4");
  EXPECT_ERROR(shape[SIZE_MAX], IndexError, "out of range");
  EXPECT_ERROR(st::zeros({}).shape().back(), IndexError, "out of range for ()");
  EXPECT_ERROR(st::zeros({}).strides().front(), IndexError, "out of range for ()");
}

}  // namespace
