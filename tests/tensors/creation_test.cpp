#include "support/harness.hpp"

namespace {

DEVICE_SUITE(Creation);

TEST(Defaults, AreFloat32RowMajorOnTheCpuOrTheTypeOfTheValues) {
  const Tensor t = st::zeros({2, 3});
  EXPECT_EQ(t.dtype(), DType::Float32);
  EXPECT_EQ(t.device(), st::Device("cpu"));
  EXPECT_EQ(t.strides(), (st::Strides{3, 1}));
  EXPECT_EQ(st::full({2}, 2.5).dtype(), DType::Float64);
  EXPECT_EQ(st::full({2}, 2).dtype(), DType::Int32);
  EXPECT_EQ(st::tensor<bool>({2}, {true, false}).to_vector<bool>(),
            (std::vector<bool>{true, false}));
  EXPECT_EQ(st::arange(3).dtype(), DType::Int64);
  EXPECT_EQ(st::arange(3.0).dtype(), DType::Float32);
  EXPECT_EQ(st::empty({}).rank(), 0);
  EXPECT_EQ(st::eye(3, {}).shape(), (Shape{3, 3}));
  EXPECT_HOLDS(st::linspace(0, 1, 2, {}), {0, 1});
}

TEST_P(Creation, FillsEveryDtype) {
  for (const DType dtype : all_dtypes) {
    const Tensor t = st::ones({3, 11}, on(dtype));
    EXPECT_EQ(t.dtype(), dtype);
    EXPECT_EQ(t.device(), device);
    EXPECT_HOLDS(t.real(), std::vector<double>(33, 1)) << dtype;
    EXPECT_HOLDS(st::zeros_like(t).real(), {3, 11}, std::vector<double>(33, 0)) << dtype;
  }
  EXPECT_EQ(
      st::full({}, std::complex<double>(1, -2), on(DType::Complex64)).item<std::complex<float>>(),
      std::complex<float>(1, -2));
  EXPECT_EQ(st::full({1}, UINT64_MAX, {.device = device}).item<std::uint64_t>(), UINT64_MAX);
  EXPECT_ERROR(st::full({1}, 300, on(DType::UInt8)), DTypeError,
               "uint8 cannot hold the number 300");
}

TEST_P(Creation, TakesValuesInRowMajorOrderWhateverTheLayout) {
  const Tensor t =
      st::tensor<int>({2, 3}, {1, 2, 3, 4, 5, 6},
                      {.dtype = DType::Float16, .device = device, .order = st::Order::ColMajor});
  EXPECT_EQ(t.strides(), (st::Strides{1, 2}));
  EXPECT_HOLDS(t, {1, 2, 3, 4, 5, 6});
  EXPECT_ERROR(st::tensor<int>({2, 3}, {1, 2}), ShapeError, "6 elements, but 2 values");
}

TEST_P(Creation, TakesAnyLayout) {
  const Tensor padded = st::ones(st::Layout({2, 3}, {-8, 2}), on());
  EXPECT_EQ(padded.strides(), (st::Strides{-8, 2}));
  padded(1) = 5;
  EXPECT_HOLDS(padded, {1, 1, 1, 5, 5, 5});
  EXPECT_HOLDS(st::zeros(st::Layout({2, 2}, {0, 1}), on()), {0, 0, 0, 0});
}

TEST_P(Creation, CountsWithArange) {
  EXPECT_HOLDS(st::arange(4, on(DType::Int64)), {0, 1, 2, 3});
  EXPECT_HOLDS(st::arange(5, -2, -3, on(DType::Int8)), {5, 2, -1});
  EXPECT_HOLDS(st::arange(200, 0, -90, on(DType::UInt8)), {200, 110, 20});
  EXPECT_HOLDS(st::arange(0, 1, 0.25, on()), {0, 0.25, 0.5, 0.75});
  EXPECT_EQ(st::arange(3, 3).shape(), Shape{0});
  EXPECT_EQ(st::arange(INT64_MAX - 2, INT64_MAX, on(DType::Int64)).to_vector<int64_t>(),
            (std::vector<int64_t>{INT64_MAX - 2, INT64_MAX - 1}));
  EXPECT_ERROR(st::arange(0, 5, 0), ShapeError, "step");
  EXPECT_ERROR(st::arange(INFINITY), ShapeError, "too long");
  EXPECT_ERROR(st::arange(300, on(DType::UInt8)), DTypeError, "cannot hold");
}

TEST_P(Creation, SpacesWithLinspaceAndHitsBothEnds) {
  EXPECT_HOLDS(st::linspace(0, 1, 5, on()), {0, 0.25, 0.5, 0.75, 1});
  EXPECT_HOLDS(st::linspace(0, 1, 4, false, on()), {0, 0.25, 0.5, 0.75});
  EXPECT_HOLDS(st::linspace(3, 9, 1, on()), {3});
  EXPECT_EQ(st::linspace(0.1, 0.7, 7, on()).at<float>(-1), 0.7F);
  EXPECT_EQ(st::linspace(0.1, 0.7, 7, on(DType::Float64)).at<double>(-1), 0.7);
  EXPECT_EQ(st::linspace(0, 1, 0).size(), 0);
  EXPECT_ERROR(st::linspace(0, 1, -1), ShapeError, "negative");
}

TEST_P(Creation, MakesAnEye) {
  EXPECT_HOLDS(st::eye(2, on()), {2, 2}, {1, 0, 0, 1});
  EXPECT_HOLDS(st::eye(2, 3, 1, on(DType::Bool)), {0, 1, 0, 0, 0, 1});
  EXPECT_HOLDS(st::eye(2, 2, INT64_MIN, on()), {0, 0, 0, 0});
}

TEST_P(Creation, AGeneratorTakesTheDeviceOfWhatItMeets) {
  const Expr sum = st::arange(3) + list<float>({10, 10, 10});
  EXPECT_EQ(sum.device(), device);
  EXPECT_HOLDS(sum, {10, 11, 12});
  EXPECT_EQ(st::eval(st::eye(2), {.device = device}).device(), device);
}

TEST(Wrap, SharesTheCallersMemoryAndCallsTheDeleterOnce) {
  std::vector<int> values = {1, 2, 3, 4, 5, 6};
  int deletions = 0;
  {
    Expr reader;
    {
      const Tensor t =
          st::wrap(values.data(), st::Layout({3}, {-2}, 4), st::Device(), [&](int* data) {
            EXPECT_EQ(data, values.data());
            ++deletions;
          });
      t *= 10;
      reader = t + 1;
    }
    EXPECT_EQ(deletions, 0);
    EXPECT_HOLDS(reader, {51, 31, 11});
  }
  EXPECT_EQ(deletions, 1);
  EXPECT_EQ(values, (std::vector<int>{10, 2, 30, 4, 50, 6}));
}

TEST(Wrap, ProtectsConstMemoryAndChecksThePointer) {
  const std::vector<float> values = {1, 2};
  const Tensor t = st::wrap(values.data(), {2});
  EXPECT_FALSE(t.is_writable());
  EXPECT_EQ(t.data<const float>(), values.data());
  EXPECT_ERROR(t(0).assign(0), Error, "read-only");
  EXPECT_ERROR(t.data<float>(), Error, "read-only");
  EXPECT_ERROR(t.data<const int>(), DTypeError, "float32, not int32");
  EXPECT_ERROR(st::wrap(static_cast<float*>(nullptr), {2}), Error, "null");
  const void* odd = reinterpret_cast<const char*>(values.data()) + 1;
  EXPECT_ERROR(st::wrap(odd, DType::Float32, Shape{1}), Error, "not aligned");
}

TEST(Asarray, CopiesOnlyIfItMust) {
  const Tensor t = st::ones({2, 3}).transpose();
  EXPECT_EQ(st::asarray(t).data<float>(), t.data<float>());
  EXPECT_TRUE(
      same(st::asarray(t, {.dtype = DType::Int8}), st::ones({3, 2}, {.dtype = DType::Int8})));
  EXPECT_HOLDS(st::asarray(0.1, {.dtype = DType::Float64}), {}, {0.1});
  EXPECT_EQ(st::broadcast_shapes({2, 1}, {3}, {4, 1, 1}), (Shape{4, 2, 3}));
}

TEST_P(Creation, LinspaceHasItsEndsWhateverTheRange) {
  for (const DType dtype : {DType::Float32, DType::Float64}) {
    const double most = st::finfo(dtype).max;
    EXPECT_HOLDS(st::linspace(0, INFINITY, 3, on(dtype)), {0, INFINITY, INFINITY});
    EXPECT_HOLDS(st::linspace(-INFINITY, 1, 4, on(dtype)), {-INFINITY, -INFINITY, -INFINITY, 1});
    EXPECT_HOLDS(st::linspace(-most, most, 2, on(dtype)), {-most, most});
    EXPECT_HOLDS(st::linspace(-most, most, 5, on(dtype)), {-most, -most / 2, 0, most / 2, most});
  }
}

TEST(Wrapping, AChainOfOwnersMayBeLongerThanTheStackIsDeep) {
  int deleted = 0;
  Tensor x = st::ones({2});
  for (int i = 0; i < 200'000; ++i)
    x = st::wrap(x.data<float>(), x.shape(), {}, [x, &deleted](float*) { ++deleted; });
  EXPECT_HOLDS(x, {1, 1});
  x = Tensor();
  EXPECT_EQ(deleted, 200'000);
}

}  // namespace
