// Quantised weights times a vector. Four rows go at once, and share the vector's loads.
#include <algorithm>
#include <array>
#include <type_traits>

#include "backends/cpu/simd/loops.hpp"
#include "backends/cpu/weights/product.hpp"
#include "ir/jam.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/weight_loops.cpp"
#include <hwy/foreach_target.h>

#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace strida::detail::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int rows_at_once = 4;

// NOLINTBEGIN(modernize-loop-convert): a counted loop is what the compilers unroll.
#undef STRIDA_UNROLLED
#define STRIDA_UNROLLED(i, count) _Pragma("GCC unroll 4") for (int i = 0; i < (count); ++i)

/// The commonest kinds have loops of their own.
enum class Fields : std::uint8_t { Whole, Nibbles, Any };

constexpr float no_zero = 0;
constexpr float no_scale = 1;

using Totals = std::array<float, rows_at_once>;

/// Goes through some rows of a table, group by group.
template <class T>
class Walker {
 public:
  Walker() = default;
  Walker(const WeightRows::Table& table, int64_t top)
      : at_(static_cast<const T*>(table.first) + top * table.row_stride),
        row_stride_(table.row_stride),
        group_stride_(table.group_stride) {}

  const T* row(int i) const { return at_ + i * row_stride_; }
  void advance() { at_ += group_stride_; }

 private:
  const T* at_ = nullptr;
  int64_t row_stride_ = 0;
  int64_t group_stride_ = 0;
};

template <class Stored>
class Weigher {
 public:
  explicit Weigher(const WeightRows& work)
      : work_(work),
        zeros_(work.zeros.first ? work.zeros : WeightRows::Table{&no_zero}),
        scales_(work.scales.first ? work.scales : WeightRows::Table{&no_scale}) {
    constexpr int bits = 8 * sizeof(Stored);
    for (size_t i = 0; i < work.fields.size(); ++i) {
      const auto [shift, mask, vector] = work.fields[i];
      const auto by =
          shift == nullptr ? 0U : *static_cast<const std::make_unsigned_t<Stored>*>(shift);
      shifts_[i] = by < bits ? static_cast<Word>(by) : bits - 1;
      masks_[i] = mask == nullptr ? ~Word{0} : Word{*static_cast<const Stored*>(mask)};
      if (by >= bits && std::is_unsigned_v<Stored>) masks_[i] = 0;
      vectors_[i] = vector;
    }
    if (work.fields.size() == 1 && shifts_[0] == 0 && masks_[0] == ~Word{0} && !work.zeros.first)
      kind_ = Fields::Whole;
    if (!std::is_same_v<Stored, std::uint8_t> || work.fields.size() != 2) return;
    const size_t low = shifts_[0] == 0 ? 0 : 1;
    if (shifts_[low] != 0 || masks_[low] != 15 || shifts_[1 - low] != 4 ||
        (masks_[1 - low] & 15) != 15)
      return;
    kind_ = Fields::Nibbles;
    std::swap(vectors_[0], vectors_[low]);
  }

  template <class D>
  Totals weigh(D d, int64_t top) const {
    if constexpr (std::is_same_v<Stored, std::uint8_t>) {
      if (kind_ == Fields::Nibbles) return weigh_as<Fields::Nibbles>(d, top);
    }
    if constexpr (sizeof(Stored) == 1) {
      if (kind_ == Fields::Whole) return weigh_as<Fields::Whole>(d, top);
    }
    return weigh_as<Fields::Any>(d, top);
  }

 private:
  using Word = std::conditional_t<std::is_same_v<Stored, std::uint32_t>, Stored, std::int32_t>;

  template <Fields kind, class D>
  Totals weigh_as(D d, int64_t top) const {
    const int64_t whole = work_.group_length / hn::MaxLanes(d) * hn::MaxLanes(d);
    Totals totals = {};
    if constexpr (HWY_ARCH_X86 != 0 && kind == Fields::Nibbles && hn::MaxLanes(D()) == 16) {
      totals = whole == 16   ? look_up<16>(d, top, whole)
               : whole == 32 ? look_up<32>(d, top, whole)
                             : look_up<0>(d, top, whole);
    } else {
      add_totals<kind>(d, top, 0, whole, totals);
    }
    if (whole < work_.group_length)
      add_totals<kind>(hn::CappedTag<float, 1>(), top, whole, work_.group_length, totals);
    return totals;
  }

  template <class D>
  static HWY_INLINE auto load_words(D /*d*/, const Stored* from) {
    const hn::Rebind<Word, D> words;
    if constexpr (sizeof(Stored) == 1) {
      return hn::PromoteTo(words, hn::LoadU(hn::Rebind<Stored, D>(), from));
    } else {
      return hn::LoadU(words, from);
    }
  }

  /// Highway 1.0.3 takes the count for a vector of one lane from two.
  template <class D>
  static HWY_INLINE hn::Vec<D> shifted(D d, hn::Vec<D> words, Word by) {
    return hn::MaxLanes(d) == 1 ? hn::ShiftRightSame(words, static_cast<int>(by))
                                : words >> hn::Set(d, by);
  }

  template <Fields kind, class D, class Words>
  HWY_INLINE hn::Vec<D> weights_of(D d, Words packed, size_t field, hn::Vec<D> zero) const {
    const hn::DFromV<Words> words;
    if constexpr (kind == Fields::Whole) {
      return hn::ConvertTo(d, packed);
    } else {
      const Words bits = kind == Fields::Any ? hn::And(shifted(words, packed, shifts_[field]),
                                                       hn::Set(words, masks_[field]))
                         : field == 0        ? hn::And(packed, hn::Set(words, 15))
                                             : hn::ShiftRight<4>(packed);
      return hn::Add(hn::ConvertTo(d, bits), zero);
    }
  }

  /// Of the elements in [first, end) of each group.
  template <Fields kind, class D>
  HWY_NOINLINE void add_totals(D d, int64_t top, int64_t first, int64_t end,
                               Totals& results) const {
    constexpr size_t most = kind == Fields::Whole ? 1 : kind == Fields::Nibbles ? 2 : most_fields;
    const size_t fields = kind == Fields::Any ? work_.fields.size() : most;
    Walker<Stored> matrix(work_.matrix, top);
    Walker<float> zeros(zeros_, top);
    Walker<float> scales(scales_, top);
    Walker<float> vectors[most];
    for (size_t field = 0; field < fields; ++field) vectors[field] = {vectors_[field], 0};
    hn::Vec<D> totals[rows_at_once];
    STRIDA_UNROLLED(i, rows_at_once) totals[i] = hn::Zero(d);
    for (int64_t left = work_.groups; left > 0; --left) {
      hn::Vec<D> sums[rows_at_once];
      hn::Vec<D> addends[rows_at_once];
      STRIDA_UNROLLED(i, rows_at_once) {
        sums[i] = hn::Zero(d);
        addends[i] = hn::Mul(hn::Set(d, *zeros.row(i)), hn::Set(d, work_.zero_sign));
      }
      for (int64_t k = first; k < end; k += hn::MaxLanes(d)) {
        if (k * sizeof(Stored) % line_bytes == 0) {
          STRIDA_UNROLLED(i, rows_at_once) hwy::Prefetch(matrix.row(rows_at_once + i) + k);
        }
        hn::Vec<hn::Rebind<Word, D>> packed[rows_at_once];
        STRIDA_UNROLLED(i, rows_at_once) packed[i] = load_words(d, matrix.row(i) + k);
        for (size_t field = 0; field < fields; ++field) {
          const auto factors = hn::LoadU(d, vectors[field].row(0) + k);
          STRIDA_UNROLLED(i, rows_at_once)
          sums[i] = hn::MulAdd(weights_of<kind>(d, packed[i], field, addends[i]), factors, sums[i]);
        }
      }
      STRIDA_UNROLLED(i, rows_at_once)
      totals[i] = hn::MulAdd(sums[i], hn::Set(d, *scales.row(i)), totals[i]);
      matrix.advance();
      zeros.advance();
      scales.advance();
      for (size_t field = 0; field < fields; ++field) vectors[field].advance();
    }
    STRIDA_UNROLLED(i, rows_at_once) results[i] += hn::GetLane(hn::SumOfLanes(d, totals[i]));
  }

  /// With AVX-512 a group's sixteen weights are one vector, in which one instruction looks up a
  /// vector of nibbles. It takes the first `end` bytes of each group. Short groups have that as
  /// `fixed`, which spares them an inner loop.
  template <int fixed, class D>
  Totals look_up(D d, int64_t top, int64_t end) const {
    return zeros_.group_stride == 0 ? look_up<fixed, false>(d, top, end)
                                    : look_up<fixed, true>(d, top, end);
  }

  template <int fixed, bool zeros_vary, class D>
  HWY_NOINLINE Totals look_up(D d, int64_t top, int64_t end) const {
    Walker<Stored> matrix(work_.matrix, top);
    Walker<float> zeros(zeros_, top);
    Walker<float> scales(scales_, top);
    Walker<float> vectors[2] = {{vectors_[0], 0}, {vectors_[1], 0}};
    hn::Vec<D> levels[rows_at_once];
    hn::Vec<D> sums[rows_at_once][2];
    const auto find_levels = [&](int i) HWY_ATTR {
      levels[i] =
          hn::MulAdd(hn::Set(d, *zeros.row(i)), hn::Set(d, work_.zero_sign), hn::Iota(d, 0));
    };
    STRIDA_UNROLLED(i, rows_at_once) {
      find_levels(i);
      sums[i][0] = sums[i][1] = hn::Zero(d);
    }
    for (int64_t left = work_.groups; left > 0; --left) {
      hn::Vec<D> weights[rows_at_once];
      STRIDA_UNROLLED(i, rows_at_once) {
        if (zeros_vary) find_levels(i);
        weights[i] = hn::Mul(levels[i], hn::Set(d, *scales.row(i)));
      }
      _Pragma("GCC unroll 2") for (int64_t k = 0; k < (fixed != 0 ? fixed : end); k += 16) {
        if (k % line_bytes == 0) {
          STRIDA_UNROLLED(i, rows_at_once) hwy::Prefetch(matrix.row(rows_at_once + i) + k);
        }
        STRIDA_UNROLLED(i, rows_at_once) {
          const auto packed = load_words(d, matrix.row(i) + k);
          STRIDA_UNROLLED(field, 2) {
            // The lookup takes no notice of an index's higher bits.
            const decltype(hn::IndicesFromVec(d, packed)) nibbles = {
                (field == 0 ? packed : hn::ShiftRight<4>(packed)).raw};
            sums[i][field] = hn::MulAdd(hn::TableLookupLanes(weights[i], nibbles),
                                        hn::LoadU(d, vectors[field].row(0) + k), sums[i][field]);
          }
        }
      }
      matrix.advance();
      zeros.advance();
      scales.advance();
      STRIDA_UNROLLED(field, 2) vectors[field].advance();
    }
    Totals totals;
    STRIDA_UNROLLED(i, rows_at_once)
    totals[i] = hn::GetLane(hn::SumOfLanes(d, hn::Add(sums[i][0], sums[i][1])));
    return totals;
  }

  const WeightRows& work_;
  WeightRows::Table zeros_;
  WeightRows::Table scales_;
  Fields kind_ = Fields::Any;
  WeightRows::Table vectors_[most_fields] = {};  ///< The low nibble's is first.
  Word shifts_[most_fields] = {};
  Word masks_[most_fields] = {};
};

// NOLINTEND(modernize-loop-convert)

template <class Stored>
void weigh_rows(const WeightRows& work, int64_t first, int64_t end) {
  constexpr int64_t widest = 16;
  const Weigher<Stored> weigher(work);
  const bool fills_widest = work.group_length % widest == 0 || work.group_length > 16 * widest;
  for (; first < end; first += rows_at_once) {
    const int64_t top = std::min(first, end - rows_at_once);  // The last may do some rows again.
    // NOLINTNEXTLINE(bugprone-branch-clone): they differ where vectors have 16 lanes.
    const Totals totals = fills_widest ? weigher.weigh(hn::CappedTag<float, widest>(), top)
                                       : weigher.weigh(hn::CappedTag<float, widest / 2>(), top);
    std::copy(totals.begin() + (first - top), totals.end(), work.sums + first);
  }
}

}  // namespace

WeightLoop weight_loop(DType dtype) {
  switch (dtype) {
    case DType::UInt8: return weigh_rows<std::uint8_t>;
    case DType::Int8: return weigh_rows<std::int8_t>;
    case DType::UInt32: return weigh_rows<std::uint32_t>;
    default: return weigh_rows<std::int32_t>;
  }
}

}  // namespace strida::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::detail::cpu {

HWY_EXPORT(weight_loop);

WeightLoop find_weight_loop(DType dtype) { return HWY_DYNAMIC_DISPATCH(weight_loop)(dtype); }

}  // namespace strida::detail::cpu
#endif
