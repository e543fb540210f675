// Quantised weights times a vector. Four rows go at once, and share the vector's loads.
#include <algorithm>
#include <type_traits>

#include "backends/cpu/simd/loops.hpp"
#include "backends/cpu/weights/product.hpp"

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
enum class Fields : std::uint8_t { Plain, Two, Any };

template <class Stored, Fields kind>
class Weigher {
 public:
  explicit Weigher(const WeightRows& work) : work_(work) {
    constexpr int bits = 8 * sizeof(Stored);
    for (size_t i = 0; i < work.fields.size(); ++i) {
      const auto [shift, mask, vector] = work.fields[i];
      const auto by =
          shift == nullptr ? 0U : *static_cast<const std::make_unsigned_t<Stored>*>(shift);
      shifts_[i] = by < bits ? static_cast<Word>(by) : bits - 1;
      masks_[i] = mask == nullptr ? ~Word{0} : Word{*static_cast<const Stored*>(mask)};
      if (by >= bits && std::is_unsigned_v<Stored>) masks_[i] = 0;
    }
  }

  /// The last of the four rows may stand for several.
  template <class D>
  void weigh(D d, int64_t top, int64_t last) const {
    const int64_t whole = work_.group_length / hn::MaxLanes(d) * hn::MaxLanes(d);
    float totals[rows_at_once] = {};
    add_totals(d, top, last, 0, whole, totals);
    if (whole < work_.group_length)
      add_totals(hn::CappedTag<float, 1>(), top, last, whole, work_.group_length, totals);
    std::copy_n(totals, last + 1 - top, work_.sums + top);
  }

 private:
  using Word = std::conditional_t<std::is_same_v<Stored, std::uint32_t>, Stored, std::int32_t>;

  template <class T>
  static const T* start_of(const WeightRows::Table& table, int64_t row) {
    return static_cast<const T*>(table.first) + row * table.row_stride;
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

  /// Of the elements in [first, end) of each group.
  template <class D>
  HWY_NOINLINE void add_totals(D d, int64_t top, int64_t last, int64_t first, int64_t end,
                               float* results) const {
    static constexpr float no_zero = 0;
    static constexpr float no_scale = 1;
    const hn::Rebind<Word, D> words;
    const WeightRows& work = work_;
    const WeightRows::Table zeros = work.zeros.first ? work.zeros : WeightRows::Table{&no_zero};
    const WeightRows::Table scales = work.scales.first ? work.scales : WeightRows::Table{&no_scale};
    const int64_t ahead = rows_at_once * work.matrix.row_stride;
    const size_t fields = kind == Fields::Plain ? 1 : kind == Fields::Two ? 2 : work.fields.size();
    const Stored* rows[rows_at_once];
    const float* zero_rows[rows_at_once];
    const float* scale_rows[rows_at_once];
    hn::Vec<D> totals[rows_at_once];
    STRIDA_UNROLLED(i, rows_at_once) {
      const int64_t row = std::min(top + i, last);
      rows[i] = start_of<Stored>(work.matrix, row);
      zero_rows[i] = start_of<float>(zeros, row);
      scale_rows[i] = start_of<float>(scales, row);
      totals[i] = hn::Zero(d);
    }
    for (int64_t group = 0; group < work.groups; ++group) {
      const int64_t start = group * work.matrix.group_stride;
      hn::Vec<D> sums[rows_at_once];
      hn::Vec<D> addends[rows_at_once];
      STRIDA_UNROLLED(i, rows_at_once) {
        sums[i] = hn::Zero(d);
        addends[i] = hn::Mul(hn::Set(d, zero_rows[i][group * zeros.group_stride]),
                             hn::Set(d, work.zero_sign));
      }
      for (int64_t k = first; k < end; k += hn::MaxLanes(d)) {
        hn::Vec<decltype(words)> packed[rows_at_once];
        STRIDA_UNROLLED(i, rows_at_once) {
          hwy::Prefetch(rows[i] + start + k + ahead);
          packed[i] = load_words(d, rows[i] + start + k);
        }
        for (size_t field = 0; field < fields; ++field) {
          const WeightRows::Table& vector = work.fields[field].vector;
          const auto factors =
              hn::LoadU(d, start_of<float>(vector, 0) + group * vector.group_stride + k);
          const auto mask = hn::Set(words, masks_[field]);
          STRIDA_UNROLLED(i, rows_at_once) {
            const auto weights =
                kind == Fields::Plain
                    ? hn::ConvertTo(d, packed[i])
                    : hn::Add(hn::ConvertTo(
                                  d, hn::And(shifted(words, packed[i], shifts_[field]), mask)),
                              addends[i]);
            sums[i] = hn::MulAdd(weights, factors, sums[i]);
          }
        }
      }
      STRIDA_UNROLLED(i, rows_at_once)
      totals[i] =
          hn::MulAdd(sums[i], hn::Set(d, scale_rows[i][group * scales.group_stride]), totals[i]);
    }
    STRIDA_UNROLLED(i, rows_at_once) results[i] += hn::GetLane(hn::SumOfLanes(d, totals[i]));
  }

  const WeightRows& work_;
  Word shifts_[most_fields] = {};
  Word masks_[most_fields] = {};
};

// NOLINTEND(modernize-loop-convert)

template <class Stored, Fields kind>
void weigh_rows(const WeightRows& work, int64_t first, int64_t end) {
  constexpr int64_t widest = 16;
  const Weigher<Stored, kind> weigher(work);
  const bool fills_widest = work.group_length % widest == 0 || work.group_length > 16 * widest;
  for (int64_t top = first; top < end; top += rows_at_once) {
    const int64_t last = std::min(top + rows_at_once, end) - 1;
    // NOLINTNEXTLINE(bugprone-branch-clone): they differ where vectors have 16 lanes.
    fills_widest ? weigher.weigh(hn::CappedTag<float, widest>(), top, last)
                 : weigher.weigh(hn::CappedTag<float, widest / 2>(), top, last);
  }
}

}  // namespace

WeightLoop weight_loop(DType dtype, const WeightForm& form) {
  using std::int8_t, std::uint8_t;
  const bool is_plain = form.fields.size() == 1 && form.fields[0].shift == absent &&
                        form.fields[0].mask == absent && form.zero == absent;
  switch (dtype) {
    case DType::UInt8:
      return is_plain                  ? weigh_rows<uint8_t, Fields::Plain>
             : form.fields.size() == 2 ? weigh_rows<uint8_t, Fields::Two>
                                       : weigh_rows<uint8_t, Fields::Any>;
    case DType::Int8:
      return is_plain ? weigh_rows<int8_t, Fields::Plain> : weigh_rows<int8_t, Fields::Any>;
    case DType::UInt32: return weigh_rows<std::uint32_t, Fields::Any>;
    default: return weigh_rows<std::int32_t, Fields::Any>;
  }
}

}  // namespace strida::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::detail::cpu {

HWY_EXPORT(weight_loop);

WeightLoop find_weight_loop(DType dtype, const WeightForm& form) {
  return HWY_DYNAMIC_DISPATCH(weight_loop)(dtype, form);
}

}  // namespace strida::detail::cpu
#endif
