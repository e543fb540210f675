// Conversions between dtypes, and between complex values and their parts.
#include <cstring>

#include <strida/half.hpp>

#include "backends/cpu/simd/loops.hpp"
#include "backends/cpu/simd/scalar_ops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/cast_loops.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace strida::detail::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using std::uint16_t;

template <class To, class From, To (*function)(From)>
void map_loop(void* out, const void* a, const void* /*b*/, const void* /*c*/, size_t count) {
  STRIDA_INDEPENDENT
  for (size_t i = 0; i < count; ++i) {
    static_cast<To*>(out)[i] = function(static_cast<const From*>(a)[i]);
  }
}

void widen_float16(void* out, const void* a, const void* b, const void* c, size_t count) {
  auto* to = static_cast<float*>(out);
  const auto* from = static_cast<const hwy::float16_t*>(a);
  const hn::ScalableTag<float> d;
  const hn::Rebind<hwy::float16_t, decltype(d)> narrow;
  size_t i = 0;
  for (; STRIDA_HAS_FLOAT16 && i + hn::Lanes(d) <= count; i += hn::Lanes(d)) {
    hn::StoreU(hn::PromoteTo(d, hn::LoadU(narrow, from + i)), d, to + i);
  }
  map_loop<float, uint16_t, Binary16::decode>(to + i, from + i, b, c, count - i);
}

void narrow_float16(void* out, const void* a, const void* b, const void* c, size_t count) {
  auto* to = static_cast<hwy::float16_t*>(out);
  const auto* from = static_cast<const float*>(a);
  const hn::ScalableTag<float> d;
  const hn::Rebind<hwy::float16_t, decltype(d)> narrow;
  size_t i = 0;
  for (; STRIDA_HAS_FLOAT16 && i + hn::Lanes(d) <= count; i += hn::Lanes(d)) {
    hn::StoreU(hn::DemoteTo(narrow, hn::LoadU(d, from + i)), narrow, to + i);
  }
  map_loop<uint16_t, float, Binary16::encode>(to + i, from + i, b, c, count - i);
}

template <class T>
void same_bits(void* out, const void* a, const void* /*b*/, const void* /*c*/, size_t count) {
  std::memmove(out, a, count * sizeof(T));
}

template <class T, int part>
void split_loop(void* out, const void* a, const void* /*b*/, const void* /*c*/, size_t count) {
  STRIDA_INDEPENDENT
  for (size_t i = 0; i < count; ++i) {
    static_cast<T*>(out)[i] = static_cast<const T*>(a)[2 * i + part];
  }
}

template <class T>
void join_loop(void* out, const void* a, const void* b, const void* /*c*/, size_t count) {
  STRIDA_INDEPENDENT
  for (size_t i = 0; i < count; ++i) {
    static_cast<T*>(out)[2 * i] = static_cast<const T*>(a)[i];
    static_cast<T*>(out)[2 * i + 1] = static_cast<const T*>(b)[i];
  }
}

template <class T>
ElementLoop complex_loop(ScalarOp op) {
  if (op == ScalarOp::Complex) return join_loop<T>;
  return op == ScalarOp::Real ? split_loop<T, 0> : split_loop<T, 1>;
}

template <class To, class From>
ElementLoop conversion() {
  if constexpr (std::is_integral_v<From> && std::is_integral_v<To>) {
    using Bits = std::make_unsigned_t<To>;  // The result's sign makes no difference to its bits.
    return map_loop<Bits, From, convert<Bits, From>>;
  } else {
    return map_loop<To, From, convert<To, From>>;
  }
}

ElementLoop conversion(DType from, DType to) {
  if (from == DType::Float16) return widen_float16;
  if (to == DType::Float16) return narrow_float16;
  if (from == DType::BFloat16) return map_loop<float, uint16_t, Brain16::decode>;
  if (to == DType::BFloat16) return map_loop<uint16_t, float, Brain16::encode>;
  return visit_real(from, [&]<class From>(From) {
    return visit_real(to, []<class To>(To) { return conversion<To, From>(); });
  });
}

}  // namespace

ElementLoop cast_loop(ScalarOp op, DType from, DType to) {
  switch (op) {
    case ScalarOp::Cast: return conversion(from, to);
    case ScalarOp::NarrowToOdd: return map_loop<float, double, narrow_to_odd>;
    case ScalarOp::Bitcast:
      return visit_size(size_of(to), []<class T>(T) -> ElementLoop { return same_bits<T>; });
    case ScalarOp::Real:
    case ScalarOp::Imag:
    case ScalarOp::Complex:
      return real_type(from) == DType::Float32 ? complex_loop<float>(op) : complex_loop<double>(op);
    default: return nullptr;
  }
}

}  // namespace strida::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::detail::cpu {

HWY_EXPORT(cast_loop);

ElementLoop find_cast_loop(ScalarOp op, DType from, DType to) {
  return HWY_DYNAMIC_DISPATCH(cast_loop)(op, from, to);
}

}  // namespace strida::detail::cpu
#endif
