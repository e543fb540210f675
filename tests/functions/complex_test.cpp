// Complex functions against the C library's, in extended precision.
#include <map>
#include <random>

#include "support/every_op.hpp"
#include "support/harness.hpp"

namespace {

using Real = long double;
using Z = std::complex<Real>;

DEVICE_SUITE(Complex);

/// The error allowed, relative to the magnitude of the result.
constexpr Real normwise_epsilons = 12;

#define LIBM(name)                                  \
  {                                                 \
#name, [](Z z, Z) -> Z { return std::name(z); } \
  }
#define COMPLEX_FORMULA(name, value)                                             \
  {                                                                              \
#name, []([[maybe_unused]] Z z, [[maybe_unused]] Z w) -> Z { return value; } \
  }

/// The functions whose special values C specifies.
const std::map<std::string, Z (*)(Z, Z)> specified = {
    LIBM(sqrt),
    LIBM(exp),
    LIBM(log),
    LIBM(sin),
    LIBM(cos),
    LIBM(tan),
    LIBM(asin),
    LIBM(acos),
    LIBM(atan),
    LIBM(sinh),
    LIBM(cosh),
    LIBM(tanh),
    LIBM(asinh),
    LIBM(acosh),
    LIBM(atanh),
    LIBM(abs),
    LIBM(conj),
    LIBM(real),
    LIBM(imag),
    COMPLEX_FORMULA(add, z + w),
    COMPLEX_FORMULA(subtract, z - w),
    COMPLEX_FORMULA(negative, -z),
    COMPLEX_FORMULA(positive, z),
    COMPLEX_FORMULA(equal, Real(z == w)),
    COMPLEX_FORMULA(not_equal, Real(z != w)),
    COMPLEX_FORMULA(round, Z(std::nearbyint(z.real()), std::nearbyint(z.imag()))),
    COMPLEX_FORMULA(isnan, Real(std::isnan(z.real()) || std::isnan(z.imag()))),
    COMPLEX_FORMULA(isinf, Real(std::isinf(z.real()) || std::isinf(z.imag()))),
    COMPLEX_FORMULA(isfinite, Real(std::isfinite(z.real()) && std::isfinite(z.imag())))};

const std::map<std::string, Z (*)(Z, Z)> others = {
    LIBM(log10),
    COMPLEX_FORMULA(log2, std::log(z) / std::log(Real{2})),
    COMPLEX_FORMULA(multiply, z* w),
    COMPLEX_FORMULA(square, z* z),
    COMPLEX_FORMULA(divide, z / w),
    COMPLEX_FORMULA(reciprocal, Real{1} / z),
    COMPLEX_FORMULA(rsqrt, Real{1} / std::sqrt(z)),
    COMPLEX_FORMULA(sign, z / std::abs(z)),
    COMPLEX_FORMULA(pow, std::pow(z, w)),
    COMPLEX_FORMULA(expm1, std::abs(z) < 1
                               ? Real{2} * std::exp(z / Real{2}) * std::sinh(z / Real{2})
                               : std::exp(z) - Real{1}),
    COMPLEX_FORMULA(log1p, std::abs(z) < 0.5 ? Real{2} * std::atanh(z / (z + Real{2}))
                                             : std::log(z + Real{1}))};

template <class T>
bool is_close(std::complex<T> actual, Z truth, Real epsilons) {
  const auto finite_or_zero = [](Real x) { return std::isfinite(static_cast<T>(x)) ? x : 0; };
  const Real size = std::hypot(finite_or_zero(truth.real()), finite_or_zero(truth.imag()));
  const Real allowed = epsilons * std::max<Real>(size * std::numeric_limits<T>::epsilon(),
                                                 std::numeric_limits<T>::denorm_min());
  // Beside a NaN, C leaves the sign of the other part open.
  const bool signless = std::isnan(truth.real()) || std::isnan(truth.imag());
  const auto matches = [&](T a, Real b) {
    if (signless) a = std::copysign(a, static_cast<T>(b));
    return std::isnan(b) ? std::isnan(a) : a == static_cast<T>(b) || std::abs(a - b) <= allowed;
  };
  return matches(actual.real(), truth.real()) && matches(actual.imag(), truth.imag());
}

template <class T>
void check(st::Device device, const std::vector<std::complex<T>>& values, bool only_specified) {
  const Tensor z = st::tensor({values.size()}, values, {.device = device});
  for (const OpCase& op : every_op()) {
    const std::string name = op.info.name;
    if (!op.takes(z.dtype()) || (only_specified && !specified.contains(name))) continue;
    const auto truth_of = (specified.contains(name) ? specified : others).at(name);
    const auto actual = st::eval(op.call(z, z.flip().copy())).template to_vector<std::complex<T>>();
    for (size_t i = 0; i < values.size(); ++i) {
      const Z x = values[i];
      const Z y = values[values.size() - 1 - i];
      // A power is exp(w log z), and exp magnifies the error in its argument.
      const Real epsilons = normwise_epsilons * (name == "pow" ? 1 + std::abs(y * std::log(x)) : 1);
      if (name == "pow" && epsilons > 80 * normwise_epsilons) continue;  // It would overflow.
      if (is_close(actual[i], truth_of(x, y), epsilons)) continue;
      ADD_FAILURE() << name << x << y << " in " << z.dtype() << " is " << actual[i] << ", not "
                    << truth_of(x, y);
      break;
    }
  }
}

template <class T>
void check_all(st::Device device) {
  std::mt19937_64 random(3);
  const auto draw = [&](int least, int most) {
    return std::ldexp(static_cast<T>(static_cast<int64_t>(random())),
                      least + static_cast<int>(random() % (most - least + 1)) - 63);
  };
  std::vector<std::complex<T>> ordinary;
  std::vector<std::complex<T>> extreme;
  constexpr int top = std::numeric_limits<T>::max_exponent - 1;
  for (int i = 0; i < 2500; ++i) {
    ordinary.insert(ordinary.end(), {{draw(-2, 4), draw(-2, 4)},
                                     {draw(-30, 5), draw(-30, 5)},
                                     {1 + draw(-20, -1), draw(-20, -1)}});
    extreme.emplace_back(draw(-top, top), draw(-top, top));
  }
  // Both sides of every branch cut, and every mix of zero, infinity and NaN.
  const std::vector<T> parts = {0.0,      -0.0,      0.5, -0.5, 1,
                                -1,       2,         -2,  89,   std::numeric_limits<T>::max(),
                                INFINITY, -INFINITY, NAN};
  for (const T re : parts) {
    for (const T im : parts) extreme.emplace_back(re, im);
  }
  check(device, ordinary, false);
  check(device, extreme, true);
}

TEST_P(Complex, FunctionsAreRightInSinglePrecision) { check_all<float>(device); }
TEST_P(Complex, FunctionsAreRightInDoublePrecision) { check_all<double>(device); }

TEST_P(Complex, ZerosHaveTheSignsOfTheArrayApi) {
  EXPECT_HOLDS(st::signbit(st::real(st::expm1(list<std::complex<float>>({{-0.0F, 0}})))), {false});
  const Tensor z = st::tanh(list<std::complex<float>>({{INFINITY, 2}, {INFINITY, -2}}));
  EXPECT_HOLDS(st::signbit(z.imag()), {false, true});
}

TEST_P(Complex, DivisionSurvivesTheEndsOfTheRange) {
  using C = std::complex<float>;
  const Tensor z = list<C>({{3e38F, 3e38F}, {1e-44F, -2e-44F}});
  EXPECT_EQ((z / z).to_vector<C>(), (std::vector<C>{1, 1}));
  EXPECT_EQ((list<C>({{1, -1}}) / 0).item<C>(), C(INFINITY, -INFINITY));
  EXPECT_EQ(st::pow(list<C>({0, 0}), list<C>({0, 3})).to_vector<C>(), (std::vector<C>{1, 0}));
}

}  // namespace
