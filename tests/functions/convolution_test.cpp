#include <random>

#include "support/harness.hpp"
#include "support/instruction_sets.hpp"

namespace {

using st::IntList;

DEVICE_SUITE(Convolutions);

struct Geometry {
  st::ConvOptions options(bool transposed) const {
    return {.stride = strides,
            .padding = padding,
            .dilation = dilations,
            .groups = groups,
            .output_padding = transposed ? extra : IntList{0}};
  }

  IntList strides;
  IntList dilations;
  std::vector<std::pair<int64_t, int64_t>> padding;
  IntList extra;
  int64_t groups = 1;
};

/// Both by one loop over the links between a wide side and a narrow one, which `conv` goes to.
Grid<double> convolved(const Expr& x, const Expr& filters, const Geometry& geometry,
                       bool transposed) {
  const Shape& taps = filters.shape();
  Shape shape = x.shape();
  shape[1] = transposed ? taps[1] * geometry.groups : taps[0];
  for (size_t i = 0; i + 2 < shape.size(); ++i) {
    const int64_t span = (taps[i + 2] - 1) * geometry.dilations[i] + 1 - geometry.padding[i].first -
                         geometry.padding[i].second;
    shape[i + 2] = transposed ? (shape[i + 2] - 1) * geometry.strides[i] + span + geometry.extra[i]
                              : (shape[i + 2] - span) / geometry.strides[i] + 1;
  }
  Grid input(x);
  Grid weights(filters);
  Grid result(shape);
  Grid<double>& narrow = transposed ? input : result;
  Grid<double>& wide = transposed ? result : input;
  const st::Layout filter(Shape(std::span(taps.data(), taps.size()).subspan(1)));
  std::vector<IntList> terms;
  for_each_index_of(filter.shape(), [&](const IntList& term) { terms.push_back(term); });
  int64_t next = 0;
  for_each_index_of(narrow.layout.shape(), [&](const IntList& at) {
    const int64_t own = next++;
    const double* weight = &weights.values[at[1] * filter.size()];
    const int64_t* lengths = wide.layout.shape().data();
    for (const IntList& term : terms) {
      int64_t other = at[0] * lengths[1] + at[1] / (taps[0] / geometry.groups) * taps[1] + term[0];
      bool inside = true;
      for (size_t i = 0; i + 2 < shape.size(); ++i) {
        const int64_t place = at[i + 2] * geometry.strides[i] +
                              term[i + 1] * geometry.dilations[i] - geometry.padding[i].first;
        inside &= place >= 0 && place < lengths[i + 2];
        other = other * lengths[i + 2] + place;
      }
      if (inside)
        result.values[transposed ? other : own] += *weight * input.values[transposed ? own : other];
      ++weight;
    }
  });
  return result;
}

void expect_convolved(const Expr& x, const Expr& filters, const Geometry& geometry,
                      bool transposed) {
  const Grid expected = convolved(x, filters, geometry, transposed);
  EXPECT_HOLDS(
      (transposed ? st::conv_transpose : st::conv)(x, filters, geometry.options(transposed)),
      expected.layout.shape(), expected.values)
      << x.shape() << filters.shape() << (transposed ? " transposed" : "");
}

TEST_P(Convolutions, CorrelateWithUnevenPadding) {
  const Tensor x = make<float>({1, 1, 4}, {1, 2, 3, 4});
  const Tensor filter = make<float>({1, 1, 3}, {1, 10, 100});
  EXPECT_HOLDS(st::conv(x, filter, {.stride = 2, .padding = {{0, 1}}}), {1, 1, 2}, {321, 43});
  EXPECT_HOLDS(st::conv(x(0), filter, {.padding = 1}), {1, 4}, {210, 321, 432, 43});
  EXPECT_HOLDS(st::conv_transpose(x(0, st::all_of_axis, range(0, 2)), filter, {.stride = 2}),
               {1, 10, 102, 20, 200});
}

TEST_P(Convolutions, MatchPlainLoopsOnRandomGeometries) {
  std::mt19937 random(5);
  const auto from = [&](int low, int high) {
    return low + static_cast<int64_t>(random() % (high - low + 1));
  };
  for (int round = 0; round < (on_cpu() ? 300 : 24); ++round) {
    const bool transposed = round % 2 == 1;
    const int spatial = 1 + round % 3;
    Geometry geometry;
    geometry.groups = from(1, 3);
    const int64_t channels = from(1, 4);
    const int64_t outputs = from(1, 7);
    Shape shape = {from(1, 2), geometry.groups * channels};
    Shape taps = transposed ? Shape{shape[1], outputs} : Shape{geometry.groups * outputs, channels};
    for (int i = 0; i < spatial; ++i) {
      const int most = spatial == 3 ? 2 : 3;
      taps.push_back(from(1, most + 1));
      geometry.strides.push_back(from(1, most));
      geometry.dilations.push_back(from(1, most));
      geometry.padding.emplace_back(from(0, 2), from(0, 2));
      geometry.extra.push_back(from(0, 2));
      shape.push_back((transposed ? 5 : (taps.back() - 1) * geometry.dilations.back() + 1) +
                      from(0, spatial == 1 ? 40 : 3));
    }
    const DType dtype = round % 5 == 0 ? DType::Int32 : DType::Float32;
    const Tensor x = whole(shape, -4, 5, round, dtype);
    expect_convolved(round % 4 < 2 ? x : awkward(x), whole(taps, -4, 5, round + 1, dtype), geometry,
                     transposed);
  }
}

TEST_P(Convolutions, FiltersOfFewTermsAreOneKernel) {
  const Tensor x = whole({2, 6, 45, 50}, -4, 5, 1, DType::Float32);
  const Tensor bias = counting({6, 1, 1});
  const Tensor out = st::empty_like(x);
  for (const auto& [taps, groups] : {std::pair{3, 6}, {1, 2}, {1, 1}}) {
    const Tensor filters = whole({6, 6 / groups, taps, taps}, -4, 5, 2, DType::Float32);
    const Geometry geometry = {
        {1, 1}, {1, 1}, {{taps / 2, taps / 2}, {taps / 2, taps / 2}}, {}, groups};
    const Meter meter;
    out.assign(st::maximum(st::conv(x, filters, geometry.options(false)) + bias, -1000));
    EXPECT_EQ(meter.launches(), 1) << taps << " " << groups;
    EXPECT_EQ(meter.bytes(), 0);
    EXPECT_HOLDS(out - bias, convolved(x, filters, geometry, false).values);
  }
}

TEST_P(Convolutions, LayersMatchPlainLoopsInBothLayouts) {
  const auto check = [&](DType dtype) {
    for (const auto& [shape, taps, geometry] :
         {std::tuple{Shape{2, 16, 9, 21}, Shape{40, 16, 3, 3},
                     Geometry{{1, 1}, {1, 1}, {{1, 1}, {1, 1}}, {}}},
          {{1, 3, 23, 40}, {24, 3, 5, 5}, {{4, 3}, {1, 2}, {{2, 0}, {1, 3}}, {}}},
          {{2, 8, 10, 37}, {8, 1, 9, 9}, {{1, 1}, {1, 1}, {{4, 4}, {4, 4}}, {}, 8}}}) {
      const Tensor x = whole(shape, -1, 2, 1, dtype);
      const Tensor filters = whole(taps, -1, 2, 2, dtype);
      expect_convolved(x, filters, geometry, false);
      const Tensor last = st::eval(x.permute({0, 2, 3, 1}), {.order = st::Order::RowMajor});
      expect_convolved(last.permute({0, 3, 1, 2}), filters, geometry, false);
    }
  };
  on_cpu() ? on_each_instruction_set([&] { check(DType::Float32); }) : check(DType::Float32);
  if (compiles_slowly()) return;
  check(DType::BFloat16);
  check(DType::Float64);
}

TEST_P(Convolutions, PadTheInputABoxAtATime) {
  if (!on_cpu()) return;
  // Boxes of several groups, of some rows, and of part of a line; and some lie wholly in the
  // padding.
  for (const auto& [shape, taps, geometry] :
       {std::tuple{Shape{1, 21, 50, 45}, Shape{21, 1, 4, 4},
                   Geometry{{1, 1}, {1, 1}, {{2, 1}, {0, 3}}, {}, 21}},
        {{2, 16, 75, 131}, {10, 8, 2, 2}, {{3, 2}, {2, 1}, {{1, 70}, {2, 0}}, {}, 2}},
        {{1, 8, 11003}, {5, 8, 2}, {{1}, {3}, {{5, 9}}, {}}}}) {
    const Tensor x = whole(shape, -4, 5, 1, DType::Float32);
    const Tensor filters = whole(taps, -4, 5, 2, DType::Float32);
    expect_convolved(x, filters, geometry, false);
    const Tensor last = st::eval(st::moveaxis(x, 1, -1), {.order = st::Order::RowMajor});
    expect_convolved(st::moveaxis(last, -1, 1), filters, geometry, false);
  }
}

TEST_P(Convolutions, SeeNewElementsAndNewTensorsWhenTheyRepeat) {
  const Tensor filters = whole({16, 16, 3, 3}, -1, 2, 1, DType::BFloat16);
  std::vector<Tensor> inputs, expected;
  for (unsigned i = 0; i < 10; ++i) {
    inputs.push_back(whole({2, 9, 9, 16}, -1, 2, 2 + i, DType::BFloat16));
    inputs[i] = st::moveaxis(inputs[i], -1, 1);
    expected.emplace_back(st::conv(inputs[i], filters));
  }
  const Tensor result = st::empty_like(expected[0]);
  const auto twice = st::compile(
      [&](const Tensor& x) { return st::conv(x, filters) + st::conv(-x, filters) * 2; });
  // First two that take turns, and then more than are remembered.
  for (int call = 0; call < (on_cpu() || compiles_slowly() ? 3 : 80); ++call) {
    const int i = call % (call < 50 ? 2 : 10);
    inputs[i] *= -1;
    expected[i] *= -1;
    result.assign(st::conv(inputs[i], filters));
    EXPECT_TRUE(same(result, expected[i])) << call;
    EXPECT_TRUE(same(twice(inputs[i]), -expected[i])) << call;
  }
}

TEST_P(Convolutions, KeepEveryBitOfFloat32) {
  const Tensor x = st::full({8, 64, 64, 64}, 1 + 0x1p-12, on());
  for (const int64_t taps : {1, 3}) {
    const Tensor identity = st::zeros({64, 64, taps, taps}, on());
    identity(st::all_of_axis, st::all_of_axis, taps / 2, taps / 2) = st::eye(64, on());
    EXPECT_TRUE(st::all(st::conv(x, identity, {.padding = taps / 2}) == x)) << taps;
  }
}

TEST_P(Convolutions, ShiftedLoadsKeepTheirOwnEdges) {
  for (const Shape& shape : {Shape{1, 2, 300, 21}, Shape{1, 2, 4, 5000}, Shape{1, 2, 3, 60}}) {
    for (const Geometry& geometry : {Geometry{{1, 1}, {2, 1}, {{4, 0}, {0, 3}}, {}, 2},
                                     Geometry{{2, 1}, {1, 20}, {{0, 0}, {20, 20}}, {}, 2},
                                     Geometry{{1, 2}, {1, 1}, {{9, 9}, {1, 1}}, {}, 2}}) {
      expect_convolved(whole(shape, -4, 5, 1, DType::Float32).flip({2}),
                       whole({2, 1, 3, 3}, -4, 5, 2, DType::Float32), geometry, false);
    }
  }
}

TEST_P(Convolutions, CutLargeWorkToFitTheWorkspace) {
  // The windows of each take 150 MB. Only the first filter's first tap is not zero.
  const Tensor filters = st::zeros({5, 16, 3, 3}, on());
  filters(0, 15, 0, 0) = 1;
  for (const Shape& shape :
       {Shape{16, 16, 128, 128}, Shape{1, 16, 512, 512}, Shape{1, 16, 1, 1 << 18}}) {
    const Tensor x = st::reshape(st::arange(1 << 22, on()), shape);
    const Expr y = st::conv(x, filters, {.padding = {{0, 2}, {0, 2}}});
    EXPECT_TRUE(st::all(st::sum(y, {1}) == x(st::all_of_axis, 15))) << shape;
    const std::string plan = st::explain(y);
    for (size_t end = 0; (end = plan.find(" MiB", end + 1)) != std::string::npos;)
      EXPECT_LE(std::stod(plan.substr(plan.rfind(' ', end - 1))), 64) << plan;
  }
}

TEST_P(Convolutions, TakeOtherDtypesAndEmptyInputs) {
  const Geometry geometry = {{1, 2}, {1, 1}, {{1, 1}, {0, 1}}, {0, 1}};
  for (const DType dtype : {DType::Float16, DType::Float64}) {
    expect_convolved(whole({2, 4, 6, 7}, -2, 3, 1, dtype), whole({8, 4, 3, 3}, -2, 3, 2, dtype),
                     geometry, false);
  }
  EXPECT_HOLDS(st::conv(counting({0, 2, 5}), counting({3, 2, 2})), {0, 3, 4}, {});
  EXPECT_HOLDS(st::conv(counting({1, 0, 3}), counting({1, 0, 2})), {1, 1, 2}, {0, 0});
  EXPECT_HOLDS(st::conv(counting({1, 1, 0}), counting({1, 1, 2}), {.padding = 1}), {1, 1, 1}, {0});
  EXPECT_HOLDS(st::conv_transpose(counting({1, 1, 0}), counting({1, 2, 2})), {1, 2, 0}, {});
  // A NaN reaches only the positions that its taps do.
  const Tensor spoilt = make<float>({1, 1, 3}, {1, NAN, 1});
  EXPECT_HOLDS(st::conv_transpose(spoilt, st::ones({1, 1, 3}, on()), {.stride = 2}),
               {1, 1, NAN, NAN, NAN, 1, 1});
}

TEST_P(Convolutions, RefuseWhatDoesNotFit) {
  const Tensor x = counting({1, 4, 5, 5});
  const Tensor filters = counting({2, 4, 3, 3});
  EXPECT_ERROR(st::conv(counting({}), counting({})), ShapeError, "1 to 3 spatial axes");
  EXPECT_ERROR(st::conv(x, filters, {.groups = 2}), ShapeError, "4 channels in 2 groups");
  EXPECT_ERROR(st::conv(x, filters, {.groups = 0}), ShapeError, "0 groups");
  EXPECT_ERROR(st::conv(x, filters, {.stride = 0}), ShapeError, "stride (0,) must be at least 1");
  EXPECT_ERROR(st::conv(x, filters, {.stride = {1, 1, 1}}), ShapeError, "2 spatial axes");
  EXPECT_ERROR(st::conv(x, filters, {.padding = -1}), ShapeError, "padding");
  EXPECT_ERROR(st::conv(x, filters, {.dilation = 3}), ShapeError, "span 7 elements");
  EXPECT_ERROR(st::conv(x, filters, {.dilation = INT64_MAX}), ShapeError, "too large");
  EXPECT_ERROR(st::conv(x, filters, {.output_padding = 1}), ShapeError, "only conv_transpose");
  EXPECT_ERROR(st::conv_transpose(x, filters), ShapeError, "conv_transpose: filters of shape");
  EXPECT_ERROR(st::conv_transpose(x, counting({4, 1, 1, 1}), {.padding = 3}), ShapeError,
               "more than all");
}

}  // namespace
