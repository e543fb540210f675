// Every kind of kernel, just past 2^31 and 2^32 elements. Most need 13 GB of memory, and the
// sorts 60.
#include "support/harness.hpp"

namespace {

using st::all_of_axis;
using st::newaxis;
using st::none;

constexpr int64_t width = 1 << 16;

/// A uint8 matrix of that width, which is 0 but for three elements in its first and last rows.
class PastBits : public testing::TestWithParam<std::tuple<std::string, int>> {
 protected:
  void SetUp() override {
    find_device(std::get<0>(GetParam()), device);
    if (IsSkipped() || HasFatalFailure()) return;
    x = st::zeros({rows, width}, {.dtype = DType::UInt8, .device = device});
    x(0, 1) = 1;
    x(-1, 0) = 2;
    x(-1, -2) = 4;
  }

  /// Whether it is 0 but for these elements, each given as its flat position and its value.
  static testing::AssertionResult has_only(const Tensor& t,
                                           const std::vector<std::pair<int64_t, int>>& elements) {
    for (const auto& [position, value] : elements) {
      const auto found = t.reshape({-1}).at<double>(position);
      if (found != value) return testing::AssertionFailure() << found << " at " << position;
    }
    const auto count = st::count_nonzero(t).item<size_t>();
    return count == elements.size() ? testing::AssertionSuccess()
                                    : testing::AssertionFailure() << count << " are not 0";
  }

  const int64_t rows = (int64_t{1} << (std::get<1>(GetParam()) - 16)) + 2;
  const int64_t size = rows * width;
  st::Device device;
  Tensor x;
};

INSTANTIATE_TEST_SUITE_P(
    On, PastBits, testing::Combine(testing::ValuesIn(device_ids()), testing::Values(31, 32)),
    [](const auto& test) {
      return name_of_device({std::get<0>(test.param), 0}) + std::to_string(std::get<1>(test.param));
    });

TEST_P(PastBits, ElementWise) {
  EXPECT_TRUE(has_only(x * 3, {{1, 3}, {-width, 6}, {-2, 12}}));
  EXPECT_TRUE(has_only(x.flip({0}) * x(-1), {{0, 4}, {width - 2, 16}}));
  EXPECT_TRUE(has_only(st::eval(x.transpose()), {{rows, 1}, {rows - 1, 2}, {-rows - 1, 4}}));
  EXPECT_TRUE(has_only(st::eval(x.reshape({-1, 4}).transpose()),
                       {{size / 4, 1}, {(size - width) / 4, 2}, {size / 4 * 3 - 1, 4}}));
}

TEST_P(PastBits, IndexMaps) {
  EXPECT_TRUE(has_only(st::pad(x, {{0, 0}, {0, 1}}), {{1, 1}, {-width - 1, 2}, {-3, 4}}));
  EXPECT_TRUE(has_only(st::roll(x, 3), {{4, 1}, {3 - width, 2}, {1, 4}}));
  EXPECT_TRUE(has_only(st::inflate(x.reshape({-1})(range(size / 2, none)), {2}),
                       {{1 - 2 * width, 2}, {-3, 4}}));
  EXPECT_TRUE(has_only(st::arange(size, {.device = device}) == size - 5, {{-5, 1}}));
}

TEST_P(PastBits, Reductions) {
  EXPECT_EQ(st::sum(x + 1).item<int64_t>(), size + 7);
  EXPECT_EQ(st::argmax(x).item<int64_t>(), size - 2);
  EXPECT_TRUE(has_only(st::sum(x, 1), {{0, 1}, {-1, 6}}));
  EXPECT_TRUE(has_only(st::max(x, 0), {{0, 2}, {1, 1}, {-2, 4}}));
  EXPECT_TRUE(has_only(st::max(x.reshape({-1, 2}), 1), {{0, 1}, {-width / 2, 2}, {-1, 4}}));
  const Expr short_rows = x.reshape({-1, 256});
  EXPECT_TRUE(has_only(short_rows * st::max(short_rows, {1}, st::keepdims),
                       {{1, 1}, {-width, 4}, {-2, 16}}));
}

TEST_P(PastBits, Scans) {
  EXPECT_TRUE(has_only(st::cumulative_sum(x.reshape({-1})) > 3, {{-2, 1}, {-1, 1}}));
  EXPECT_TRUE(has_only(st::cumulative_sum(x, 1) > 3, {{-2, 1}, {-1, 1}}));
  EXPECT_TRUE(has_only(st::cumulative_sum(x, 0) > 1, {{-width, 1}, {-2, 1}}));
}

TEST_P(PastBits, Indexing) {
  const Tensor reversed = rows - 1 - st::arange(rows, {.device = device});
  EXPECT_TRUE(has_only(st::take(x, reversed, 0), {{0, 2}, {width - 2, 4}, {1 - width, 1}}));
  EXPECT_TRUE(has_only(st::take(st::astype(st::arange(5) * 2, DType::UInt8), x),
                       {{1, 2}, {-width, 4}, {-2, 8}}));
  EXPECT_EQ(st::nonzero(x.reshape({-1}))[0].to_vector<int64_t>(),
            (std::vector<int64_t>{1, size - width, size - 2}));
  const Tensor target = st::zeros_like(x);
  st::put(target, reversed, x, 0);
  st::put(target, size - 1, 9);
  EXPECT_TRUE(has_only(target, {{0, 2}, {width - 2, 4}, {1 - width, 1}, {-1, 9}}));
  const Tensor counts = st::zeros({rows, 5}, {.dtype = DType::Int32, .device = device});
  st::scatter_add(counts, x, 1);
  EXPECT_HOLDS(counts(-1), {width - 2, 0, 1, 0, 1});
}

TEST_P(PastBits, ProductsAndConvolutions) {
  const Tensor two_columns = st::ones({width, 2}, {.dtype = DType::UInt8, .device = device});
  EXPECT_TRUE(has_only(st::matmul(x, two_columns), {{0, 1}, {1, 1}, {-2, 6}, {-1, 6}}));
  EXPECT_TRUE(has_only(st::matmul(x(all_of_axis, range(0, 2)), x(range(none, none, rows - 1))),
                       {{0, 2}, {width - 2, 4}, {1 - width, 2}}));
  const Tensor filter = two_columns(range(0, 1))(newaxis, newaxis);
  EXPECT_TRUE(has_only(st::conv(x(newaxis), filter, {.padding = {0, {0, 1}}}),
                       {{0, 1}, {1, 1}, {-width, 2}, {-3, 4}, {-2, 4}}));
}

TEST_P(PastBits, RandomNumbersAndFiles) {
  const Expr bytes =
      st::random::integers(st::random::Key(1), {size}, 0, 256, {.dtype = DType::UInt8});
  x.reshape({-1}) = bytes;
  EXPECT_TRUE(same(x(-1), bytes(range(-width, none))));
  const TemporaryFolder folder;
  st::save_archive(folder / "large.npz",
                   {{"a", x}, {"b", x(-1)}});  // So the second starts past 4 GiB.
  EXPECT_TRUE(same(st::load(folder / "large.npz", "b"), x(-1)));
  EXPECT_TRUE(st::all(st::load(folder / "large.npz", "a", {.device = device}) == x));
}

TEST_P(PastBits, SortingAndFloatingProducts) {
  if (device.memory_bytes() < static_cast<size_t>(14 * size))
    GTEST_SKIP() << "it needs " << 14 * size << " bytes";
  EXPECT_TRUE(has_only(st::sort(x.reshape({-1})), {{-3, 1}, {-2, 2}, {-1, 4}}));
  EXPECT_TRUE(has_only(st::sort(x.reshape({-1, 8192})), {{8191, 1}, {8191 - width, 2}, {-1, 4}}));
  EXPECT_TRUE(has_only(st::matmul(x, st::ones({width, 2}, {.device = device})),
                       {{0, 1}, {1, 1}, {-2, 6}, {-1, 6}}));
}

}  // namespace
