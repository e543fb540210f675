// Two arithmetic ops in one pass, which halves the trips through the cache.
#include "backends/cpu/loops.hpp"
#include "backends/cpu/scalar_ops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/chain_loops.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace strida::detail::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// A `Link` as a template argument: two bits for the arithmetic and one for a uniform operand.
constexpr int link_count = 8;

int code_of(Link link) {
  const int arithmetic = link.op == Op::Add        ? 0
                         : link.op == Op::Multiply ? 1
                         : link.swapped            ? 2
                                                   : 3;
  return 2 * arithmetic + (link.uniform ? 1 : 0);
}

template <int code, class D>
HWY_INLINE hn::Vec<D> follow(D d, hn::Vec<D> value, const hn::TFromD<D>* other, hn::Vec<D> only) {
  const auto operand = code % 2 == 1 ? only : hn::LoadU(d, other);
  if constexpr (code / 2 == 0) return hn::Add(value, operand);
  if constexpr (code / 2 == 1) return hn::Mul(value, operand);
  return code / 2 == 2 ? hn::Sub(operand, value) : hn::Sub(value, operand);
}

template <int first, int second, class D, class T>
HWY_INLINE size_t run_chain(D d, T* out, const T* a, const T* b, const T* c, size_t i, size_t end) {
  const auto only_b = hn::Set(d, b[0]);
  const auto only_c = hn::Set(d, c[0]);
  for (; i + hn::Lanes(d) <= end; i += hn::Lanes(d)) {
    const auto middle = follow<first>(d, hn::LoadU(d, a + i), b + i, only_b);
    hn::StoreU(follow<second>(d, middle, c + i, only_c), d, out + i);
  }
  return i;
}

template <class T, int first, int second>
void chain_loop(void* out, const void* a, const void* b, const void* c, size_t count) {
  auto* result = static_cast<T*>(out);
  const auto* x = static_cast<const T*>(a);
  const auto* y = static_cast<const T*>(b);
  const auto* z = static_cast<const T*>(c);
  const size_t done = run_chain<first, second>(hn::ScalableTag<T>(), result, x, y, z, 0, count);
  run_chain<first, second>(hn::CappedTag<T, 1>(), result, x, y, z, done, count);
}

template <class T, int... codes>
ElementLoop pick(int code, std::integer_sequence<int, codes...> /*all*/) {
  static constexpr ElementLoop loops[] = {chain_loop<T, codes / link_count, codes % link_count>...};
  return loops[code];
}

}  // namespace

ElementLoop pick_chain(DType dtype, Link first, Link second) {
  const int code = code_of(first) * link_count + code_of(second);
  constexpr auto all = std::make_integer_sequence<int, link_count * link_count>();
  return dtype == DType::Float32 ? pick<float>(code, all) : pick<double>(code, all);
}

}  // namespace strida::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::detail::cpu {

HWY_EXPORT(pick_chain);

ElementLoop find_chain_loop(DType dtype, Link first, Link second) {
  return HWY_DYNAMIC_DISPATCH(pick_chain)(dtype, first, second);
}

}  // namespace strida::detail::cpu
#endif
