#include <random>
#include <vector>

#include "core/overlap_index.hpp"
#include "support/harness.hpp"

namespace {

using st::detail::Footprint;

TEST(OverlapIndex, FindsWhatTryingEachPairDoes) {
  std::mt19937 random(1);
  const auto pick = [&](int64_t count) { return static_cast<int64_t>(random() % count); };
  const Tensor whole = st::empty({12, 9, 40}, {.dtype = DType::Int16});
  for (int round = 0; round < 60; ++round) {
    // Most are thin along one axis, as rows or columns are.
    std::vector<Tensor> views;
    std::vector<Footprint> footprints;
    for (int i = 0; i < 80; ++i) {
      Tensor view = whole;
      if (pick(8) == 0)
        view = whole.reshape({-1})(range(pick(40), -400))(range(0, 400)).reshape({5, 2, 40});
      const int64_t axis = pick(10) == 0 ? pick(3) : round % 3;
      const int64_t start = pick(view.shape()[axis]);
      view = view.slice(axis, range(start, start + 1 + pick(3))).flip(pick(3));
      const st::Layout& layout = views.emplace_back(view).layout();
      footprints.push_back({2 * layout.offset() + round, 2, layout});
    }
    const st::detail::OverlapIndex index(footprints);
    for (const Footprint& footprint : footprints) {
      std::vector<size_t> expected;
      for (size_t i = 0; i < footprints.size(); ++i) {
        if (may_overlap(footprint, footprints[i])) expected.push_back(i);
      }
      ASSERT_EQ(index.overlapping(footprint), expected) << footprint.layout;
    }
  }
}

}  // namespace
