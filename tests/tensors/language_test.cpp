// What must compile, and what must not.
#include <type_traits>

#include "support/harness.hpp"

namespace user {

Expr softmax(const Expr& x) { return x + 100; }

double call_own_softmax() { return softmax(st::zeros({})).item<double>(); }

}  // namespace user

namespace {

// A write that would be lost.
static_assert(!std::is_assignable_v<Expr, Tensor>, "flip(t) = a");
static_assert(!std::is_assignable_v<Expr, Expr>);
static_assert(!std::is_assignable_v<Expr, int>);
static_assert(!std::is_assignable_v<Tensor&, int>, "named = 0");
static_assert(!std::is_assignable_v<const Tensor&, Expr>);
static_assert(!std::is_constructible_v<Tensor, int>, "Tensor(5)");
static_assert(!std::is_constructible_v<st::Assignment, Expr, Expr>);
template <class T>
concept AddsInPlace = requires(T value) {
  value += 1;
};
static_assert(AddsInPlace<Tensor> && !AddsInPlace<Expr>);
template <class T>
concept TakesPut = requires(T target) {
  st::put(target, 0, 0);
};
static_assert(TakesPut<Tensor> && !TakesPut<Expr>);

static_assert(std::is_assignable_v<Tensor, int> && std::is_assignable_v<Tensor, Expr>,
              "t(0) = ...");
static_assert(std::is_assignable_v<Tensor&, Expr> && std::is_assignable_v<Expr&, Tensor>);
static_assert(!std::is_convertible_v<Tensor, bool> && !std::is_convertible_v<Expr, bool>);
static_assert(std::is_nothrow_move_constructible_v<Tensor> &&
              std::is_nothrow_move_constructible_v<Expr>);
static_assert(st::dtype_of<const long long> == DType::Int64 &&
              st::dtype_of<std::complex<float>> == DType::Complex64);
static_assert(sizeof(st::half) == 2 && std::is_trivially_copyable_v<st::bfloat16>);

TEST(Language, AUsersFunctionDoesNotClashWithStridas) { EXPECT_EQ(user::call_own_softmax(), 100); }

TEST(Language, HalfArithmeticStaysOnTheHost) {
  using namespace strida;
  const half x = 1.5;
  static_assert(std::is_same_v<decltype(x * x + 2), float>);
  EXPECT_EQ(x * x + 2, 4.25F);
}

TEST(Language, ADefaultHandleThrowsOnUse) {
  EXPECT_ERROR(Tensor().shape(), Error, "default-constructed");
  EXPECT_ERROR(Expr() + 1, Error, "default-constructed");
  EXPECT_ERROR(st::zeros({1}).assign(Tensor()), Error, "default-constructed");
}

TEST(Half, RoundsOnceToNearestEven) {
  EXPECT_EQ(st::half(2049).bits(), st::half(2048).bits());
  EXPECT_EQ(st::half(2049.0000001), 2050);  // By way of float32 it would be a tie, and 2048.
  EXPECT_EQ(st::half(65519.9), 65504);
  EXPECT_EQ(st::half(65520), INFINITY);
  EXPECT_EQ(st::half(0x1.8p-25), 0x1p-24F);
  EXPECT_EQ(st::bfloat16(257), 256);
  EXPECT_EQ(st::bfloat16(257.0000001), 258);
  EXPECT_TRUE(std::isnan(st::half(NAN)) && std::isnan(st::bfloat16(NAN)));
}

template <class T>
void check_limits(const std::vector<int>& counts, double least) {
  using Limits = std::numeric_limits<T>;
  const st::FloatInfo facts = st::finfo(st::dtype_of<T>);
  static_assert(Limits::is_specialized && Limits::is_signed && Limits::epsilon() > 0);
  EXPECT_EQ(Limits::epsilon(), facts.eps);
  EXPECT_EQ(Limits::max(), facts.max);
  EXPECT_EQ(Limits::lowest(), facts.min);
  EXPECT_EQ(Limits::min(), facts.smallest_normal);
  EXPECT_EQ(Limits::denorm_min(), least);
  EXPECT_EQ(Limits::infinity(), INFINITY);
  EXPECT_TRUE(std::isnan(+Limits::quiet_NaN()) && std::isnan(+Limits::signaling_NaN()));
  EXPECT_EQ(counts, (std::vector{Limits::digits, Limits::digits10, Limits::max_digits10,
                                 Limits::min_exponent, Limits::min_exponent10, Limits::max_exponent,
                                 Limits::max_exponent10}));
}

TEST(SixteenBitTypes, HaveNumericLimits) {
  check_limits<st::half>({11, 3, 5, -13, -4, 16, 4}, 0x1p-24);
  check_limits<st::bfloat16>({8, 2, 4, -125, -37, 128, 38}, 0x1p-133);
}

}  // namespace
