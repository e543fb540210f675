// The loop that runs a chain.
#include <algorithm>
#include <cstring>

#include "backends/cpu/schedule/chain.hpp"
#include "backends/cpu/simd/loops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/chain_loops.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "backends/cpu/simd/fast_math.hpp"

#pragma GCC diagnostic ignored "-Wpedantic"  // For the addresses of labels.

HWY_BEFORE_NAMESPACE();
namespace strida::detail::cpu::HWY_NAMESPACE {
namespace {

/// Half of AVX2's registers, which leaves room for the constants of `exp`.
constexpr int strip_vectors = 8;

template <class T>
constexpr bool has(Action action) {
  switch (action) {
    case Action::Load:
    case Action::Store:
    case Action::Prefetch:
    case Action::Add:
    case Action::Subtract:
    case Action::SubtractFrom: return true;
    case Action::AddProduct:
    case Action::Multiply:
    case Action::Square: return hwy::IsFloat<T>() || sizeof(T) == 2 || sizeof(T) == 4;
    case Action::Minimum:
    case Action::MinimumSwapped: return hwy::IsFloat<T>() || sizeof(T) == 1;  // For bools.
    case Action::And:
    case Action::Or: return true;
    case Action::Xor: return !hwy::IsFloat<T>();
    case Action::LoadFloat16:
    case Action::LoadBFloat16:
    case Action::StoreFloat16:
    case Action::StoreBFloat16: return std::is_same_v<T, float> && STRIDA_HAS_FLOAT16;
    case Action::LoadUInt8:
    case Action::LoadInt8:
    case Action::Exp:
    case Action::Tanh: return std::is_same_v<T, float>;
    default: return hwy::IsFloat<T>();
  }
}

#if HWY_TARGET != HWY_SCALAR && !HWY_HAVE_SCALABLE

template <Action action, class V>
HWY_INLINE V combine(V x, V other) {
  [[maybe_unused]] const hn::DFromV<V> d;
  const auto extreme = [](auto a, auto b, auto a_wins) {
    return hn::IfThenElse(hn::Or(a_wins, hn::IsNaN(a)), a, b);
  };
  // clang-format off
  if constexpr (action == Action::Load) return other;
  else if constexpr (action == Action::Add) return hn::Add(x, other);
  else if constexpr (action == Action::Subtract) return hn::Sub(x, other);
  else if constexpr (action == Action::SubtractFrom) return hn::Sub(other, x);
  else if constexpr (action == Action::Multiply) return hn::Mul(x, other);
  else if constexpr (action == Action::Divide) return hn::Div(x, other);
  else if constexpr (action == Action::DivideInto) return hn::Div(other, x);
  else if constexpr (action == Action::Maximum) return extreme(x, other, hn::Gt(x, other));
  else if constexpr (action == Action::MaximumSwapped) return extreme(other, x, hn::Gt(other, x));
  else if constexpr (sizeof(hn::TFromV<V>) == 1 && (action == Action::Minimum || action == Action::MinimumSwapped)) return hn::Min(x, other);
  else if constexpr (action == Action::Minimum) return extreme(x, other, hn::Lt(x, other));
  else if constexpr (action == Action::MinimumSwapped) return extreme(other, x, hn::Lt(other, x));
  else if constexpr (action == Action::And) return hn::And(x, other);
  else if constexpr (action == Action::Or) return hn::Or(x, other);
  else if constexpr (action == Action::Xor) return hn::Xor(x, other);
  else if constexpr (action == Action::Less) return hn::VecFromMask(d, hn::Lt(x, other));
  else if constexpr (action == Action::Greater) return hn::VecFromMask(d, hn::Lt(other, x));
  else if constexpr (action == Action::LessEqual) return hn::VecFromMask(d, hn::Le(x, other));
  else if constexpr (action == Action::GreaterEqual) return hn::VecFromMask(d, hn::Le(other, x));
  else if constexpr (action == Action::Equal) return hn::VecFromMask(d, hn::Eq(x, other));
  else if constexpr (action == Action::NotEqual) return hn::VecFromMask(d, hn::Not(hn::Eq(x, other)));
  else if constexpr (action == Action::Square) return hn::Mul(x, x);
  else if constexpr (action == Action::Negative) return hn::Neg(x);
  else if constexpr (action == Action::Abs) return hn::Abs(x);
  else return hn::Sqrt(x);
  // clang-format on
}

template <Action action, class D>
HWY_INLINE hn::Vec<D> widen(D d, const std::byte* start, size_t first) {
  if constexpr (action == Action::LoadUInt8 || action == Action::LoadInt8) {
    using Byte = std::conditional_t<action == Action::LoadInt8, std::int8_t, std::uint8_t>;
    const auto bytes =
        hn::LoadU(hn::Rebind<Byte, D>(), reinterpret_cast<const Byte*>(start) + first);
    return hn::ConvertTo(d, hn::PromoteTo(hn::RebindToSigned<D>(), bytes));
  } else if constexpr (action == Action::LoadFloat16) {
    return hn::PromoteTo(d, hn::LoadU(hn::Rebind<hwy::float16_t, D>(),
                                      reinterpret_cast<const hwy::float16_t*>(start) + first));
  } else {
    const auto bits =
        hn::PromoteTo(hn::RebindToUnsigned<D>(),
                      hn::LoadU(hn::Rebind<std::uint16_t, D>(),
                                reinterpret_cast<const std::uint16_t*>(start) + first));
    return hn::BitCast(d, hn::ShiftLeft<16>(bits));
  }
}

/// What a store writes.
template <Action action, class V>
HWY_INLINE auto narrow(V x) {
  using D = hn::DFromV<V>;
  if constexpr (action == Action::Store) {
    return x;
  } else if constexpr (action == Action::StoreFloat16) {
    return hn::BitCast(hn::Rebind<std::uint16_t, D>(),
                       hn::DemoteTo(hn::Rebind<hwy::float16_t, D>(), x));
  } else {  // As `Brain16::encode`.
    const hn::RebindToUnsigned<D> du;
    const auto bits = hn::BitCast(du, x);
    const auto bias =
        hn::Add(hn::Set(du, 0x7fff), hn::And(hn::ShiftRight<16>(bits), hn::Set(du, 1)));
    const auto rounded = hn::IfThenElse(hn::RebindMask(du, hn::IsNaN(x)),
                                        hn::Or(bits, hn::Set(du, 0x400000)), hn::Add(bits, bias));
    return hn::DemoteTo(hn::Rebind<std::uint16_t, D>(),
                        hn::BitCast(hn::RebindToSigned<D>(), hn::ShiftRight<16>(rounded)));
  }
}

/// One link, on `count` vectors.
template <Action action, bool is_uniform, class D, int count>
HWY_INLINE void act(D d, hn::Vec<D> (&running)[count], const Link& link, std::byte* operand,
                    int64_t first) {
  using T = hn::TFromD<D>;
  // Kept as one register: Intel's cores split an instruction whose address has two.
  if constexpr (action < Action::Square) asm("" : "+r"(operand));
  constexpr size_t lanes = hn::MaxLanes(D());
  if constexpr (!has<T>(action) || (is_uniform && !takes_uniform(action))) {
    __builtin_trap();
  } else if constexpr (action == Action::Prefetch) {
    for (size_t i = 0; count > 1 && i < count * lanes * link.pace; i += line_bytes)
      __builtin_prefetch(operand + i, 0, 2);
  } else if constexpr (action == Action::Sum) {
    // Partial sums, in lanes that depend on the position alone.
    auto* sums = reinterpret_cast<T*>(operand);
    if constexpr (count > 1) {
      STRIDA_EACH(count / 2) {
        const auto pair = hn::Add(running[k], running[k + count / 2]);
        hn::StoreU(hn::Add(hn::LoadU(d, sums + k * lanes), pair), d, sums + k * lanes);
      }
    } else {
      hn::StoreU(hn::Add(hn::LoadU(d, sums), running[0]), d, sums);
    }
  } else if constexpr (action == Action::AddProduct) {
    const auto factor = hn::Set(d, *reinterpret_cast<const T*>((&link + 1)->address));
    STRIDA_EACH(count)
    running[k] = hn::Add(
        running[k], hn::Mul(hn::LoadU(d, reinterpret_cast<const T*>(operand) + k * lanes), factor));
  } else if constexpr (action == Action::Select) {
    const Link& other = (&link)[1];
    const auto* yes = reinterpret_cast<const T*>(operand);
    const auto* no = reinterpret_cast<const T*>(other.address + first * other.pace);
    hn::Vec<D> chosen[count];
    STRIDA_EACH(count) chosen[k] = is_uniform ? hn::Set(d, *yes) : hn::LoadU(d, yes + k * lanes);
    if (other.is_uniform()) {
      const auto only = hn::Set(d, *no);
      STRIDA_EACH(count) running[k] = hn::IfVecThenElse(running[k], chosen[k], only);
    } else {
      STRIDA_EACH(count)
      running[k] = hn::IfVecThenElse(running[k], chosen[k], hn::LoadU(d, no + k * lanes));
    }
  } else if constexpr (is_store(action)) {
    const hn::DFromV<decltype(narrow<action>(running[0]))> stored;
    auto* to = reinterpret_cast<hn::TFromD<decltype(stored)>*>(operand);
    if constexpr (count > 1) {
      if (link.streams && reinterpret_cast<std::uintptr_t>(to) % line_bytes == 0) {
        STRIDA_EACH(count) hn::Stream(narrow<action>(running[k]), stored, to + k * lanes);
        return;
      }
    }
    STRIDA_EACH(count) hn::StoreU(narrow<action>(running[k]), stored, to + k * lanes);
  } else if constexpr (widens(action)) {
    STRIDA_EACH(count)
    running[k] = widen<action>(d, operand, k * lanes);
  } else if constexpr (action == Action::Exp || action == Action::Tanh) {
    constexpr int group = std::min(count, 4);
    STRIDA_EACH(count / group) {
      action == Action::Exp ? fast_exp<group>(running + k * group)
                            : fast_tanh<group>(running + k * group);
    }
  } else if constexpr (action >= Action::Square) {
    STRIDA_EACH(count) running[k] = combine<action>(running[k], running[k]);
  } else if constexpr (is_uniform) {
    const auto only = hn::Set(d, *reinterpret_cast<const T*>(operand));
    STRIDA_EACH(count) running[k] = combine<action>(running[k], only);
  } else {
    STRIDA_EACH(count)
    running[k] =
        combine<action>(running[k], hn::LoadU(d, reinterpret_cast<const T*>(operand) + k * lanes));
  }
}

/// One link, and for the terms of a long sum those like it that follow. Each then has loads of its
/// own, whose strides the core can learn, and needs no jump. Gives the next link.
template <Action action, bool is_uniform, class D, int count>
HWY_INLINE const Link* act_from(D d, hn::Vec<D> (&running)[count], const Link* link,
                                int64_t first) {
  constexpr bool repeats = (action == Action::Add || action == Action::AddProduct) && !is_uniform &&
                           count > 1 && hwy::IsFloat<hn::TFromD<D>>();
  constexpr int most = repeats ? 8 : 1;
  const int64_t offset = is_uniform ? 0 : first * link->pace;
  const int followers = link->followers;
  STRIDA_EACH(most) {
    act<action, is_uniform>(d, running, *link, link->address + offset, first);
    link += takes_two_links(action) ? 2 : 1;
    if (k == followers) break;
  }
  return link;
}

/// Runs whole strips of `count` vectors from element `i` on, and gives where they end. If it
/// `overlaps`, one more covers what is left, and ends at `end`.
template <int count, class D>
HWY_NOINLINE int64_t run_strips(D d, const Link* first, const Link* last, int64_t i, int64_t end,
                                bool overlaps = false) {
  constexpr int64_t length = count * hn::MaxLanes(D());
  static_assert(length * sizeof(hn::TFromD<D>) <= strip_bytes);
  hn::Vec<D> running[count];
  STRIDA_EACH(count) running[k] = hn::Zero(d);
  // Each action jumps straight to the next. A loop around a switch takes three jumps for a link,
  // which cost as much as the arithmetic.
#define STRIDA_ADDRESSES(name) &&each_##name, &&uniform_##name,
  static const void* const actions[] = {STRIDA_CHAIN_ACTIONS(STRIDA_ADDRESSES)};
  const Link* link = first;
#define STRIDA_GO goto* actions[link->code]
#define STRIDA_LABEL(label, name, uniform)                                              \
  label:                                                                                \
  if ((link = act_from<Action::name, uniform>(d, running, link, i)) != last) STRIDA_GO; \
  goto next_strip;
#define STRIDA_LABELS(name) \
  STRIDA_LABEL(each_##name, name, false) STRIDA_LABEL(uniform_##name, name, true)
  i -= length;
next_strip:
  if ((i += length) + length > end) {
    if (!overlaps || i == end) return i;
    i = end - length;
  }
  link = first;
  STRIDA_GO;
  STRIDA_CHAIN_ACTIONS(STRIDA_LABELS)
}

/// The strips of a chain that sums `unary(binary(a, b))`, as `run_strips` would. `Load` stands for
/// no op. It has no jumps, and keeps its sums in registers.
template <Action binary, bool is_uniform, Action unary, class D>
HWY_NOINLINE int64_t sum_strips(D d, const Link* first, const Link* last, int64_t end) {
  using T = hn::TFromD<D>;
  constexpr int64_t lanes = hn::MaxLanes(D());
  constexpr int half = strip_vectors / 2;
  const auto* a = reinterpret_cast<const T*>(first[0].address);
  const auto* b = reinterpret_cast<const T*>(first[1].address);
  auto* saved = reinterpret_cast<T*>(last[-1].address);
  const auto term = [&](int64_t at) HWY_ATTR {
    auto x = hn::LoadU(d, a + at);
    if constexpr (binary != Action::Load)
      x = combine<binary>(x, is_uniform ? hn::Set(d, *b) : hn::LoadU(d, b + at));
    return combine<unary>(x, x);
  };
  hn::Vec<D> sums[half];
  STRIDA_EACH(half) sums[k] = hn::LoadU(d, saved + k * lanes);
  int64_t i = 0;
  for (; i + strip_vectors * lanes <= end; i += strip_vectors * lanes) {
    STRIDA_EACH(half)
    sums[k] = hn::Add(sums[k], hn::Add(term(i + k * lanes), term(i + (k + half) * lanes)));
  }
  STRIDA_EACH(half) hn::StoreU(sums[k], d, saved + k * lanes);
  return i;
}

/// For the chain's links from `next` on.
template <Action binary, bool is_uniform, class D>
HWY_INLINE int64_t sum_after(D d, const Link* first, const Link* next, const Link* last,
                             int64_t end) {
  if (last - next == 1) return sum_strips<binary, is_uniform, Action::Load>(d, first, last, end);
  if (last - next == 2 && next->action() == Action::Square)
    return sum_strips<binary, is_uniform, Action::Square>(d, first, last, end);
  if (last - next == 2 && next->action() == Action::Abs)
    return sum_strips<binary, is_uniform, Action::Abs>(d, first, last, end);
  return 0;
}

/// Dot products, norms and distances have those loops. Gives where their strips end, and 0 for any
/// other chain.
template <class D>
HWY_INLINE int64_t run_short_sum(D d, const Link* first, const Link* last, int64_t end) {
  if (last[-1].action() != Action::Sum || first->action() != Action::Load || first->is_uniform())
    return 0;
  const Link& second = first[1];
  if (second.action() == Action::Multiply && !second.is_uniform())
    return sum_after<Action::Multiply, false>(d, first, first + 2, last, end);
  if (second.action() != Action::Subtract)
    return sum_after<Action::Load, false>(d, first, first + 1, last, end);
  return second.is_uniform() ? sum_after<Action::Subtract, true>(d, first, first + 2, last, end)
                             : sum_after<Action::Subtract, false>(d, first, first + 2, last, end);
}

/// What is too short for a strip, in ever narrower vectors.
template <class T>
HWY_INLINE void run_rest(const Link* first, const Link* last, int64_t i, int64_t end) {
  const hn::ScalableTag<T> whole;
  const hn::CappedTag<T, std::max<size_t>(hn::MaxLanes(whole) / 4, 1)> quarter;
  if (end - i >= int64_t{hn::MaxLanes(whole)}) i = run_strips<1>(whole, first, last, i, end);
  if (end - i >= int64_t{hn::MaxLanes(quarter)}) i = run_strips<1>(quarter, first, last, i, end);
  if (i < end) run_strips<1>(hn::CappedTag<T, 1>(), first, last, i, end);
}

/// How many elements of a store lie before its first multiple of so many bytes.
HWY_INLINE int64_t head_of(const Link& store, size_t bytes) {
  return static_cast<int64_t>(-reinterpret_cast<std::uintptr_t>(store.address) % bytes) /
         store.pace;
}

/// A row of at least one vector, in whole vectors that overlap at its ends. Its strips start where
/// the last store is aligned, as are most of a stencil's loads then.
template <class T>
HWY_INLINE void run_overlapping(const Link* first, const Link* last, int64_t count) {
  const hn::ScalableTag<T> d;
  constexpr int64_t lanes = hn::MaxLanes(d);
  constexpr int64_t strip = strip_vectors * lanes;
  const int64_t head = count < 2 * strip ? 0 : head_of(last[-1], lanes * last[-1].pace);
  if (head > 0) run_strips<1>(d, first, last, 0, lanes);
  int64_t i = 0;
  if (count >= strip)
    i = run_strips<strip_vectors>(d, first, last, head, count, (count - head) % strip > 2 * lanes);
  if (i < count) run_strips<1>(d, first, last, i, count, true);
}

template <class T>
void chain_loop(const Link* first, const Link* last, int64_t count) {
  const hn::ScalableTag<T> d;
  if (last[-1].may_repeat && count >= int64_t{hn::MaxLanes(d)})
    return run_overlapping<T>(first, last, count);
  int64_t i = 0;
  if (count >= int64_t{strip_vectors * hn::MaxLanes(d)}) {
    if (last[-1].streams) {  // Strips start where its lines do.
      i = head_of(last[-1], line_bytes);
      run_rest<T>(first, last, 0, i);
    }
    if constexpr (hwy::IsFloat<T>()) i = std::max(i, run_short_sum(d, first, last, count));
    i = run_strips<strip_vectors>(d, first, last, i, count);
  }
  run_rest<T>(first, last, i, count);
}

#else

template <class T>
constexpr ChainLoop chain_loop = nullptr;

#endif

template <class T>
ChainLoop loop_with(Action action) {
  return has<T>(action) ? chain_loop<T> : nullptr;
}

}  // namespace

ChainLoop pick_chain(DType dtype, Action action) {
  switch (dtype) {
    case DType::Float32: return loop_with<float>(action);
    case DType::Float64: return loop_with<double>(action);
    case DType::UInt8: return loop_with<std::uint8_t>(action);
    case DType::UInt16: return loop_with<std::uint16_t>(action);
    case DType::UInt32: return loop_with<std::uint32_t>(action);
    case DType::UInt64: return loop_with<std::uint64_t>(action);
    default: return nullptr;
  }
}

}  // namespace strida::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::detail::cpu {

HWY_EXPORT(pick_chain);

ChainLoop find_chain_loop(DType dtype) {
  return HWY_DYNAMIC_DISPATCH(pick_chain)(dtype, Action::Load);
}

bool chain_loop_has(DType dtype, Action action) {
  return HWY_DYNAMIC_DISPATCH(pick_chain)(dtype, action) != nullptr;
}

}  // namespace strida::detail::cpu
#endif
