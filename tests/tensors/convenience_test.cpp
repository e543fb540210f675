// What a new user writes first.
#include <iomanip>
#include <sstream>
#include <thread>

#include "support/harness.hpp"

namespace {

DEVICE_SUITE(FirstLines);

TEST_P(FirstLines, AnExprHasATensorsViews) {
  const Tensor t = counting({2, 3, 2}).to(st::Device());
  const auto views = [](const auto& x) {
    return x.reshape({3, 4})
        .transpose()
        .expand_dims(0)
        .transpose(0, -1)
        .permute({1, 2, 0})
        .squeeze()
        .flip(0)
        .windows({2})
        .slice(0, range(1, 4))
        .diagonal()
        .broadcast_to({2, 2, 2})
        .real();
  };
  EXPECT_TRUE(same(views(t + 0), views(t)));
  const Tensor x = counting({2, 2});
  EXPECT_HOLDS(st::matmul(x, x).reshape({1, 4}).permute({1, 0}).to(DType::Int32), {4, 1},
               {2, 3, 6, 11});
  EXPECT_ERROR(x.transpose(0, 2), AxisError, "transpose");
}

TEST_P(FirstLines, TakeTheShortForms) {
  const Tensor a = st::tensor<float>({{1, 2}, {3, 4}}, device);
  EXPECT_HOLDS(st::pad(a(0), 1), {0, 1, 2, 0});
  EXPECT_EQ(a.to(DType::Int8).dtype(), DType::Int8);
  EXPECT_EQ(st::zeros({2}, device).device(), device);
  const Tensor mask = a > 1;
  mask &= a < 4;
  EXPECT_HOLDS(mask, {0, 1, 1, 0});
  if (compiles_slowly()) return;
  const Tensor n = st::tensor<int>({5, 6});
  (((n |= 8) ^= 1) <<= 2) %= 50;
  n(n > 20) >>= 1;
  EXPECT_HOLDS(n, {24, 10});
  EXPECT_HOLDS(st::tensor<bool>({{true}, {false}}), {2, 1}, {1, 0});
  EXPECT_EQ(st::tensor<int>({0}, {}).shape(), Shape{0});
  EXPECT_ERROR(st::tensor<int>({{1, 2}, {3}}), ShapeError, "ragged");
  EXPECT_HOLDS(st::split(n, 2)[1], {10});
  EXPECT_HOLDS(st::split(a, {1, 5}, 1)[1], {2, 1}, {2, 4});
  EXPECT_ERROR(st::split(n, 3), ShapeError, "no 3 equal parts");
  EXPECT_HOLDS(st::kron(a, list({1, 10})), {2, 4}, {1, 10, 2, 20, 3, 30, 4, 40});
}

TEST_P(FirstLines, FollowTheScopesDevice) {
  const auto made = st::compile([] { return st::ones({2}); });
  EXPECT_EQ(made().device(), st::Device());
  {
    const st::UseDevice scope(device);
    float host[2] = {1, 2};
    for (const Tensor& t :
         {st::zeros({2}), st::tensor<float>({1, 2}), Tensor(st::arange(2)), made()})
      EXPECT_EQ(t.device(), device);
    EXPECT_EQ(st::wrap(host, {2}).device(), st::Device());
    EXPECT_HOLDS(st::wrap(host, {2}) + st::arange(2), {1, 3});
    std::thread([] { EXPECT_EQ(st::default_device(), st::Device()); }).join();
    const TemporaryFolder folder;
    st::save(folder / "a.npy", st::wrap(host, {2}));
    EXPECT_EQ(st::load(folder / "a.npy").device(), device);
  }
  EXPECT_EQ(st::default_device(), st::Device());
}

TEST_P(FirstLines, SumAProductInTheDtypeThatIsAskedFor) {
  const Tensor bytes = st::full({20, 300}, 100, on(DType::Int8));
  EXPECT_TRUE(
      same(st::matmul(bytes, bytes.transpose(), DType::Int32), st::full({20, 20}, 3000000)));
  if (compiles_slowly()) return;
  const Tensor halves = st::tensor<st::half>({2048, 1});
  EXPECT_TRUE(same(st::matmul(halves, halves, DType::Float32), st::full({}, 4194305.0F)));
  EXPECT_HOLDS(st::matmul(list({1.0005F, -1.0F}), list({1.0F, 1.0F}), DType::Float16) < 6e-4, {1});
  EXPECT_ERROR(st::matmul(halves, halves, DType::Int32), DTypeError, "lose information");
}

TEST_P(FirstLines, CompareWithAReferenceOnTheHost) {
  const Tensor expected = st::tensor<double>({{1, NAN, 1e9}, {4, 5, 6}});
  const st::Comparison found =
      st::compare(make<float>({2, 3}, {1, NAN, 1e9 + 64, 4.5, 7, 6}), expected);
  EXPECT_FALSE(found);
  EXPECT_EQ((std::ostringstream() << found).str(),
            "2 of 6 elements differ; the worst is at (1, 1): 7 for 5, off by 2");
  if (compiles_slowly()) return;
  EXPECT_TRUE(st::compare(expected, expected));
  EXPECT_EQ(st::compare(list({NAN}), list({1})).worst, INFINITY);
  EXPECT_EQ(
      st::compare(list({INT64_MAX, int64_t{-1}}), list({UINT64_MAX / 2 - 1, UINT64_MAX})).differing,
      2);
  EXPECT_ERROR(st::compare(expected, expected(0)), ShapeError, "differ");
}

TEST_P(FirstLines, CastBitsOfTensorsAndOfValues) {
  const Tensor x = list({1.0F, -2.0F});
  EXPECT_HOLDS(st::bitcast(x * 1, DType::UInt16), {0, 0x3f80, 0, 0xc000});
  st::asarray(st::bitcast(x, DType::Int32)) &= INT32_MAX;
  EXPECT_HOLDS(x, {1, 2});
  if (!on_cpu()) return;  // It would be 400 kernels.
  // No byte makes a NaN, whose payload a computed 16-bit float need not keep.
  const Tensor bytes = whole({3, 32}, 0, 0x7c, 1, DType::UInt8);
  for (const DType from : all_dtypes) {
    if (from == DType::Bool) continue;
    const Tensor source = st::bitcast(bytes, from);
    for (const DType to : all_dtypes) {
      if (to == DType::Bool) continue;
      const Tensor computed =
          st::bitcast(st::where(st::eval(source == source), source, source), to);
      ASSERT_TRUE(same(st::bitcast(computed, DType::UInt8), bytes)) << from << " to " << to;
    }
  }
  EXPECT_ERROR(st::bitcast(bytes(0, range(0, 3)), DType::Int16), ShapeError, "whole elements");
}

TEST_P(FirstLines, CannotWriteThroughAReadOnlyView) {
  const Tensor t = counting({2, 2});
  const auto write = st::compile([](const Tensor& x) { x(0) += 1; });
  write(t);
  EXPECT_ERROR(write(t.read_only()), Error, "read-only");
  EXPECT_ERROR(t.read_only().transpose()(0).assign(1), Error, "read-only");
  EXPECT_ERROR(t.read_only().data<float>(), Error, "read-only");
  EXPECT_FALSE(st::compile([](const Tensor& x) { return x.read_only(); })(t).is_writable());
  EXPECT_HOLDS(t.read_only(), {1, 2, 2, 3});
}

TEST(FirstLine, PrintsWithAPrecision) {
  const Tensor t = st::tensor<double>({1.0 / 3, 2});
  EXPECT_EQ(st::to_string(t, {.precision = 3}), "[0.333 2.   ]");
  EXPECT_EQ((std::ostringstream() << std::setprecision(2) << t << t(0)).str(), "[0.33 2.  ]0.33");
  EXPECT_ERROR(st::to_string(t, {.precision = -1}), Error, "negative");
}

#if defined(__FLT16_MAX__) && !defined(__clang__) && (defined(__x86_64__) || __GNUC__ >= 13)
TEST(FirstLine, WrapsTheCompilersHalves) {
  _Float16 values[] = {static_cast<_Float16>(1.5), -2};
  EXPECT_TRUE(same(st::wrap(values, {2}), st::tensor<st::half>({1.5, -2})));
}
#endif

}  // namespace
