// Roundings, roots and transcendental functions.
//
// A lane's result never depends on its neighbours, and a tail runs the same code as a full vector.
// float32 exp, tanh and erf are Strida's own. The rest are SLEEF's deterministic ("finz") functions
// on AVX2, AVX-512 and NEON, and the C library's elsewhere and wherever SLEEF's overflow too early.
#include <algorithm>
#include <cmath>
#include <limits>

#include "backends/cpu/simd/loops.hpp"
#include "backends/cpu/simd/sleef_calls.hpp"
#include "core/text.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/math_loops.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "backends/cpu/simd/fast_math.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::detail::cpu::HWY_NAMESPACE {
namespace {

template <class T>
using Vec = hn::Vec<hn::ScalableTag<T>>;

/// `F::apply` takes two vectors, and a unary one ignores the second.
template <class F, class T, int arity>
void vector_loop(void* out, const void* a, const void* b, const void* /*c*/, size_t count) {
  const hn::ScalableTag<T> d;
  auto* result = static_cast<T*>(out);
  const auto* x = static_cast<const T*>(a);
  const auto* y = static_cast<const T*>(arity == 1 ? a : b);
  size_t i = 0;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) {
    hn::StoreU(F::apply(hn::LoadU(d, x + i), hn::LoadU(d, y + i)), d, result + i);
  }
  if (i == count) return;
  HWY_ALIGN T tail[2][hn::MaxLanes(d)] = {};
  std::copy(x + i, x + count, tail[0]);
  std::copy(y + i, y + count, tail[1]);
  hn::Store(F::apply(hn::Load(d, tail[0]), hn::Load(d, tail[1])), d, tail[0]);
  std::copy(tail[0], tail[0] + (count - i), result + i);
}

template <class F, class T, int arity>
void scalar_loop(void* out, const void* a, const void* b, const void* /*c*/, size_t count) {
  const auto* x = static_cast<const T*>(a);
  const auto* y = static_cast<const T*>(arity == 1 ? a : b);
  for (size_t i = 0; i < count; ++i) static_cast<T*>(out)[i] = F::exact(x[i], y[i]);
}

struct FastExp {
  static HWY_INLINE Vec<float> apply(Vec<float> x, Vec<float> /*unused*/) {
    fast_exp<1>(&x);
    return x;
  }
};

struct FastTanh {
  static HWY_INLINE Vec<float> apply(Vec<float> x, Vec<float> /*unused*/) {
    fast_tanh<1>(&x);
    return x;
  }
};

struct FastErf {
  static HWY_INLINE Vec<float> apply(Vec<float> x, Vec<float> /*unused*/) {
    fast_erf<1>(&x);
    return x;
  }
};

#undef STRIDA_ONE_INSTRUCTION
#define STRIDA_ONE_INSTRUCTION(Name, libm)         \
  struct Name {                                    \
    template <class V>                             \
    static HWY_INLINE V apply(V x, V /*unused*/) { \
      return hn::Name(x);                          \
    }                                              \
    template <class T>                             \
    static T exact(T x, T /*unused*/) {            \
      return std::libm(x);                         \
    }                                              \
  };
STRIDA_ONE_INSTRUCTION(Ceil, ceil)
STRIDA_ONE_INSTRUCTION(Floor, floor)
STRIDA_ONE_INSTRUCTION(Round, nearbyint)
STRIDA_ONE_INSTRUCTION(Trunc, trunc)
STRIDA_ONE_INSTRUCTION(Sqrt, sqrt)

/// Gives the C library's result in the lanes beyond SLEEF's range: where the operand of a unary
/// function, or the result of a binary one, is larger than the limit.
template <class F, int arity, class V>
HWY_INLINE V repair(V result, V x, V y, double limit) {
  const hn::DFromV<V> d;
  using T = hn::TFromD<decltype(d)>;
  const V size = hn::Abs(arity == 1 ? x : result);
  if (std::isinf(limit) || hn::AllFalse(d, hn::Gt(size, hn::Set(d, static_cast<T>(limit))))) {
    return result;
  }
  HWY_ALIGN T lanes[4][hn::MaxLanes(d)];
  hn::Store(size, d, lanes[0]);
  hn::Store(result, d, lanes[1]);
  hn::Store(x, d, lanes[2]);
  hn::Store(y, d, lanes[3]);
  for (size_t i = 0; i < hn::Lanes(d); ++i) {
    if (lanes[0][i] > static_cast<T>(limit)) lanes[1][i] = F::exact(lanes[2][i], lanes[3][i]);
  }
  return hn::Load(d, lanes[1]);
}

// sleef.h declares an instruction set's functions only when the whole file is compiled for it.
#undef STRIDA_SLEEF_FLOAT
#undef STRIDA_SLEEF_DOUBLE
#undef STRIDA_SLEEF_FORM
#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX3
#define STRIDA_SLEEF_FLOAT(name, ulps) Sleef_finz_##name##f16_##ulps##avx512f
#define STRIDA_SLEEF_DOUBLE(name, ulps) Sleef_finz_##name##d8_##ulps##avx512f
#elif HWY_ARCH_X86_64 && HWY_TARGET == HWY_AVX2
#define STRIDA_SLEEF_FLOAT(name, ulps) Sleef_finz_##name##f8_##ulps##avx2
#define STRIDA_SLEEF_DOUBLE(name, ulps) Sleef_finz_##name##d4_##ulps##avx2
#elif HWY_ARCH_ARM_A64 && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
#define STRIDA_SLEEF_FLOAT(name, ulps) Sleef_finz_##name##f4_##ulps##advsimd
#define STRIDA_SLEEF_DOUBLE(name, ulps) Sleef_finz_##name##d2_##ulps##advsimd
#endif

#if defined(STRIDA_SLEEF_FLOAT) && defined(__clang__) && HWY_ARCH_X86_64
constexpr bool has_vector_math = true;
#define STRIDA_SLEEF_FORM(T, name, symbol, arity, limit)    \
  static HWY_INLINE Vec<T> apply(Vec<T> x, Vec<T> y) {      \
    Vec<T> operands[] = {x, y};                             \
    sleef::name<sizeof(x)>(reinterpret_cast<T*>(operands)); \
    return repair<Self, arity>(operands[0], x, y, limit);   \
  }
#define STRIDA_SLEEF_DECLARE(...)
#elif defined(STRIDA_SLEEF_FLOAT)
constexpr bool has_vector_math = true;
#define STRIDA_SLEEF_FORM(T, name, symbol, arity, limit)                                     \
  static HWY_INLINE Vec<T> apply(Vec<T> x, Vec<T> y) {                                       \
    return repair<Self, arity>(Vec<T>{symbol(STRIDA_ARGUMENTS_##arity(x.raw, y.raw))}, x, y, \
                               limit);                                                       \
  }
#define STRIDA_SLEEF_DECLARE(T, symbol, arity) \
  extern "C" decltype(Vec<T>::raw) symbol(     \
      STRIDA_ARGUMENTS_##arity(decltype(Vec<T>::raw), decltype(Vec<T>::raw)));
#else
constexpr bool has_vector_math = false;
#define STRIDA_SLEEF_FORM(...)
#define STRIDA_SLEEF_DECLARE(...)
#endif

}  // namespace

#define STRIDA_DECLARE(Name, name, arity, ulps, ...)                 \
  STRIDA_SLEEF_DECLARE(float, STRIDA_SLEEF_FLOAT(name, ulps), arity) \
  STRIDA_SLEEF_DECLARE(double, STRIDA_SLEEF_DOUBLE(name, ulps), arity)
STRIDA_SLEEF_FUNCTIONS(STRIDA_DECLARE)
#undef STRIDA_SLEEF_DECLARE

namespace {

#define STRIDA_DEFINE(Name, name, arity, ulps, float_limit, double_limit)                 \
  struct Name {                                                                           \
    using Self = Name;                                                                    \
    template <class T>                                                                    \
    static T exact(T x, [[maybe_unused]] T y) {                                           \
      return std::name(STRIDA_ARGUMENTS_##arity(x, y));                                   \
    }                                                                                     \
    STRIDA_SLEEF_FORM(float, name, STRIDA_SLEEF_FLOAT(name, ulps), arity, float_limit)    \
    STRIDA_SLEEF_FORM(double, name, STRIDA_SLEEF_DOUBLE(name, ulps), arity, double_limit) \
  };
STRIDA_SLEEF_FUNCTIONS(STRIDA_DEFINE)

/// The plain formula, which is within 1.5 units in the last place, where no square leaves the
/// range.
template <class Slow>
struct QuickHypot {
  template <class T>
  static T exact(T x, T y) {
    return std::hypot(x, y);
  }

  template <class V>
  static HWY_INLINE V apply(V x, V y) {
    const hn::DFromV<V> d;
    using T = hn::TFromD<decltype(d)>;
    using Limits = std::numeric_limits<T>;
    const V squares = hn::Add(hn::Mul(x, x), hn::Mul(y, y));
    const auto is_zero = hn::Eq(hn::Add(hn::Abs(x), hn::Abs(y)), hn::Zero(d));
    const auto is_plain =
        hn::And(hn::Or(is_zero, hn::Gt(squares, hn::Set(d, Limits::min() / Limits::epsilon()))),
                hn::Lt(squares, hn::Set(d, Limits::max())));
    if (hn::AllTrue(d, is_plain)) return hn::Sqrt(squares);
    return hn::IfThenElse(is_plain, hn::Sqrt(squares), Slow::apply(x, y));
  }
};

/// While the quotient is a small integer, one fused multiplication gives the exact remainder.
struct Fmod {
  template <class T>
  static T exact(T x, T y) {
    return std::fmod(x, y);
  }

  template <class V>
  static HWY_INLINE V apply(V x, V y) {
    const hn::DFromV<V> d;
    using T = hn::TFromD<decltype(d)>;
    const V divisor = hn::Abs(y);
    const V quotient = hn::Trunc(hn::Div(hn::Abs(x), divisor));
    V rest = hn::NegMulAdd(quotient, divisor, hn::Abs(x));
    rest = hn::IfThenElse(hn::Lt(rest, hn::Zero(d)), hn::Add(rest, divisor), rest);
    const auto is_plain = hn::And(
        hn::Lt(quotient, hn::Set(d, 1 / std::numeric_limits<T>::epsilon())), hn::Eq(rest, rest));
    if (hn::AllTrue(d, is_plain)) return hn::CopySign(rest, x);
    HWY_ALIGN T lanes[2][hn::MaxLanes(d)];
    hn::Store(x, d, lanes[0]);
    hn::Store(y, d, lanes[1]);
    for (size_t i = 0; i < hn::Lanes(d); ++i) lanes[0][i] = exact(lanes[0][i], lanes[1][i]);
    return hn::Load(d, lanes[0]);
  }
};

struct NormalRadius {
  static float exact(float x, float /*unused*/) { return std::sqrt(std::log(x) * -2); }

  template <class V, class Logarithm = Log>
  static HWY_INLINE V apply(V x, V y) {
    return hn::Sqrt(hn::Mul(Logarithm::apply(x, y), hn::Set(hn::DFromV<V>(), -2)));
  }
};

struct Lgamma {
  template <class T>
  static T exact(T x, T /*unused*/) {
    int sign = 0;  // The plain function writes it to a global.
    return static_cast<T>(::lgamma_r(x, &sign));
  }
};

template <class F, class T, int arity = 1>
ElementLoop best_loop() {
  if constexpr (has_vector_math) {
    return vector_loop<F, T, arity>;
  } else {
    return scalar_loop<F, T, arity>;
  }
}

template <class T>
ElementLoop typed_loop(ScalarOp op) {
  if (op == ScalarOp::Hypot) return best_loop<QuickHypot<Hypot>, T, 2>();
  switch (op) {
    case ScalarOp::Ceil: return best_loop<Ceil, T>();
    case ScalarOp::Floor: return best_loop<Floor, T>();
    case ScalarOp::Round: return best_loop<Round, T>();
    case ScalarOp::Trunc: return best_loop<Trunc, T>();
    case ScalarOp::Sqrt: return best_loop<Sqrt, T>();
    case ScalarOp::Fmod: return best_loop<Fmod, T, 2>();
    case ScalarOp::Lgamma: return scalar_loop<Lgamma, T, 1>;
#define STRIDA_CASE(Name, name, arity, ...) \
  case ScalarOp::Name: return best_loop<Name, T, arity>();
      STRIDA_SLEEF_FUNCTIONS(STRIDA_CASE)
    default: internal_error("the CPU has no loop for an op");
  }
}

}  // namespace

ElementLoop math_loop(ScalarOp op, DType dtype) {
  if (dtype == DType::Float64) return typed_loop<double>(op);
  if (op == ScalarOp::Exp) return vector_loop<FastExp, float, 1>;
  if (op == ScalarOp::Tanh) return vector_loop<FastTanh, float, 1>;
  if (op == ScalarOp::Erf) return vector_loop<FastErf, float, 1>;
  if (op == ScalarOp::NormalRadius) return best_loop<NormalRadius, float>();
  return typed_loop<float>(op);
}

}  // namespace strida::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::detail::cpu {

HWY_EXPORT(math_loop);

ElementLoop find_math_loop(ScalarOp op, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(math_loop)(op, dtype);
}

}  // namespace strida::detail::cpu
#endif
