// Arithmetic, comparisons, bit operations and selection.
#include <algorithm>

#include "backends/cpu/simd/loops.hpp"
#include "backends/cpu/simd/scalar_ops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/exact_loops.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace strida::detail::cpu::HWY_NAMESPACE {
namespace {

template <ScalarOp op, class T, bool uniform>
void binary_loop(void* out, const void* a, const void* b, const void* /*c*/, size_t count) {
  auto* result = static_cast<ResultOf<op, T>*>(out);
  const auto* x = static_cast<const T*>(a);
  const auto* y = static_cast<const T*>(b);
  const T only = y[0];
  STRIDA_INDEPENDENT
  for (size_t i = 0; i < count; ++i) result[i] = compute<op>(x[i], uniform ? only : y[i]);
}

template <ScalarOp op, class T>
void unary_loop(void* out, const void* a, const void* /*b*/, const void* c, size_t count) {
  binary_loop<op, T, true>(out, a, a, c, count);
}

/// No x86 vector shifts bytes, and the compiler would widen them to 32 bits. Words are shifted
/// instead, and what has come from a neighbour is masked off.
void shift_bytes_right(void* out, const void* a, const void* b, const void* c, size_t count) {
  const std::uint8_t by = *static_cast<const std::uint8_t*>(b);
  const std::uint32_t mask = 0x01010101U * shift<ScalarOp::ShiftRight, std::uint8_t>(255, by);
  auto* to = static_cast<std::uint8_t*>(out);
  const auto* from = static_cast<const std::uint8_t*>(a);
  const size_t whole = count / 4 * 4;
  STRIDA_INDEPENDENT
  for (size_t i = 0; i < whole; i += 4) {
    std::uint32_t word = 0;
    std::memcpy(&word, from + i, 4);
    word = word >> by % 8 & mask;
    std::memcpy(to + i, &word, 4);
  }
  binary_loop<ScalarOp::ShiftRight, std::uint8_t, true>(to + whole, from + whole, b, c,
                                                        count - whole);
}

template <class T>
void where_loop(void* out, const void* a, const void* b, const void* c, size_t count) {
  auto* result = static_cast<T*>(out);
  const auto* condition = static_cast<const std::uint8_t*>(a);
  STRIDA_INDEPENDENT
  for (size_t i = 0; i < count; ++i) {
    const T yes = static_cast<const T*>(b)[i];
    const T no = static_cast<const T*>(c)[i];
    result[i] = condition[i] != 0 ? yes : no;
  }
}

/// The compiler's own vectors would fuse the products with their sums, whatever the flags say.
template <class T>
void multiply_complex(void* out, const void* a, const void* b, const void* /*c*/, size_t count) {
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::ScalableTag<T> d;
  const auto multiply = [&](T* product, const T* x, const T* y) HWY_ATTR {
    hn::Vec<decltype(d)> x_re, x_im, y_re, y_im;
    hn::LoadInterleaved2(d, x, x_re, x_im);
    hn::LoadInterleaved2(d, y, y_re, y_im);
    hn::StoreInterleaved2(hn::Sub(hn::Mul(x_re, y_re), hn::Mul(x_im, y_im)),
                          hn::Add(hn::Mul(x_re, y_im), hn::Mul(x_im, y_re)), d, product);
  };
  auto* result = static_cast<T*>(out);
  const auto* x = static_cast<const T*>(a);
  const auto* y = static_cast<const T*>(b);
  const size_t parts = 2 * count;
  size_t i = 0;
  for (; i + 2 * hn::Lanes(d) <= parts; i += 2 * hn::Lanes(d)) multiply(result + i, x + i, y + i);
  if (i == parts) return;
  // The tail is padded, since g++ 12 for Arm never finishes compiling vectors of one lane here.
  T tail[2][2 * hn::MaxLanes(d)] = {};
  std::copy(x + i, x + parts, tail[0]);
  std::copy(y + i, y + parts, tail[1]);
  multiply(tail[0], tail[0], tail[1]);
  std::copy_n(tail[0], parts - i, result + i);
}

template <ScalarOp op, class T>
ElementLoop binary(bool uniform) {
  return uniform ? binary_loop<op, T, true> : binary_loop<op, T, false>;
}

/// Ops that do the same to the bits whatever the sign, so only unsigned types need code.
template <class T>
ElementLoop signless_loop(ScalarOp op, bool uniform) {
  switch (op) {
    case ScalarOp::Add: return binary<ScalarOp::Add, T>(uniform);
    case ScalarOp::Subtract: return binary<ScalarOp::Subtract, T>(uniform);
    case ScalarOp::Multiply: return binary<ScalarOp::Multiply, T>(uniform);
    case ScalarOp::Equal: return binary<ScalarOp::Equal, T>(uniform);
    case ScalarOp::NotEqual: return binary<ScalarOp::NotEqual, T>(uniform);
    case ScalarOp::Negative: return unary_loop<ScalarOp::Negative, T>;
    default: break;
  }
  if constexpr (std::is_integral_v<T>) {
    switch (op) {
      case ScalarOp::And: return binary<ScalarOp::And, T>(uniform);
      case ScalarOp::Or: return binary<ScalarOp::Or, T>(uniform);
      case ScalarOp::Xor: return binary<ScalarOp::Xor, T>(uniform);
      case ScalarOp::ShiftLeft: return binary<ScalarOp::ShiftLeft, T>(uniform);
      case ScalarOp::Invert: return unary_loop<ScalarOp::Invert, T>;
      default: break;
    }
  }
  return nullptr;
}

template <class T>
ElementLoop real_loop(ScalarOp op, bool uniform) {
  switch (op) {
    case ScalarOp::Maximum: return binary<ScalarOp::Maximum, T>(uniform);
    case ScalarOp::Minimum: return binary<ScalarOp::Minimum, T>(uniform);
    case ScalarOp::Less: return binary<ScalarOp::Less, T>(uniform);
    case ScalarOp::LessEqual: return binary<ScalarOp::LessEqual, T>(uniform);
    case ScalarOp::Abs: return unary_loop<ScalarOp::Abs, T>;
    default: break;
  }
  if constexpr (std::is_integral_v<T>) {
    switch (op) {
      case ScalarOp::FloorDivide: return binary<ScalarOp::FloorDivide, T>(uniform);
      case ScalarOp::Remainder: return binary<ScalarOp::Remainder, T>(uniform);
      case ScalarOp::ShiftRight:
        if (std::is_same_v<T, std::uint8_t> && uniform) return shift_bytes_right;
        return binary<ScalarOp::ShiftRight, T>(uniform);
      case ScalarOp::Pow: return binary<ScalarOp::Pow, T>(uniform);
      default: return signless_loop<std::make_unsigned_t<T>>(op, uniform);
    }
  } else {
    if (op == ScalarOp::Divide) return binary<ScalarOp::Divide, T>(uniform);
    if (op == ScalarOp::Copysign) return binary<ScalarOp::Copysign, T>(uniform);
    return signless_loop<T>(op, uniform);
  }
}

}  // namespace

ElementLoop exact_loop(ScalarOp op, DType dtype, bool uniform) {
  if (op == ScalarOp::Where) {
    return visit_size(size_of(dtype), []<class T>(T) -> ElementLoop { return where_loop<T>; });
  }
  if (is_complex(dtype)) {
    if (op != ScalarOp::Multiply) return nullptr;
    if (uniform) return nullptr;
    return dtype == DType::Complex64 ? multiply_complex<float> : multiply_complex<double>;
  }
  return visit_real(dtype, [&]<class T>(T) { return real_loop<T>(op, uniform); });
}

}  // namespace strida::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::detail::cpu {

HWY_EXPORT(exact_loop);

ElementLoop find_loop(ScalarOp op, DType from, DType to) {
  if (const ElementLoop loop = HWY_DYNAMIC_DISPATCH(exact_loop)(op, from, false)) return loop;
  if (const ElementLoop loop = find_cast_loop(op, from, to)) return loop;
  return find_math_loop(op, from);
}

ElementLoop find_uniform_loop(ScalarOp op, DType dtype) {
  if (op == ScalarOp::Philox) return find_philox_loop();
  return HWY_DYNAMIC_DISPATCH(exact_loop)(op, dtype, true);
}

}  // namespace strida::detail::cpu
#endif
