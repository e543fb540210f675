#include "support/harness.hpp"

namespace {

using st::PadMode;

DEVICE_SUITE(IndexMaps);

TEST_P(IndexMaps, PadInEachMode) {
  const Tensor t = list<int>({1, 2, 3});
  EXPECT_HOLDS(st::pad(t, {{2, 1}}), {0, 0, 1, 2, 3, 0});
  EXPECT_HOLDS(st::pad(t, {{2, 1}}, PadMode::Constant, -7), {-7, -7, 1, 2, 3, -7});
  EXPECT_HOLDS(st::pad(t, {{2, 4}}, PadMode::Edge), {1, 1, 1, 2, 3, 3, 3, 3, 3});
  EXPECT_HOLDS(st::pad(t, {{5, 4}}, PadMode::Reflect), {2, 1, 2, 3, 2, 1, 2, 3, 2, 1, 2, 3});
  EXPECT_HOLDS(st::pad(t, {{5, 4}}, PadMode::Symmetric), {2, 3, 3, 2, 1, 1, 2, 3, 3, 2, 1, 1});
  EXPECT_HOLDS(st::pad(t, {{4, 1}}, PadMode::Wrap), {3, 1, 2, 3, 1, 2, 3, 1});
  EXPECT_HOLDS(st::pad(t(range(0, 1)), {{2, 1}}, PadMode::Reflect), {1, 1, 1, 1});
  EXPECT_HOLDS(st::pad(t(range(0, 0)), {{1, 1}}, PadMode::Constant, 4), {4, 4});
  EXPECT_HOLDS(st::pad(counting({1, 2}), {{1, 0}, {0, 1}}), {2, 3}, {0, 0, 0, 0, 1, 0});
}

TEST_P(IndexMaps, FillAtTheirOwnLevel) {
  const Tensor zero = list<float>({0});
  EXPECT_HOLDS(st::pad(st::exp(zero), {{1, 1}}), {0, 1, 0});
  EXPECT_HOLDS(st::exp(st::pad(zero, {{1, 1}})), {1, 1, 1});
  EXPECT_HOLDS(st::inflate(1 / list<float>({1, 2}), {2}), {1, 0, 0.5});
  EXPECT_HOLDS(
      st::pad(st::pad(zero + 1, {{1, 0}}, PadMode::Constant, 2), {{1, 1}}, PadMode::Constant, 3),
      {3, 2, 1, 3});
}

TEST_P(IndexMaps, Inflate) {
  EXPECT_HOLDS(st::inflate(list<int>({4, 4, 4}), {3}), {4, 0, 0, 4, 0, 0, 4});
  const Tensor t = counting({2, 3, 5, 7}) + 1;
  const Tensor inflated = st::inflate(t, {2, 4, 2, 3});
  EXPECT_EQ(inflated.shape(), (Shape{3, 9, 9, 19}));
  const auto every = [](int step) { return range(st::none, st::none, step); };
  EXPECT_TRUE(same(inflated(every(2), every(4), every(2), every(3)), t));
  EXPECT_EQ(st::count_nonzero(inflated).item<int>(), t.size());
  EXPECT_EQ(st::inflate(counting({0, 2}), {3, 3}).shape(), (Shape{0, 4}));
}

TEST_P(IndexMaps, RollAndTile) {
  const Tensor t = counting({2, 3});
  EXPECT_HOLDS(st::roll(t, 1), {5, 0, 1, 2, 3, 4});
  EXPECT_HOLDS(st::roll(t, -4, 1), {1, 2, 0, 4, 5, 3});
  EXPECT_HOLDS(st::roll(t, {1, 1}, {0, 1}), {5, 3, 4, 2, 0, 1});
  EXPECT_HOLDS(st::tile(t(0), {2, 2}), {2, 6}, {0, 1, 2, 0, 1, 2, 0, 1, 2, 0, 1, 2});
  EXPECT_EQ(st::tile(t, {0}).shape(), (Shape{2, 0}));
}

TEST_P(IndexMaps, ConcatAndStackPromote) {
  const Tensor ints = list<int>({1, 2});
  const Tensor floats = list<float>({0.5, 1.5});
  EXPECT_HOLDS(st::concat({ints, floats(range(0, 0)), floats * 2}), {1, 2, 1, 3});
  EXPECT_EQ(st::concat({ints, floats}).dtype(), DType::Float32);
  EXPECT_HOLDS(st::stack(std::vector<Tensor>{ints, floats}, -1), {2, 2}, {1, 0.5, 2, 1.5});
  EXPECT_HOLDS(st::stack({ints(1), 7}), {2, 7});
}

TEST_P(IndexMaps, MoveAxesOfComputedValues) {
  const Expr e = counting({2, 3}) + 1;
  EXPECT_HOLDS(st::reshape(st::matrix_transpose(e), {2, -1}), {2, 3}, {1, 4, 2, 5, 3, 6});
  EXPECT_HOLDS(st::flip(e), {6, 5, 4, 3, 2, 1});
  EXPECT_HOLDS(st::diagonal(e), {1, 5});
  EXPECT_HOLDS(st::windows(e, {2, 2}, {1, 2}), {1, 1, 2, 2}, {1, 2, 4, 5});
  EXPECT_EQ(st::moveaxis(st::expand_dims(e, 0), {0, 1}, {-1, 1}).shape(), (Shape{3, 2, 1}));
  EXPECT_EQ(st::squeeze(st::expand_dims(e, {0, 2})).shape(), e.shape());
  EXPECT_HOLDS(st::broadcast_arrays({e(0, range(0, 2)), counting({2, 1})})[0], {2, 2},
               {1, 2, 1, 2});
}

TEST_P(IndexMaps, ComposeToAnyDepth) {
  Expr fused = counting({6, 35}, DType::Int32);
  Tensor stepwise = fused;
  const auto scramble = [](const Expr& x) {
    return st::pad(st::reshape(st::matrix_transpose(x), {6, 35}), {{2, 0}, {0, 3}},
                   PadMode::Reflect)(range(0, 6), range(3, st::none));
  };
  for (int i = 0; i < 24; ++i) {
    fused = scramble(fused);
    stepwise = scramble(stepwise);
  }
  EXPECT_TRUE(same(fused, stepwise));
}

TEST_P(IndexMaps, WorkAtTheHighestRank) {
  std::vector<int> shape(st::max_rank, 1);
  shape[0] = shape[13] = shape[31] = 2;
  const Tensor t = counting(shape);
  EXPECT_HOLDS(st::flip(t.transpose() + 1), {8, 4, 6, 2, 7, 3, 5, 1});
  EXPECT_ERROR(st::expand_dims(t, 0), ShapeError, "limit of 32");
}

TEST(IndexMapArguments, AreChecked) {
  const Tensor t = st::zeros({2, 3});
  EXPECT_ERROR(st::pad(t, {{-1, 0}}), ShapeError, "negative");
  EXPECT_ERROR(st::pad(t, {{1, 1}, {1, 1}, {1, 1}}), ShapeError, "3 pairs");
  EXPECT_ERROR(st::pad(t, {{INT64_MAX, INT64_MAX}}), ShapeError, "too large");
  EXPECT_ERROR(st::pad(st::zeros({0}), {{1, 1}}, PadMode::Edge), ShapeError, "empty");
  EXPECT_ERROR(st::inflate(t, {2}), ShapeError, "do not match");
  EXPECT_ERROR(st::inflate(t, {0, 1}), ShapeError, "at least 1");
  EXPECT_ERROR(st::inflate(t, {1, INT64_MAX}), ShapeError, "too large");
  EXPECT_ERROR(st::concat({t, t.transpose()}), ShapeError, "(2, 3) and (3, 2)");
  EXPECT_ERROR(st::concat(std::vector<Expr>{}), ShapeError, "nothing to join");
  EXPECT_ERROR(st::stack({t, t(0)}), ShapeError, "differ");
  EXPECT_ERROR(st::roll(t, {1, 2}, 0), ShapeError, "one axis each");
  EXPECT_ERROR(st::tile(t, {-1}), ShapeError, "negative");
}

TEST_P(IndexMaps, Triangles) {
  const Tensor m = counting({2, 2, 3}) + 1;
  EXPECT_HOLDS(st::tril(m), {2, 2, 3}, {1, 0, 0, 4, 5, 0, 7, 0, 0, 10, 11, 0});
  EXPECT_HOLDS(st::triu(m(0), 1), {0, 2, 3, 0, 0, 6});
  EXPECT_HOLDS(st::tril(m(0).transpose() * NAN, -2), {0, 0, 0, 0, NAN, 0});
  EXPECT_TRUE(same(st::triu(m > 3, INT64_MIN), m > 3));
  EXPECT_HOLDS(st::tril(counting({0, 3})), {0, 3}, {});
  EXPECT_ERROR(st::triu(m(0, 0)), ShapeError, "triu: shape (3,) is not a matrix");
}

TEST_P(IndexMaps, UnstackAndMeshgrid) {
  const std::vector<Expr> columns = st::unstack(counting({2, 3}), -1);
  ASSERT_EQ(columns.size(), 3);
  EXPECT_HOLDS(columns[2], {2}, {2, 5});
  EXPECT_TRUE(st::unstack(counting({0, 3})).empty());
  EXPECT_ERROR(st::unstack(counting({})), ShapeError, "unstack");

  const Tensor x = list<int>({1, 2, 3});
  const std::vector<Expr> plot = st::meshgrid({x, x(range(0, 2)) * 10, x(range(0, 1))});
  EXPECT_HOLDS(plot[0], {2, 3, 1}, {1, 2, 3, 1, 2, 3});
  EXPECT_HOLDS(plot[1], {2, 3, 1}, {10, 10, 10, 20, 20, 20});
  EXPECT_HOLDS(st::meshgrid({x, x(range(0, 2))}, st::GridIndexing::IJ)[0], {3, 2},
               {1, 1, 2, 2, 3, 3});
  EXPECT_HOLDS(st::meshgrid({x})[0], {3}, {1, 2, 3});
  EXPECT_HOLDS(st::meshgrid({x, counting({0})})[0], {0, 3}, {});
  EXPECT_ERROR(st::meshgrid({counting({})}), ShapeError, "meshgrid");
}

}  // namespace
