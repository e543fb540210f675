// A few vectors times a matrix. Each loop reads four lines of it at once, since a core draws more
// from memory in a few streams than in one, and widens 16-bit floats in registers.
#include <algorithm>

#include <strida/half.hpp>

#include "backends/cpu/library/vector_product.hpp"
#include "backends/cpu/simd/loops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/vector_product_loops.cpp"
#include <hwy/foreach_target.h>

#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace strida::detail::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int lines_at_once = 4;

template <class Stored>
using Sum = std::conditional_t<sizeof(Stored) == 8, double, float>;

// NOLINTBEGIN(modernize-loop-convert): a counted loop is what the compilers unroll.
#undef STRIDA_UNROLLED
#define STRIDA_UNROLLED(i, count) _Pragma("GCC unroll 4") for (int i = 0; i < (count); ++i)

template <class D, class Stored>
HWY_INLINE hn::Vec<D> load_widened(D d, const Stored* from) {
  if constexpr (sizeof(Stored) > 2) {
    return hn::LoadU(d, from);
  } else if constexpr (std::is_same_v<Stored, bfloat16>) {
    const auto bits =
        hn::LoadU(hn::Rebind<std::uint16_t, D>(), reinterpret_cast<const std::uint16_t*>(from));
    return hn::BitCast(d, hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToUnsigned<D>(), bits)));
  } else if constexpr (STRIDA_HAS_FLOAT16) {
    return hn::PromoteTo(d, hn::LoadU(hn::Rebind<hwy::float16_t, D>(),
                                      reinterpret_cast<const hwy::float16_t*>(from)));
  } else {  // Highway's own conversion is not IEEE's.
    float lanes[hn::MaxLanes(D())];
    std::copy_n(from, hn::Lanes(d), lanes);
    return hn::LoadU(d, lanes);
  }
}

/// Four dense columns, from `left` on, times one or two vectors.
template <int count, class Stored>
HWY_INLINE void dot_columns(const VectorPatch& patch, int64_t vector, int64_t left) {
  using T = Sum<Stored>;
  const hn::CappedTag<T, 64 / sizeof(T)> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const int64_t pitch = patch.product.b.column_stride;
  const Stored* columns[lines_at_once];
  const T* vectors[count];
  STRIDA_UNROLLED(j, lines_at_once)
  columns[j] =
      static_cast<const Stored*>(patch.matrix) + std::min(left + j, patch.columns - 1) * pitch;
  STRIDA_UNROLLED(i, count)
  vectors[i] = static_cast<const T*>(patch.vectors) + (vector + i) * patch.product.a.row_stride;
  hn::Vec<decltype(d)> sums[count][lines_at_once];
  STRIDA_UNROLLED(i, count) STRIDA_UNROLLED(j, lines_at_once) sums[i][j] = hn::Zero(d);
  // Short columns end before the hardware has seen that they are streams.
  const int64_t ahead = patch.depth * sizeof(Stored) <= 8192 ? lines_at_once * pitch : 16 * lanes;
  int64_t k = 0;
  for (; k + lanes <= patch.depth; k += lanes) {
    STRIDA_UNROLLED(j, lines_at_once) {
      hwy::Prefetch(columns[j] + k + ahead);
      const auto weights = load_widened(d, columns[j] + k);
      STRIDA_UNROLLED(i, count)
      sums[i][j] = hn::MulAdd(weights, hn::LoadU(d, vectors[i] + k), sums[i][j]);
    }
  }
  T totals[count][lines_at_once];
  STRIDA_UNROLLED(i, count)
  STRIDA_UNROLLED(j, lines_at_once) totals[i][j] = hn::GetLane(hn::SumOfLanes(d, sums[i][j]));
  for (int i = 0; i < count; ++i) {
    T* result = static_cast<T*>(patch.result) + (vector + i) * patch.product.c.row_stride + left;
    for (int j = 0; j < std::min<int64_t>(lines_at_once, patch.columns - left); ++j) {
      for (int64_t rest = k; rest < patch.depth; ++rest)
        totals[i][j] += static_cast<T>(columns[j][rest]) * vectors[i][rest];
      result[j] = totals[i][j];
    }
  }
}

template <class Stored>
void by_columns(const VectorPatch& patch) {
  const int64_t vectors = patch.product.a.rows;
  for (int64_t left = 0; left < patch.columns; left += lines_at_once) {
    for (int64_t i = 0; i + 1 < vectors; i += 2) dot_columns<2, Stored>(patch, i, left);
    if (vectors % 2 != 0) dot_columns<1, Stored>(patch, vectors - 1, left);
  }
}

/// Adds multiples of some dense rows to the sums, from `first` on and in whole vectors. Gives where
/// those end.
template <int count, class D, class Stored>
HWY_INLINE int64_t add_rows(D d, const Stored* rows, int64_t pitch, const Sum<Stored>* factors,
                            Sum<Stored>* sums, int64_t first, int64_t end) {
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  hn::Vec<D> held[count];
  STRIDA_UNROLLED(k, count) held[k] = hn::Set(d, factors[k]);
  for (; first + lanes <= end; first += lanes) {
    auto sum = hn::Mul(held[0], load_widened(d, rows + first));
    STRIDA_UNROLLED(k, count) {
      hwy::Prefetch(rows + (k + count) * pitch + first);
      if (k > 0) sum = hn::MulAdd(held[k], load_widened(d, rows + k * pitch + first), sum);
    }
    hn::StoreU(hn::Add(hn::LoadU(d, sums + first), sum), d, sums + first);
  }
  return first;
}

template <class Stored>
void by_rows(const VectorPatch& patch) {
  using T = Sum<Stored>;
  const Product& product = patch.product;
  const auto add = [&]<int count>(int64_t top, std::integral_constant<int, count>) HWY_ATTR {
    const int64_t pitch = product.b.row_stride;
    const Stored* rows = static_cast<const Stored*>(patch.matrix) + top * pitch;
    for (int64_t i = 0; i < product.a.rows; ++i) {
      const T* factors = static_cast<const T*>(patch.vectors) + i * product.a.row_stride + top;
      T* sums = static_cast<T*>(patch.result) + i * product.c.row_stride;
      if (top == 0 && !patch.adds) std::fill_n(sums, patch.columns, 0);
      const int64_t done = add_rows<count>(hn::CappedTag<T, 64 / sizeof(T)>(), rows, pitch, factors,
                                           sums, 0, patch.columns);
      add_rows<count>(hn::CappedTag<T, 1>(), rows, pitch, factors, sums, done, patch.columns);
    }
  };
  int64_t top = 0;
  for (; top + lines_at_once <= patch.depth; top += lines_at_once)
    add(top, std::integral_constant<int, lines_at_once>());
  for (; top < patch.depth; ++top) add(top, std::integral_constant<int, 1>());
}

// NOLINTEND(modernize-loop-convert)

}  // namespace

VectorProductLoop vector_product_loop(DType dtype, bool has_dense_columns) {
  switch (dtype) {
    case DType::Float16: return has_dense_columns ? by_columns<half> : by_rows<half>;
    case DType::BFloat16: return has_dense_columns ? by_columns<bfloat16> : by_rows<bfloat16>;
    case DType::Float32: return has_dense_columns ? by_columns<float> : by_rows<float>;
    default: return has_dense_columns ? by_columns<double> : by_rows<double>;
  }
}

}  // namespace strida::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::detail::cpu {

HWY_EXPORT(vector_product_loop);

VectorProductLoop find_vector_product_loop(DType dtype, bool has_dense_columns) {
  return HWY_DYNAMIC_DISPATCH(vector_product_loop)(dtype, has_dense_columns);
}

}  // namespace strida::detail::cpu
#endif
