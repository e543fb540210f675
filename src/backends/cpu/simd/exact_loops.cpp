// Arithmetic, comparisons, bit operations and selection.
#include "backends/cpu/simd/loops.hpp"
#include "backends/cpu/simd/scalar_ops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/exact_loops.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace strida::detail::cpu::HWY_NAMESPACE {
namespace {

template <Op op, class T, bool uniform>
void binary_loop(void* out, const void* a, const void* b, const void* /*c*/, size_t count) {
  auto* result = static_cast<ResultOf<op, T>*>(out);
  const auto* x = static_cast<const T*>(a);
  const auto* y = static_cast<const T*>(b);
  const T only = y[0];
  STRIDA_INDEPENDENT
  for (size_t i = 0; i < count; ++i) result[i] = compute<op>(x[i], uniform ? only : y[i]);
}

template <Op op, class T>
void unary_loop(void* out, const void* a, const void* /*b*/, const void* c, size_t count) {
  binary_loop<op, T, true>(out, a, a, c, count);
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

template <Op op, class T>
ElementLoop binary(bool uniform) {
  return uniform ? binary_loop<op, T, true> : binary_loop<op, T, false>;
}

/// Ops that do the same to the bits whatever the sign, so only unsigned types need code.
template <class T>
ElementLoop signless_loop(Op op, bool uniform) {
  switch (op) {
    case Op::Add: return binary<Op::Add, T>(uniform);
    case Op::Subtract: return binary<Op::Subtract, T>(uniform);
    case Op::Multiply: return binary<Op::Multiply, T>(uniform);
    case Op::Equal: return binary<Op::Equal, T>(uniform);
    case Op::NotEqual: return binary<Op::NotEqual, T>(uniform);
    case Op::Negative: return unary_loop<Op::Negative, T>;
    default: break;
  }
  if constexpr (std::is_integral_v<T>) {
    switch (op) {
      case Op::And: return binary<Op::And, T>(uniform);
      case Op::Or: return binary<Op::Or, T>(uniform);
      case Op::Xor: return binary<Op::Xor, T>(uniform);
      case Op::ShiftLeft: return binary<Op::ShiftLeft, T>(uniform);
      case Op::Invert: return unary_loop<Op::Invert, T>;
      default: break;
    }
  }
  return nullptr;
}

template <class T>
ElementLoop real_loop(Op op, bool uniform) {
  switch (op) {
    case Op::Maximum: return binary<Op::Maximum, T>(uniform);
    case Op::Minimum: return binary<Op::Minimum, T>(uniform);
    case Op::Less: return binary<Op::Less, T>(uniform);
    case Op::LessEqual: return binary<Op::LessEqual, T>(uniform);
    case Op::Abs: return unary_loop<Op::Abs, T>;
    default: break;
  }
  if constexpr (std::is_integral_v<T>) {
    switch (op) {
      case Op::FloorDivide: return binary<Op::FloorDivide, T>(uniform);
      case Op::Remainder: return binary<Op::Remainder, T>(uniform);
      case Op::ShiftRight: return binary<Op::ShiftRight, T>(uniform);
      case Op::Pow: return binary<Op::Pow, T>(uniform);
      default: return signless_loop<std::make_unsigned_t<T>>(op, uniform);
    }
  } else {
    if (op == Op::Divide) return binary<Op::Divide, T>(uniform);
    if (op == Op::Copysign) return binary<Op::Copysign, T>(uniform);
    return signless_loop<T>(op, uniform);
  }
}

}  // namespace

ElementLoop exact_loop(Op op, DType dtype, bool uniform) {
  if (op == Op::Where) {
    return visit_size(size_of(dtype), []<class T>(T) -> ElementLoop { return where_loop<T>; });
  }
  if (is_complex(dtype)) {  // Only to join partial products.
    if (op != Op::Multiply) return nullptr;
    return dtype == DType::Complex64 ? binary_loop<Op::Multiply, ComplexOf<float>, false>
                                     : binary_loop<Op::Multiply, ComplexOf<double>, false>;
  }
  return visit_real(dtype, [&]<class T>(T) { return real_loop<T>(op, uniform); });
}

}  // namespace strida::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::detail::cpu {

HWY_EXPORT(exact_loop);

ElementLoop find_loop(Op op, DType from, DType to) {
  if (const ElementLoop loop = HWY_DYNAMIC_DISPATCH(exact_loop)(op, from, false)) return loop;
  if (const ElementLoop loop = find_cast_loop(op, from, to)) return loop;
  return find_math_loop(op, from);
}

ElementLoop find_uniform_loop(Op op, DType dtype) {
  if (op == Op::Philox) return find_philox_loop();
  return HWY_DYNAMIC_DISPATCH(exact_loop)(op, dtype, true);
}

}  // namespace strida::detail::cpu
#endif
