// Scans whose input and result lie differently in memory, or off the edges of its sectors.
#include <strida/strida.hpp>

#include "support/harness.hpp"

namespace {

DEVICE_SUITE(ScanLayouts);

TEST_P(ScanLayouts, ThatDisagreeGoThroughTiles) {
  struct Case {
    Shape shape;
    st::Axes order;
    int64_t axis;
    DType dtype;
  };
  const std::vector<Case> cases = {{{301, 9001}, {1, 0}, 1, DType::Float32},
                                   {{9001, 301}, {1, 0}, 0, DType::Float64},
                                   {{7, 5, 500, 33, 12}, {4, 1, 2, 3, 0}, 3, DType::Int16},
                                   {{101, 999, 33}, {1, 0, 2}, 1, DType::Int32},
                                   {{601, 17, 21, 5}, {3, 1, 0, 2}, 3, DType::Float16},
                                   {{150, 3, 2003}, {2, 1, 0}, 2, DType::Complex64}};
  for (const auto& [shape, order, axis, dtype] :
       std::span(cases).first(compiles_slowly() ? 2 : 6)) {
    const Tensor x = whole(shape, -3, 4, 1, dtype).permute(order);
    const auto formula = [along = axis](const Tensor& y) {
      return st::cumulative_sum(y * 2, along) - y;
    };
    EXPECT_TRUE(same(formula(x), formula(x.to(st::Device())))) << x.shape();
    if (!device.is_gpu()) continue;
    EXPECT_NE(st::explain(formula(x)).find("shared tiles"), std::string::npos) << x.shape();
  }
}

TEST_P(ScanLayouts, InTilesKeepTheirAccuracy) {
  const Tensor x = st::full({1024, device.is_gpu() ? 9000 : 64}, 0.1F, on()).transpose();
  EXPECT_TRUE(near(st::cumulative_sum(x, 1)(range(0, 2), -1), {102.4, 102.4}, 2e-6));
}

TEST_P(ScanLayouts, OfOddPitchWriteEachElementAndNoOther) {
  for (const DType dtype : {DType::Float32, DType::Complex128}) {
    const Tensor x = whole({2, 150, 1301}, -3, 4, 1, dtype);
    const Tensor expected = st::cumulative_sum(x.to(st::Device()), 1);
    const Tensor all = st::full({2, 150, 1305}, 77, on(dtype));
    const Tensor inner = all(st::ellipsis, range(3, -1));
    inner.assign(st::cumulative_sum(x, 1));
    EXPECT_TRUE(same(inner, expected));
    inner.assign(77);
    EXPECT_TRUE(st::all(all == 77));
    x.assign(st::cumulative_sum(x, 1));
    EXPECT_TRUE(same(x, expected));
    if (compiles_slowly()) return;
  }
}

TEST_P(ScanLayouts, OfFewColumnsTakeWholeLines) {
  for (const auto& [columns, dtype] : {std::pair(43, DType::Float32), {172, DType::Int16}}) {
    const Tensor x = whole({20011, columns}, -3, 4, 1, dtype);
    EXPECT_TRUE(same(st::cumulative_sum(x, 0), st::cumulative_sum(x.to(st::Device()), 0)))
        << columns;
  }
}

TEST_P(ScanLayouts, PermutationsOfShortOddAxesGoThroughBoxes) {
  const auto check = [&](const auto& formula, const Tensor& x, const Tensor& y) {
    const Expr found = formula(x, y);
    EXPECT_TRUE(same(found, formula(x.to(st::Device()), y.to(st::Device())))) << found.shape();
    EXPECT_TRUE(!device.is_gpu() || st::explain(found).find("boxes") != std::string::npos)
        << st::explain(found);
  };
  check(
      [](const Tensor& x, const Tensor& y) {
        return x.permute({3, 0, 5, 1, 4, 2}).flip({2}) + y;
      },
      whole({7, 5, 17, 19, 17, 25}, 0, 999, 1, DType::Float32),
      whole({17}, 0, 999, 2, DType::Float32));
  // The two lie in different orders, and no side of a box divides its axis.
  check(
      [](const Tensor& x, const Tensor& y) {
        return x.permute({2, 1, 0}) - y.permute({0, 2, 1});
      },
      whole({101, 31, 1399}, 0, 999, 1, DType::Int16),
      whole({1399, 101, 31}, 0, 999, 2, DType::Float64));
}

}  // namespace
