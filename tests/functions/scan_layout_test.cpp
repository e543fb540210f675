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

}  // namespace
