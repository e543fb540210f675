// Dtypes of results, numbers beside tensors, integer edge cases and casts.
#include <array>

#include "support/harness.hpp"

namespace {

using enum st::DType;

DEVICE_SUITE(Arithmetic);

Tensor of(DType dtype) { return st::empty({1}, {.dtype = dtype}); }

TEST(Promotion, OfTwoTensors) {
  const std::vector<std::array<DType, 3>> table = {{Bool, Int8, Int8},
                                                   {Int8, Int32, Int32},
                                                   {UInt8, UInt64, UInt64},
                                                   {Int8, UInt8, Int16},
                                                   {Int16, UInt8, Int16},
                                                   {Int8, UInt32, Int64},
                                                   {Int64, UInt32, Int64},
                                                   {Int8, UInt64, Float64},
                                                   {Int64, Float16, Float16},
                                                   {Bool, BFloat16, BFloat16},
                                                   {UInt64, Float32, Float32},
                                                   {Float16, BFloat16, Float32},
                                                   {Float16, Float64, Float64},
                                                   {Float64, Complex64, Complex128},
                                                   {Float16, Complex64, Complex64},
                                                   {Int64, Complex64, Complex64}};
  for (const auto& [a, b, result] : table) {
    EXPECT_EQ((of(a) * of(b)).dtype(), result) << a << " " << b;
    EXPECT_EQ(st::result_type(b, a), result) << a << " " << b;
  }
}

TEST(Promotion, WhereIntegersAloneMustBecomeFloating) {
  for (const auto& [from, to] :
       {std::pair{Bool, Float32}, {UInt16, Float32}, {Int32, Float64}, {Float16, Float16}}) {
    for (const Expr& e : {st::sqrt(of(from)), of(from) / of(from), of(from) / 2, of(from) * 0.5,
                          st::mean(of(from))}) {
      EXPECT_EQ(e.dtype(), to) << from;
    }
  }
}

TEST(Promotion, OfNumbers) {
  EXPECT_EQ((of(UInt8) + 1).dtype(), UInt8);
  EXPECT_EQ((of(Bool) + 1).dtype(), Int64);
  EXPECT_EQ((of(Float32) * std::complex<double>(0, 1)).dtype(), Complex64);
  EXPECT_EQ(st::where(of(Bool), 1.0, 0.0).dtype(), Float32);
  EXPECT_EQ(st::where(of(Bool), 1, 0).dtype(), Int64);
  EXPECT_EQ((Expr(1) / 2).dtype(), Float32);
  EXPECT_EQ(st::abs(of(Complex128)).dtype(), Float64);
}

TEST(Promotion, RefusesWhatAnOpDoesNotTake) {
  EXPECT_ERROR(of(Bool) - of(Bool), DTypeError, "subtract: it is not defined for bool");
  EXPECT_ERROR(of(Float32) & 1, DTypeError, "bitwise_and");
  EXPECT_ERROR(of(Int64) | of(UInt64), DTypeError, "promote to float64");
  EXPECT_ERROR(of(Complex64) < 1, DTypeError, "less");
  EXPECT_ERROR(st::astype(of(Complex64), Float32), DTypeError, "imaginary");
  EXPECT_ERROR(st::zeros({2, 3}) + st::zeros({4}), ShapeError,
               "add: shapes (2, 3) and (4,) do not broadcast");
  EXPECT_ERROR(st::zeros({2, 3}) > st::zeros({4}), ShapeError, "greater: shapes (2, 3) and (4,)");
}

TEST_P(Arithmetic, AnIntegerNumberKeepsItsTrueValueOrIsRefused) {
  const Tensor u = list<std::uint8_t>({10, 200});
  EXPECT_HOLDS(u < 300, {1, 1});
  EXPECT_HOLDS(u > -1, {1, 1});
  EXPECT_HOLDS(266 == u, {0, 0});
  EXPECT_HOLDS(u / -4, {-2.5, -50});
  EXPECT_HOLDS(st::clip(u, -5, 1000), {10, 200});
  EXPECT_ERROR(u + 300, DTypeError, "add: uint8 cannot hold the number 300");
  EXPECT_EQ((u + st::full({}, 300, {.device = device})).dtype(), Int32);
}

TEST_P(Arithmetic, IntegersCompareExactly) {
  constexpr int64_t odd = (int64_t{1} << 60) + 1;
  const Tensor s = list<int64_t>({-1, odd, 3});
  const Tensor u = list<std::uint64_t>({UINT64_MAX, odd - 1, 3});
  EXPECT_HOLDS(s < u, {1, 0, 0});
  EXPECT_HOLDS(u == s, {0, 0, 1});
  EXPECT_HOLDS(s > 0x1p60, {0, 1, 0});
  EXPECT_HOLDS(s <= 2.5, {1, 0, 0});
  EXPECT_HOLDS(2.5 < s, {0, 1, 1});
  EXPECT_HOLDS(s != 3.5, {1, 1, 1});
  EXPECT_HOLDS(s < NAN, {0, 0, 0});
  EXPECT_EQ((s * 2 + 1).at<int64_t>(1), 2 * odd + 1);
}

TEST_P(Arithmetic, AFloatingNumberTakesTheTensorsPrecision) {
  EXPECT_HOLDS(list<float>({0.1F}) == 0.1, {1});
  EXPECT_HOLDS(list<double>({0.1}) == 0.1, {1});
  EXPECT_HOLDS(st::where(list<bool>({true, false}), list<st::half>({1, 2}), -1e9), {1, -INFINITY});
}

TEST_P(Arithmetic, IntegerDivisionRoundsDownAndNeverTraps) {
  const Tensor a = list<int>({-9, 9, 7, INT32_MIN});
  const Tensor b = list<int>({4, -4, 0, -1});
  EXPECT_HOLDS(st::floor_divide(a, b), {-3, -3, 0, INT32_MIN});
  EXPECT_HOLDS(a % b, {3, -3, 0, 0});
  EXPECT_HOLDS(st::pow(list<int>({2, -1, -1, 1, 0, 3}), list<int>({-1, -3, -2, -5, 0, 21})),
               {0, -1, 1, 1, 1, 1870418611});
}

TEST_P(Arithmetic, ShiftsPastTheWidthEmptyTheValue) {
  const Tensor t = list<int>({5, -5});
  EXPECT_HOLDS(t << 32, {0, 0});
  EXPECT_HOLDS(t >> 40, {0, -1});
  EXPECT_HOLDS(t >> -1, {0, -1});
}

TEST_P(Arithmetic, BoolsFollowLogic) {
  const Tensor a = list<bool>({false, false, true, true});
  const Tensor b = list<bool>({false, true, false, true});
  EXPECT_HOLDS(a + b, {0, 1, 1, 1});
  EXPECT_HOLDS(~a ^ b, {1, 0, 0, 1});
  EXPECT_HOLDS(!list<float>({0, -0.0F, 0.5, NAN}), {1, 1, 0, 0});
  EXPECT_HOLDS(st::logical_and(list<int>({2, 0, 256, 0}), a), {0, 0, 1, 0});
}

TEST_P(Arithmetic, CastsTruncateAndSaturate) {
  const Tensor x = list<float>({2.9F, -2.9F, NAN, 1e20F, -7.5F, -INFINITY});
  EXPECT_HOLDS(st::astype(x, Int32), {2, -2, 0, INT32_MAX, -7, INT32_MIN});
  EXPECT_HOLDS(st::astype(x, UInt8), {2, 0, 0, 255, 0, 0});
  EXPECT_EQ(st::astype(x, UInt64).to_vector<std::uint64_t>(),
            (std::vector<std::uint64_t>{2, 0, 0, UINT64_MAX, 0, 0}));
  EXPECT_HOLDS(st::astype(x, Bool), {1, 1, 1, 1, 1, 1});
  EXPECT_EQ(st::astype(-1e30, Int8).item<int>(), -128);
}

TEST_P(Arithmetic, SixteenBitFloatsRoundOnlyAtAStoreOrAnAstype) {
  EXPECT_HOLDS(st::astype(st::astype(list<float>({2049}), Float16), Float32), {2048});
  EXPECT_HOLDS(st::astype(list<double>({2049.0000001}), Float16), {2050});
  const Tensor h = list<st::half>({2048});
  EXPECT_HOLDS(h + 1 + 1, {2050});
  EXPECT_HOLDS(st::astype(h + 1, Float16) + 1, {2048});
  EXPECT_HOLDS(h * h / h, {2048});
}

TEST_P(Arithmetic, EverySixteenBitFloatConvertsBothWays) {
  std::vector<st::half> halves;
  std::vector<st::bfloat16> brains;
  for (int bits = 0; bits < 65536; ++bits) {
    halves.push_back(st::half::from_bits(bits));
    brains.push_back(st::bfloat16::from_bits(bits));
  }
  const auto check = [&]<class T>(const std::vector<T>& values) {
    const Tensor wide = st::astype(make<T>({65536}, values), Float32);
    EXPECT_HOLDS(wide, std::vector<double>(values.begin(), values.end()));
    std::vector<double> rounded(values.begin(), values.end());
    for (double& value : rounded) value = T(static_cast<float>(value) * 1.5F);  // Often a tie.
    EXPECT_HOLDS(st::astype(wide * 1.5, st::dtype_of<T>), rounded);
  };
  check(halves);
  check(brains);
}

TEST_P(Arithmetic, NothingIsContracted) {
  const Tensor x = st::full({100}, 1 + 0x1p-12F, on());
  EXPECT_HOLDS(x * x - (1 + 0x1p-11F), std::vector<double>(100, 0));
}

TEST_P(Arithmetic, ClipKeepsTheDtypeAndNan) {
  EXPECT_HOLDS(st::clip(list<float>({-5, 0.5, NAN, 9}), 0, 1), {0, 0.5, NAN, 1});
  const Expr capped = st::clip(list<std::int8_t>({-5, 100}), st::none, list<int>({0, 50}));
  EXPECT_EQ(capped.dtype(), Int8);
  EXPECT_HOLDS(capped, {-5, 50});
}

TEST(Dtypes, AnswerTheStandardsQuestions) {
  EXPECT_TRUE(st::can_cast(DType::UInt8, DType::Int16));
  EXPECT_FALSE(st::can_cast(DType::Int8, DType::UInt64));
  EXPECT_TRUE(st::isdtype(DType::UInt8, st::DTypeKind::Integral));
  EXPECT_FALSE(st::isdtype(DType::Bool, st::DTypeKind::Numeric));
  EXPECT_EQ(st::finfo(DType::Float16).max, 65504);
  EXPECT_EQ(st::half(1 + st::finfo(DType::Float16).eps).bits(), st::half(1).bits() + 1);
  EXPECT_EQ(st::bfloat16(st::finfo(DType::BFloat16).max).bits(), 0x7f7f);
  EXPECT_EQ(st::finfo(DType::Complex128).dtype, DType::Float64);
  EXPECT_EQ(st::iinfo(DType::Int64).min, INT64_MIN);
  EXPECT_EQ(st::iinfo(DType::UInt64).max, UINT64_MAX);
  EXPECT_ERROR(st::finfo(DType::Int8), DTypeError, "finfo: int8");
  EXPECT_ERROR(st::iinfo(DType::Bool), DTypeError, "iinfo: bool");
}

}  // namespace
