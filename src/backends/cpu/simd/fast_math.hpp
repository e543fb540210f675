// float32 exp, tanh and erf, for vectors of any width. Highway includes this once for each target.
#if defined(STRIDA_FAST_MATH) == defined(HWY_TARGET_TOGGLE)
#ifdef STRIDA_FAST_MATH
#undef STRIDA_FAST_MATH
#else
#define STRIDA_FAST_MATH
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace strida::detail::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Each step is taken for all the vectors before the next. One vector's steps wait for each other,
// and the CPU does not look far enough ahead to overlap them with the next vector's.
#undef STRIDA_EACH
#define STRIDA_EACH(count) _Pragma("GCC unroll 8") for (int k = 0; k < count; ++k)

/// With `x = n * ln 2 + r`, replaces `x` by `expm1(r)`. The low bits of `shifted` are `n`.
template <int count, class V>
HWY_INLINE void reduce(V* x, V* shifted) {
  const hn::DFromV<V> d;
  const auto shifter = hn::Set(d, 0x1.8p23F);  // Adding it rounds to an integer.
  V p[count];
  STRIDA_EACH(count) shifted[k] = hn::MulAdd(x[k], hn::Set(d, 1.44269504F), shifter);
  STRIDA_EACH(count) p[k] = hn::Sub(shifted[k], shifter);
  STRIDA_EACH(count) x[k] = hn::NegMulAdd(p[k], hn::Set(d, 0x1.62e4p-1F), x[k]);
  STRIDA_EACH(count) x[k] = hn::NegMulAdd(p[k], hn::Set(d, 0x1.7f7d1cp-20F), x[k]);
  // A minimax fit of expm1 for |r| <= ln(2) / 2, with a relative error of 1.4e-8.
  STRIDA_EACH(count)
  p[k] = hn::MulAdd(x[k], hn::Set(d, 0x1.6bebf2p-10F), hn::Set(d, 0x1.1227f6p-7F));
  STRIDA_EACH(count) p[k] = hn::MulAdd(p[k], x[k], hn::Set(d, 0x1.555674p-5F));
  STRIDA_EACH(count) p[k] = hn::MulAdd(p[k], x[k], hn::Set(d, 0x1.5554b0p-3F));
  STRIDA_EACH(count) p[k] = hn::MulAdd(p[k], x[k], hn::Set(d, 0x1.fffffep-2F));
  STRIDA_EACH(count) x[k] = hn::MulAdd(p[k], hn::Mul(x[k], x[k]), x[k]);
}

/// 2 to the power of the low bits of `n`, which is in [-126, 127].
template <class D, class Integers>
HWY_INLINE hn::Vec<D> power_of_two(D d, Integers n) {
  return hn::BitCast(d, hn::ShiftLeft<23>(hn::Add(n, hn::Set(hn::RebindToSigned<D>(), 127))));
}

/// `x` up to a limit. NaN stays NaN.
template <class V>
HWY_INLINE V at_most(V x, float limit) {
  const auto top = hn::Set(hn::DFromV<V>(), limit);
  // x86 gives the second operand where either is NaN.
  return HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 ? hn::Min(top, x)
                                                : hn::IfThenElse(hn::Gt(x, top), top, x);
}

template <int count, class V>
HWY_INLINE void fast_exp(V* x) {
  const hn::DFromV<V> d;
  // What is too small becomes -254 ln 2, and each half of that scale has the bits of 0. Working
  // out an underflow would take a slow path on some CPUs.
  V shifted[count];
  STRIDA_EACH(count)
  x[k] = hn::IfThenElse(hn::Lt(x[k], hn::Set(d, -104.0F)), hn::Set(d, -176.0F), at_most(x[k], 89));
  reduce<count>(x, shifted);
  // Scaling in two halves reaches the subnormal results, and infinity.
  STRIDA_EACH(count) {
    const auto n = hn::BitCast(hn::RebindToSigned<decltype(d)>(), shifted[k]);
    const auto half = hn::ShiftRight<1>(n);
    const auto scale = power_of_two(d, half);
    x[k] = hn::Mul(hn::MulAdd(x[k], scale, scale), power_of_two(d, hn::Sub(n, half)));
  }
}

template <int count, class V>
HWY_INLINE void fast_tanh(V* x) {
  const hn::DFromV<V> d;
  V y[count];
  V scale[count];
  STRIDA_EACH(count) y[k] = at_most(hn::Abs(hn::Add(x[k], x[k])), 20);
  reduce<count>(y, scale);
  STRIDA_EACH(count)
  scale[k] = power_of_two(d, hn::BitCast(hn::RebindToSigned<decltype(d)>(), scale[k]));
  STRIDA_EACH(count) y[k] = hn::MulAdd(y[k], scale[k], hn::Sub(scale[k], hn::Set(d, 1.0F)));
  STRIDA_EACH(count) x[k] = hn::CopySignToAbs(hn::Div(y[k], hn::Add(y[k], hn::Set(d, 2.0F))), x[k]);
}

/// As `-expm1(-x * q(x))`, where `q` is a minimax fit of `-log(erfc(x)) / x` up to 4. Its error is
/// 4e-9 of the result.
template <int count, class V>
HWY_INLINE void fast_erf(V* x) {
  constexpr float fit[] = {-0x1.ed6d66p-14F, 0x1.4bca6ap-11F, -0x1.b500cap-10F, 0x1.506402p-13F,
                           0x1.39cdc2p-6F,   -0x1.a4fa5ep-4F, -0x1.45f2fap-1F,  -0x1.06eba8p-3F};
  const hn::DFromV<V> d;
  V size[count];
  V y[count];
  V scale[count];
  STRIDA_EACH(count) size[k] = at_most(hn::Abs(x[k]), 4);
  STRIDA_EACH(count) y[k] = hn::Set(d, 0x1.36979cp-17F);
#pragma GCC unroll 8
  for (const float term : fit)
    STRIDA_EACH(count) y[k] = hn::MulAdd(y[k], size[k], hn::Set(d, term));
  STRIDA_EACH(count) y[k] = hn::MulSub(y[k], size[k], size[k]);
  reduce<count>(y, scale);
  STRIDA_EACH(count)
  scale[k] = power_of_two(d, hn::BitCast(hn::RebindToSigned<decltype(d)>(), scale[k]));
  STRIDA_EACH(count)
  x[k] = hn::CopySign(hn::MulAdd(y[k], scale[k], hn::Sub(scale[k], hn::Set(d, 1.0F))), x[k]);
}

}  // namespace strida::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
