// Reductions of one block. The order of a sum depends on the length alone, never on the address.
#include <algorithm>

#include "backends/cpu/simd/loops.hpp"
#include "backends/cpu/simd/scalar_ops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/fold_loops.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace strida::detail::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Rows up to this long are folded one element at a time.
constexpr int64_t short_row = 8;

template <ScalarOp op, class T>
HWY_INLINE T fold_serially(const T* in, int64_t length) {
  T total = in[0];
  for (int64_t i = 1; i < length; ++i) total = compute<op>(total, in[i]);
  return total;
}

template <ScalarOp op, class V>
HWY_INLINE V combine(V a, V b) {
  if constexpr (op == ScalarOp::Add) return hn::Add(a, b);
  if constexpr (op == ScalarOp::Multiply) return hn::Mul(a, b);
  return op == ScalarOp::Maximum ? hn::Max(a, b) : hn::Min(a, b);
}

/// A floating row of at least one vector, in four running vectors. Given a `twin` row of the same
/// length, which is a multiple of two vectors, it folds both.
template <ScalarOp op, class D, class T>
HWY_INLINE T fold_vectors(D d, const T* in, int64_t length, const T* twin = nullptr) {
  constexpr bool is_extreme = op == ScalarOp::Maximum || op == ScalarOp::Minimum;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const auto start = hn::Set(d, is_extreme ? in[0] : op == ScalarOp::Add ? T{-0.0} : T{1});
  hn::Vec<D> totals[4] = {start, start, start, start};
  auto unordered = hn::FirstN(d, 0);  // Max and Min may drop a NaN.
  int64_t i = 0;
  const int64_t step = twin != nullptr ? 2 * lanes : 4 * lanes;
  for (const T* second = twin != nullptr ? twin : in + 2 * lanes; i + step <= length; i += step) {
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) {
      const auto next = hn::LoadU(d, (k < 2 ? in : second) + i + k % 2 * lanes);
      totals[k] = combine<op>(totals[k], next);
      if constexpr (is_extreme) unordered = hn::Or(unordered, hn::IsNaN(next));
    }
  }
  for (; i < length; i += lanes) {  // The last vector overlaps; its lanes seen before are masked.
    const int64_t seen = std::max<int64_t>(i + lanes - length, 0);
    const auto next = hn::LoadU(d, in + i - seen);
    totals[0] = combine<op>(totals[0], hn::IfThenElse(hn::FirstN(d, seen), start, next));
    if constexpr (is_extreme) unordered = hn::Or(unordered, hn::IsNaN(next));
  }
  if (!hn::AllFalse(d, unordered)) return std::numeric_limits<T>::quiet_NaN();
  const auto all =
      combine<op>(combine<op>(totals[0], totals[1]), combine<op>(totals[2], totals[3]));
  // Emulated, that sum starts from +0, which would take the sign from a sum of -0.
  if constexpr (op == ScalarOp::Add && HWY_TARGET != HWY_EMU128)
    return hn::GetLane(hn::SumOfLanes(d, all));
  if constexpr (op == ScalarOp::Maximum) return hn::GetLane(hn::MaxOfLanes(d, all));
  if constexpr (op == ScalarOp::Minimum) return hn::GetLane(hn::MinOfLanes(d, all));
  HWY_ALIGN T each[hn::MaxLanes(d)];
  hn::Store(all, d, each);
  return fold_serially<op>(each, lanes);
}

/// A core draws a seventh more from memory in two streams than in one, once each is this long.
constexpr int64_t shortest_stream_bytes = 8 << 10;

template <ScalarOp op, class T>
T fold_twins(const T* in, const T* twin, int64_t length) {
  const hn::ScalableTag<T> d;
  const auto most = static_cast<int64_t>(64 * hn::Lanes(d));  // 32 terms in each running sum.
  if (op != ScalarOp::Add || length <= most) return fold_vectors<op>(d, in, length, twin);
  const int64_t half = round_up(length / 2, most);
  const T first = fold_twins<op>(in, twin, half);
  return first + fold_twins<op>(in + half, twin + half, length - half);
}

template <ScalarOp op, class T>
T fold_row(const T* in, int64_t length) {
  if constexpr (std::is_floating_point_v<T>) {
    const hn::ScalableTag<T> d;
    const hn::CappedTag<T, 4> narrow;
    if (const int64_t half = length / 128 * 64;
        half * int64_t{sizeof(T)} >= shortest_stream_bytes) {
      const T total = fold_twins<op>(in, in + half, half);
      return 2 * half == length
                 ? total
                 : compute<op>(total, fold_row<op>(in + 2 * half, length - 2 * half));
    }
    const auto most = static_cast<int64_t>(128 * hn::Lanes(d));  // 32 terms in each running sum.
    if (op == ScalarOp::Add && length > most) {
      const int64_t half = round_up(length / 2, most);
      const T first = fold_row<op>(in, half);  // Apart, so that memory is read in order.
      return first + fold_row<op>(in + half, length - half);
    }
    if (length >= static_cast<int64_t>(hn::Lanes(d))) return fold_vectors<op>(d, in, length);
    if (length >= 4) return fold_vectors<op>(narrow, in, length);
  }
  return fold_serially<op>(in, length);  // For integers, the compiler may reorder and vectorise.
}

#if HWY_TARGET != HWY_SCALAR

/// Sums of rows of 5 to 32 floats. Adding across a vector costs more than the rest of so short a
/// row, so four rows share the shuffles.
void sum_short_rows(float* out, const float* in, int64_t rows, int64_t length) {
  const hn::Full128<float> d;
  const int64_t whole = (length - 1) / 4 * 4;
  const auto seen = hn::FirstN(d, whole + 4 - length);  // Of the last vector, which overlaps.
  const auto lanes_of = [&](int64_t row) {
    const float* first = in + std::min(row, rows - 1) * length;
    auto sums = hn::IfThenElse(seen, hn::Set(d, -0.0F), hn::LoadU(d, first + length - 4));
    for (int64_t i = 0; i < whole; i += 4) sums = hn::Add(sums, hn::LoadU(d, first + i));
    return sums;
  };
  const auto halve = [&](auto a, auto b) {
    return hn::Add(hn::InterleaveLower(d, a, b), hn::InterleaveUpper(d, a, b));
  };
  const auto four_from = [&](int64_t row) {
    return halve(halve(lanes_of(row), lanes_of(row + 2)),
                 halve(lanes_of(row + 1), lanes_of(row + 3)));
  };
  int64_t row = 0;
  for (; row + 4 <= rows; row += 4) hn::StoreU(four_from(row), d, out + row);
  if (row == rows) return;
  float last[4];
  hn::StoreU(four_from(row), d, last);
  std::copy_n(last, rows - row, out + row);
}

#endif

template <ScalarOp op, class T, int64_t length = 2>
void fold_rows(const FoldBlock& block) {
  const auto* HWY_RESTRICT in = static_cast<const T*>(block.in);
  auto* HWY_RESTRICT out = static_cast<T*>(block.state);
  const int64_t rows = block.rows;
#if HWY_TARGET != HWY_SCALAR
  if constexpr (op == ScalarOp::Add && std::is_same_v<T, float>) {
    if (block.length > 4 && block.length <= 32) return sum_short_rows(out, in, rows, block.length);
  }
#endif
  if constexpr (length > short_row || !std::is_floating_point_v<T>) {
    for (int64_t row = 0; row < rows; ++row) {
      out[row] = fold_row<op>(in + row * block.length, block.length);
    }
  } else if (block.length == length) {
    for (int64_t row = 0; row < rows; ++row)
      out[row] = fold_serially<op>(in + row * length, length);
  } else {
    fold_rows<op, T, length + 1>(block);
  }
}

/// Whether a later candidate displaces the best so far. The first NaN is never displaced.
template <ScalarOp op, class T>
HWY_INLINE bool beats(T candidate, T best) {
  return (best == best) & !(op == ScalarOp::Maximum ? candidate <= best : candidate >= best);
}

template <class T>
int64_t find_first(const T* in, int64_t length, T wanted) {
  if (wanted != wanted) return std::find_if(in, in + length, [](T x) { return x != x; }) - in;
  const hn::ScalableTag<T> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const auto has_it = [&](int64_t at) { return hn::Eq(hn::LoadU(d, in + at), hn::Set(d, wanted)); };
  int64_t i = 0;
  for (; i + 4 * lanes <= length; i += 4 * lanes) {
    const auto any = hn::Or(hn::Or(has_it(i), has_it(i + lanes)),
                            hn::Or(has_it(i + 2 * lanes), has_it(i + 3 * lanes)));
    if (!hn::AllFalse(d, any)) break;
  }
  while (i + lanes <= length && hn::AllFalse(d, has_it(i))) i += lanes;
  return std::find(in + i, in + length, wanted) - in;
}

template <ScalarOp op, class T>
void locate_in_rows(const FoldBlock& block) {
  auto* best = static_cast<T*>(block.state);
  auto* where = static_cast<int64_t*>(block.extra);
  for (int64_t row = 0; row < block.rows; ++row) {
    const T* in = static_cast<const T*>(block.in) + row * block.length;
    const T candidate = fold_row<op>(in, block.length);
    if (!block.first && !beats<op>(candidate, best[row])) continue;
    best[row] = candidate;
    where[row] = block.position + find_first(in, block.length, candidate);
  }
}

template <ScalarOp op, class T>
void locate_in_columns(const FoldBlock& block) {
  auto* HWY_RESTRICT best = static_cast<T*>(block.state);
  auto* HWY_RESTRICT where = static_cast<int64_t*>(block.extra);
  const int64_t rows = block.rows;
  if (block.first) {
    std::copy_n(static_cast<const T*>(block.in), rows, best);
    std::fill_n(where, rows, block.position);
  }
  for (int64_t i = block.first ? 1 : 0; i < block.length; ++i) {
    const T* HWY_RESTRICT in = static_cast<const T*>(block.in) + i * rows;
    const int64_t position = block.position + i;
    for (int64_t row = 0; row < rows; ++row) {
      const bool better = beats<op>(in[row], best[row]);
      best[row] = better ? in[row] : best[row];
      where[row] = better ? position : where[row];
    }
  }
}

/// Folds lines that lie `pitch` elements apart into the state, four of them in each pass.
template <ScalarOp op, class T>
void fold_lines(const FoldBlock& block) {
  auto* HWY_RESTRICT state = static_cast<T*>(block.state);
  const int64_t rows = block.rows;
  const int64_t pitch = block.pitch;
  const auto* in = static_cast<const T*>(block.in);
  for (int64_t done = 0, count = 0; done < block.length; done += count, in += count * pitch) {
    const bool first = block.first && done == 0;
    count = block.length - done >= 4 ? 4 : 1;
    const auto fold_in = [&](const auto& term) {
      for (int64_t i = 0; first && i < rows; ++i) state[i] = term(i);
      for (int64_t i = 0; !first && i < rows; ++i) state[i] = compute<op>(state[i], term(i));
    };
    if (count == 1) {
      fold_in([&](int64_t i) { return in[i]; });
      continue;
    }
    fold_in([&](int64_t i) {
      return compute<op>(compute<op>(in[i], in[pitch + i]),
                         compute<op>(in[2 * pitch + i], in[3 * pitch + i]));
    });
  }
}

/// The sum of so many fits in twice their size.
template <class T>
struct Doubled {
  using Type = hwy::MakeWide<T>;
  static constexpr int64_t most_terms = int64_t{1} << 8 * sizeof(T);
};

template <class T>
void sum_narrow_rows(const FoldBlock& block) {
  using Wide = typename Doubled<T>::Type;
  constexpr int64_t lanes = 64 / sizeof(T);
  for (int64_t row = 0; row < block.rows; ++row) {
    const T* in = static_cast<const T*>(block.in) + row * block.length;
    int64_t total = 0;
    int64_t i = 0;
    while (i + 4 * lanes <= block.length) {
      Wide sums[lanes] = {};
      const int64_t end = std::min(block.length, i + lanes * Doubled<T>::most_terms);
      for (; i + lanes <= end; i += lanes) {
        for (int64_t k = 0; k < lanes; ++k) sums[k] += in[i + k];
      }
      for (const Wide sum : sums) total += sum;
    }
    std::int32_t rest = 0;
    for (; i < block.length; ++i) rest += in[i];
    static_cast<int64_t*>(block.state)[row] = total + rest;
  }
}

template <class T>
void sum_narrow_lines(const FoldBlock& block) {
  using Wide = typename Doubled<T>::Type;
  constexpr int64_t piece = 1024;
  auto* HWY_RESTRICT state = static_cast<int64_t*>(block.state);
  if (block.first) std::fill_n(state, block.rows, 0);
  for (int64_t line = 0; line < block.length; line += Doubled<T>::most_terms) {
    const int64_t lines = std::min(block.length - line, Doubled<T>::most_terms);
    for (int64_t first = 0; first < block.rows; first += piece) {
      const int64_t count = std::min(block.rows - first, piece);
      const T* in = static_cast<const T*>(block.in) + line * block.pitch + first;
      Wide sums[piece];
      std::copy_n(in, count, sums);
      for (int64_t done = 1; done < lines; ++done) {
        for (int64_t i = 0; i < count; ++i) sums[i] += in[done * block.pitch + i];
      }
      for (int64_t i = 0; i < count; ++i) state[first + i] += sums[i];
    }
  }
}

template <class T>
FoldLoop typed_widening_sum(bool dense_rows) {
  return dense_rows ? sum_narrow_rows<T> : sum_narrow_lines<T>;
}

template <class T>
FoldLoop typed_fold(Reducer reducer, bool dense_rows) {
  switch (reducer) {
    case Reducer::Sum:
      return dense_rows ? fold_rows<ScalarOp::Add, T> : fold_lines<ScalarOp::Add, T>;
    case Reducer::Product:
      return dense_rows ? fold_rows<ScalarOp::Multiply, T> : fold_lines<ScalarOp::Multiply, T>;
    case Reducer::Max:
      return dense_rows ? fold_rows<ScalarOp::Maximum, T> : fold_lines<ScalarOp::Maximum, T>;
    case Reducer::Min:
      return dense_rows ? fold_rows<ScalarOp::Minimum, T> : fold_lines<ScalarOp::Minimum, T>;
    case Reducer::ArgMax:
      return dense_rows ? locate_in_rows<ScalarOp::Maximum, T>
                        : locate_in_columns<ScalarOp::Maximum, T>;
    default:
      return dense_rows ? locate_in_rows<ScalarOp::Minimum, T>
                        : locate_in_columns<ScalarOp::Minimum, T>;
  }
}

}  // namespace

FoldLoop pick_widening_sum(DType dtype, bool dense_rows) {
  switch (dtype) {
    case DType::Int8: return typed_widening_sum<std::int8_t>(dense_rows);
    case DType::Int16: return typed_widening_sum<std::int16_t>(dense_rows);
    case DType::UInt16: return typed_widening_sum<std::uint16_t>(dense_rows);
    default: return typed_widening_sum<std::uint8_t>(dense_rows);
  }
}

FoldLoop pick_fold(Reducer reducer, DType dtype, bool dense_rows) {
  if (dtype == DType::Complex64) return fold_rows<ScalarOp::Multiply, ComplexOf<float>>;
  if (dtype == DType::Complex128) return fold_rows<ScalarOp::Multiply, ComplexOf<double>>;
  return visit_real(dtype, [&]<class T>(T) { return typed_fold<T>(reducer, dense_rows); });
}

}  // namespace strida::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::detail::cpu {

HWY_EXPORT(pick_fold);
HWY_EXPORT(pick_widening_sum);

FoldLoop find_widening_sum_loop(DType dtype, bool dense_rows) {
  return HWY_DYNAMIC_DISPATCH(pick_widening_sum)(dtype, dense_rows);
}

FoldLoop find_fold_loop(Reducer reducer, DType dtype, bool dense_rows) {
  return HWY_DYNAMIC_DISPATCH(pick_fold)(reducer, dtype, dense_rows);
}

}  // namespace strida::detail::cpu
#endif
