#include <algorithm>
#include <map>
#include <numeric>

#include "support/harness.hpp"

namespace {

using st::IntList;
using st::SearchSide;

DEVICE_SUITE(Sorting);

bool precedes(double a, double b) { return !std::isnan(a) && (std::isnan(b) || a < b); }

/// The first `kept` of each line along an axis in stable order: the values, then the indices.
std::pair<std::vector<double>, std::vector<double>> in_order(const Expr& x, size_t axis,
                                                             bool descending, int64_t kept) {
  Grid source(x);
  Shape shape = x.shape();
  shape[axis] = kept;
  Grid values(shape);
  Grid indices(shape);
  shape[axis] = 1;
  for_each_index_of(shape, [&](const IntList& start) {
    const double* line = &source[start];
    const int64_t step = source.layout.strides()[axis];
    std::vector<int> order(x.shape()[axis]);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](int a, int b) {
      return descending ? precedes(line[b * step], line[a * step])
                        : precedes(line[a * step], line[b * step]);
    });
    const int64_t first = values.layout.offset_of(start);
    for (int64_t i = 0; i < kept; ++i) {
      values.values[first + i * step] = line[order[i] * step];
      indices.values[first + i * step] = order[i];
    }
  });
  return {values.values, indices.values};
}

void expect_sorted(const Expr& x, size_t axis, bool descending = false) {
  const auto [values, indices] = in_order(x, axis, descending, x.shape()[axis]);
  const Expr sorted = st::sort(x, axis, descending);
  EXPECT_EQ(sorted.dtype(), x.dtype());
  EXPECT_HOLDS(sorted, x.shape(), values) << x.dtype() << x.shape() << axis;
  EXPECT_HOLDS(st::argsort(x, axis, descending), x.shape(), indices)
      << x.dtype() << x.shape() << axis;
}

TEST_P(Sorting, PutsNanLastAndKeepsTiesInOrder) {
  EXPECT_HOLDS(st::sort(list<float>({2, 9, NAN, 4, NAN})), {2, 4, 9, NAN, NAN});
  for (const DType dtype : {DType::Float16, DType::BFloat16, DType::Float32, DType::Float64}) {
    const Tensor x = st::tensor<float>(
        {9}, {-NAN, 0, INFINITY, -0.0F, NAN, -INFINITY, 0, -1, 0x1p-14F}, on(dtype));
    EXPECT_TRUE(same(st::argsort(x), list<int64_t>({5, 7, 1, 3, 6, 8, 2, 0, 4}))) << dtype;
    EXPECT_HOLDS(st::argsort(x, 0, true), {0, 4, 2, 8, 1, 3, 6, 7, 5}) << dtype;
    EXPECT_HOLDS(st::sort(x), {-INFINITY, -1, 0, 0, 0, 0x1p-14, INFINITY, NAN, NAN}) << dtype;
    EXPECT_HOLDS(st::signbit(st::sort(x))(range(2, 5)), {1, 0, 0});
  }
}

TEST_P(Sorting, SortsEveryDtypeToItsEnds) {
  for (const DType dtype : all_dtypes) {
    if (st::isdtype(dtype, st::DTypeKind::ComplexFloating)) continue;
    expect_sorted(
        whole({3, 200}, dtype <= DType::Int64 || dtype > DType::UInt64 ? -128 : 0, 128, 1, dtype),
        1, dtype < DType::UInt8);
  }
  const Tensor wide = list<int64_t>({INT64_MAX, -1, INT64_MIN, INT64_MAX - 1, 1LL << 32, 0});
  EXPECT_HOLDS(st::argsort(wide), {2, 1, 5, 4, 3, 0});
  EXPECT_EQ(st::sort(wide).at<int64_t>(4), INT64_MAX - 1);
  EXPECT_HOLDS(st::argsort(st::astype(wide, DType::UInt64)), {5, 4, 3, 0, 2, 1});
  using Complex = std::complex<float>;
  const Tensor z = list<Complex>({{NAN, 0}, {2, 1}, {1, NAN}, {2, -1}, {-3, 9}});
  EXPECT_HOLDS(st::argsort(z), {4, 3, 1, 2, 0});
  EXPECT_HOLDS(st::imag(st::sort(z, 0, true)), {0, NAN, 1, -1, 9});
}

TEST_P(Sorting, SortsAnyAxisOfAnyView) {
  const Tensor x = awkward(whole({6, 11, 40}, -20, 20, 1, DType::Float32));
  for (const size_t axis : {0, 1, 2}) expect_sorted(x, axis, axis == 1);
  expect_sorted(st::abs(x) + x(0), 2);
  x.assign(st::sort(x, 1));
  EXPECT_TRUE(st::all(st::diff(x, 1) >= 0));
  const Tensor keys = whole({5000}, 0, 1 << 30, 1, DType::UInt32);
  const std::vector<double> expected = in_order(keys, 0, false, 5000).first;
  EXPECT_HOLDS(keys.assign(st::sort(keys)), expected);
}

TEST_P(Sorting, SortsRowsOfEveryLength) {
  for (const int64_t length : {1, 2, 3, 8, 13, 64, 257, 1024, 1025, 4096, 4097, 20'000})
    expect_sorted(whole({length < 100 ? 300 : 3, length}, -length, length, 1, DType::Int32), 1);
  expect_sorted(noise({300'001}), 0);
  expect_sorted(st::exp(30 * noise({270'000}, 2, DType::Float64)), 0, true);
  expect_sorted(whole({270'000}, 5, 7, 1, DType::UInt8), 0);
}

TEST_P(Sorting, TakesEmptyAxesAndRefusesMissingOnes) {
  EXPECT_HOLDS(st::sort(counting({0, 3})), {0, 3}, {});
  EXPECT_HOLDS(st::argsort(counting({3, 0})), {3, 0}, {});
  EXPECT_HOLDS(st::top_k(counting({2, 3}), 0).values, {2, 0}, {});
  EXPECT_HOLDS(st::top_k(counting({0, 3}), 2).indices, {0, 2}, {});
  EXPECT_ERROR(st::sort(counting({})), ShapeError, "sort: axis -1");
  EXPECT_ERROR(st::argsort(counting({2}), 1), ShapeError, "argsort: axis 1");
  EXPECT_ERROR(st::top_k(counting({2}), 3), ShapeError, "there are not 3 elements");
  EXPECT_ERROR(st::top_k(counting({2}, DType::Complex64), 1), DTypeError, "complex64");
}

TEST_P(Sorting, TopKIsTheStartOfAStableSort) {
  const auto check = [&](const Expr& x, int64_t k, size_t axis, bool largest) {
    const auto [values, indices] = in_order(x, axis, largest, k);
    const st::TopK top = st::top_k(x, k, axis, largest);
    EXPECT_HOLDS(top.values, values) << x.shape() << k;
    EXPECT_HOLDS(top.indices, indices) << x.shape() << k;
  };
  check(list<float>({1, NAN, 3, 3}), 3, 0, true);
  check(whole({5, 9}, 0, 4), 5, 0, false);
  check(noise({7, 10'001}), 10, 1, true);
  check(whole({9001, 5}, 0, 300, 1, DType::Float64), 50, 0, false);
  check(whole({50'001}, 254, 256, 1, DType::UInt8), 1, 0, false);
  check(st::full({40'003}, 255, on(DType::UInt8)), 100, 0, false);
}

DEVICE_SUITE(Sets);

TEST_P(Sets, SearchsortedMatchesTheStandardLibrary) {
  const Tensor values = whole({4, 250}, -3, 203, 2, DType::Int32);
  for (const int64_t length : {0, 1, 2, 3, 8, 1001, 4003, 9000}) {
    const Tensor table = whole({length}, 0, 200, 1, DType::Float32);
    std::vector<double> sorted = table.to_vector<double>();
    std::ranges::sort(sorted);
    std::vector<double> left;
    std::vector<double> right;
    for (const double value : values.to_vector<double>()) {
      left.push_back(static_cast<double>(std::ranges::lower_bound(sorted, value) - sorted.begin()));
      right.push_back(
          static_cast<double>(std::ranges::upper_bound(sorted, value) - sorted.begin()));
    }
    EXPECT_HOLDS(st::searchsorted(st::sort(table), values), {4, 250}, left);
    EXPECT_HOLDS(st::searchsorted(table, values, SearchSide::Right, st::argsort(table)), right);
  }
  const Tensor table = list<float>({1, 2, NAN, NAN});
  EXPECT_HOLDS(st::searchsorted(table, list<float>({NAN, INFINITY})), {2, 2});
  EXPECT_HOLDS(st::searchsorted(table, list<float>({NAN, 2}), SearchSide::Right), {4, 2});
  EXPECT_HOLDS(st::searchsorted(list<std::uint8_t>({1, 2}), 1.5), {}, {1});
  EXPECT_HOLDS(st::searchsorted(list<std::uint8_t>({1, 2}), 300), {}, {2});
  EXPECT_HOLDS(st::searchsorted(table, counting({0, 2})), {0, 2}, {});
  EXPECT_ERROR(st::searchsorted(values, 1), ShapeError, "rank 2");
  EXPECT_ERROR(st::searchsorted(table, 1, SearchSide::Left, list<int>({0})), ShapeError, "sorter");
  EXPECT_ERROR(st::searchsorted(table, 1, SearchSide::Left, list<int>({4, 4, 4, 4})).item<int>(),
               IndexError, "searchsorted");
}

TEST_P(Sets, IsinComparesByValue) {
  const Tensor x = whole({20, 30}, -100, 400, 1, DType::Int16);
  for (const int64_t count : {0, 1, 5, 200}) {
    const Tensor candidates = whole({count, 1}, 0, 256, 2, DType::UInt8);
    const std::vector<double> held = candidates.to_vector<double>();
    std::vector<double> expected;
    for (const double value : x.to_vector<double>())
      expected.push_back(std::ranges::count(held, value) != 0 ? 1 : 0);
    EXPECT_HOLDS(st::isin(x, candidates), {20, 30}, expected);
    EXPECT_HOLDS(!st::isin(x, candidates, true), expected);
  }
  const Tensor odd = list<double>({NAN, -0.0, 0.1});
  EXPECT_HOLDS(st::isin(odd, st::concat({odd(range(0, 1)), counting({50})})), {0, 1, 0});
  EXPECT_HOLDS(st::isin(0.1, odd), {}, {1});
  EXPECT_HOLDS(st::isin(odd, 0.1), {0, 0, 1});
  EXPECT_HOLDS(st::isin(counting({0}), odd), {0}, {});
}

TEST_P(Sets, UniqueMatchesAMap) {
  for (const Shape& shape : {Shape{}, Shape{0, 2}, Shape{5}, Shape{150, 301}}) {
    const Tensor x = awkward(whole(shape, -400, 400, 1, DType::Float32));
    const std::vector<double> elements = x.to_vector<double>();
    std::map<double, std::vector<size_t>> places;
    for (size_t i = 0; i < elements.size(); ++i) places[elements[i]].push_back(i);
    std::vector<double> values;
    std::vector<double> firsts;
    std::vector<double> counts;
    std::vector<double> inverse(elements.size());
    for (const auto& [value, where] : places) {
      for (const size_t i : where) inverse[i] = static_cast<double>(values.size());
      values.push_back(value);
      firsts.push_back(static_cast<double>(where[0]));
      counts.push_back(static_cast<double>(where.size()));
    }
    const st::UniqueAll all = st::unique_all(x);
    EXPECT_HOLDS(all.values, {values.size()}, values);
    EXPECT_HOLDS(all.indices, firsts);
    EXPECT_HOLDS(all.inverse_indices, shape, inverse);
    EXPECT_HOLDS(all.counts, counts);
    EXPECT_TRUE(all.counts.dtype() == DType::Int64 && all.counts.device() == device);
    EXPECT_TRUE(same(st::unique_values(x), all.values));
    EXPECT_TRUE(same(st::unique_counts(x).counts, all.counts));
    EXPECT_TRUE(same(st::unique_inverse(x).inverse_indices, all.inverse_indices));
  }
  const auto [values, counts] = st::unique_counts(list<float>({NAN, 0, -0.0F, NAN}));
  EXPECT_HOLDS(values, {0, NAN, NAN});
  EXPECT_HOLDS(counts, {2, 1, 1});
  EXPECT_HOLDS(st::unique_values(list<st::half>({2048, 2048}) + list<st::half>({0, 0.5})), {2048});
  EXPECT_HOLDS(st::unique_counts(list<std::complex<double>>({{1, 2}, {1, 0}, {1, 2}})).counts,
               {1, 2});
  EXPECT_HOLDS(st::unique_counts(list<bool>({true, false, true})).counts, {1, 2});
}

}  // namespace
