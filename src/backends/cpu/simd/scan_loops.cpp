// Scans of one block. A floating sum carries its rounding error along, so it does not drift.
#include <algorithm>
#include <cmath>

#include "backends/cpu/simd/loops.hpp"
#include "backends/cpu/simd/scalar_ops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/scan_loops.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace strida::detail::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Adds with Kahan's compensation. An infinite total has no error to carry.
template <class T>
HWY_INLINE void add_carefully(T& total, T& error, T term) {
  const T corrected = term - error;
  const T next = total + corrected;
  const T lost = (next - total) - corrected;
  error = std::abs(lost) <= std::numeric_limits<T>::max() ? lost : T{0};
  total = next;
}

template <ScalarOp op, class T>
HWY_INLINE void advance(T& total, T& error, T term) {
  if constexpr (op == ScalarOp::Add && std::is_floating_point_v<T>) {
    add_carefully(total, error, term);
  } else if constexpr (op == ScalarOp::Add && !std::is_integral_v<T>) {
    add_carefully(total.re, error.re, term.re);
    add_carefully(total.im, error.im, term.im);
  } else {
    total = compute<op>(total, term);
  }
}

template <ScalarOp op, class T>
void scan_columns(const FoldBlock& block) {
  auto* HWY_RESTRICT totals = static_cast<T*>(block.state);
  auto* HWY_RESTRICT errors = static_cast<T*>(block.extra);
  const int64_t rows = block.rows;
  if (block.first) {
    std::copy_n(static_cast<const T*>(block.in), rows, totals);
    std::copy_n(totals, rows, static_cast<T*>(block.out));
    std::fill_n(errors, rows, T{});
  }
  for (int64_t i = block.first ? 1 : 0; i < block.length; ++i) {
    const T* in = static_cast<const T*>(block.in) + i * rows;
    T* out = static_cast<T*>(block.out) + i * rows;
    STRIDA_INDEPENDENT
    for (int64_t row = 0; row < rows; ++row) {
      advance<op>(totals[row], errors[row], in[row]);
      out[row] = totals[row];
    }
  }
}

#if HWY_TARGET != HWY_SCALAR

/// The running sums of a vector's lanes: within each 16 bytes, and then across those.
template <class D>
HWY_INLINE hn::Vec<D> sum_lanes(D d, hn::Vec<D> sums) {
  using T = hn::TFromD<D>;
  const hn::RebindToUnsigned<D> du;
  constexpr size_t lanes = hn::MaxLanes(D());
  constexpr size_t block = 16 / sizeof(T);
  const auto lane = hn::Iota(du, 0);
  // A shift brings in +0, which would take the sign from a sum of -0.
  const auto signs = [&](size_t count) HWY_ATTR {
    const auto within = hn::And(lane, hn::Set(du, block - 1));
    return hn::IfThenElseZero(hn::RebindMask(d, hn::Lt(within, hn::Set(du, count))),
                              hn::SignBit(d));
  };
  sums = hn::Add(sums, hn::Or(hn::ShiftLeftLanes<1>(d, sums), signs(1)));
  if constexpr (block == 4) sums = hn::Add(sums, hn::Or(hn::ShiftLeftLanes<2>(d, sums), signs(2)));
#pragma GCC unroll 2
  for (size_t half = block; half < lanes; half *= 2) {
    const auto end_of_first = hn::Or(hn::AndNot(hn::Set(du, half), lane), hn::Set(du, half - 1));
    const auto before = hn::TableLookupLanes(sums, hn::IndicesFromVec(d, end_of_first));
    const auto is_second = hn::RebindMask(d, hn::TestBit(lane, hn::Set(du, half)));
    sums = hn::Add(sums, hn::IfThenElse(is_second, before, hn::SignBit(d)));
  }
  return sums;
}

#endif

/// Writes `base` plus the running sums of a short piece, and gives the piece's own sum.
template <bool streams, class D, class T>
HWY_INLINE T sum_piece([[maybe_unused]] D d, T* out, const T* in, int64_t length, T base) {
  T total = -0.0;
  int64_t i = 0;
#if HWY_TARGET != HWY_SCALAR
  constexpr int64_t lanes = hn::MaxLanes(D());
  const auto last = hn::IndicesFromVec(d, hn::Set(hn::RebindToUnsigned<D>(), lanes - 1));
  auto carried = hn::Set(d, total);
  for (const int64_t end = length / lanes * lanes; i < end; i += lanes) {
    const auto sums = sum_lanes(d, hn::LoadU(d, in + i));
    const auto result = hn::Add(hn::Add(sums, carried), hn::Set(d, base));
    streams ? hn::Stream(result, d, out + i) : hn::StoreU(result, d, out + i);
    carried = hn::Add(carried, hn::TableLookupLanes(sums, last));
  }
  total = hn::GetLane(carried);
#endif
  for (; i < length; ++i) {
    total += in[i];
    out[i] = total + base;
  }
  return total;
}

template <bool streams, class T>
HWY_INLINE void sum_row(T* out, const T* in, int64_t length, T& total, T& error) {
  constexpr int64_t piece = 64;
  int64_t i = 0;
  for (; i + piece <= length; i += piece)
    add_carefully(total, error,
                  sum_piece<streams>(hn::ScalableTag<T>(), out + i, in + i, piece, total));
  if (i == length) return;
  const hn::CappedTag<T, 16 / sizeof(T)> narrow;
  add_carefully(total, error, sum_piece<false>(narrow, out + i, in + i, length - i, total));
}

template <ScalarOp op, class T>
void scan_rows(const FoldBlock& block) {
  const int64_t length = block.length;
  for (int64_t row = 0; row < block.rows; ++row) {
    const T* in = static_cast<const T*>(block.in) + row * length;
    T* out = static_cast<T*>(block.out) + row * length;
    T total = block.first ? T{} : static_cast<T*>(block.state)[row];
    T error = block.first ? T{} : static_cast<T*>(block.extra)[row];
    if constexpr (op == ScalarOp::Add && std::is_floating_point_v<T>) {
      if (block.first) total = -0.0;
      if (block.streams && reinterpret_cast<std::uintptr_t>(out) % line_bytes == 0) {
        sum_row<true>(out, in, length, total, error);
      } else {
        sum_row<false>(out, in, length, total, error);
      }
    } else {
      if (block.first) out[0] = total = in[0];
      for (int64_t i = block.first ? 1 : 0; i < length; ++i) {
        advance<op>(total, error, in[i]);
        out[i] = total;
      }
    }
    static_cast<T*>(block.state)[row] = total;
    static_cast<T*>(block.extra)[row] = error;
  }
}

template <class T>
FoldLoop typed_scan(Reducer reducer, bool dense_rows) {
  if (reducer == Reducer::Sum)
    return dense_rows ? scan_rows<ScalarOp::Add, T> : scan_columns<ScalarOp::Add, T>;
  return dense_rows ? scan_rows<ScalarOp::Multiply, T> : scan_columns<ScalarOp::Multiply, T>;
}

}  // namespace

FoldLoop pick_scan(Reducer reducer, DType dtype, bool dense_rows) {
  switch (dtype) {
    case DType::Float32: return typed_scan<float>(reducer, dense_rows);
    case DType::Float64: return typed_scan<double>(reducer, dense_rows);
    case DType::Complex64: return typed_scan<ComplexOf<float>>(reducer, dense_rows);
    case DType::Complex128: return typed_scan<ComplexOf<double>>(reducer, dense_rows);
    default: return typed_scan<std::uint64_t>(reducer, dense_rows);  // Integers scan in 64 bits.
  }
}

}  // namespace strida::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::detail::cpu {

HWY_EXPORT(pick_scan);

FoldLoop find_scan_loop(Reducer reducer, DType dtype, bool dense_rows) {
  return HWY_DYNAMIC_DISPATCH(pick_scan)(reducer, dtype, dense_rows);
}

}  // namespace strida::detail::cpu
#endif
