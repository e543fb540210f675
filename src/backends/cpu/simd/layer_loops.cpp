// Convolution and attention, as products with a packed panel. Neither copies out its windows or
// its scores.
#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "backends/cpu/library/layers.hpp"
#include "backends/cpu/simd/loops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/layer_loops.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "backends/cpu/simd/fast_math.hpp"

HWY_BEFORE_NAMESPACE();
namespace strida::detail::cpu::HWY_NAMESPACE {
namespace {

#include "backends/cpu/simd/panels.inc"

/// So much of a panel stays in the first-level cache, beside its sums.
constexpr int64_t panel_depth = 64;

constexpr int64_t keys_at_a_time = 8 * int64_t{strip_rows};

// NOLINTBEGIN(modernize-loop-convert): a counted loop is what the compilers unroll.

template <class T>
void pack_filters(const WindowProduct& work, std::byte* const* buffers, int64_t first,
                  int64_t end) {
  constexpr int64_t width = width_of<T>;
  const int64_t panels = ceil_div(work.outputs, width);
  const int64_t stride = work.output_strides[1];
  for (int64_t item = first; item < end; ++item) {
    const int64_t panel = item / work.terms();
    const int64_t left = panel % panels * width;
    const int64_t columns = std::min(width, work.outputs - left);
    const T* from = reinterpret_cast<const T*>(buffers[1]) +
                    panel / panels * work.group_strides[1] + left * stride +
                    work.filter_terms[item % work.terms()];
    T* to = reinterpret_cast<T*>(buffers[3]) + item * width;
    for (int64_t j = 0; j < columns; ++j) to[j] = from[j * stride];
    std::fill(to + columns, to + width, 0);
  }
}

/// The offsets of some neighbouring points of a nest, in one of its operands.
void list_offsets(const LoopNest& nest, size_t operand, int64_t first, int64_t count,
                  int64_t* offsets) {
  const int64_t length = nest.extents.back();
  const int64_t stride = nest.strides[operand].back();
  for (int64_t i = 0, left = 0; i < count; ++i, --left) {
    offsets[i] = left > 0 ? offsets[i - 1] + stride : nest.offset(operand, first + i);
    if (left == 0) left = length - (first + i) % length;
  }
}

template <class T>
void multiply_windows(const WindowProduct& work, std::byte* const* buffers, int64_t first,
                      int64_t end) {
  constexpr int64_t width = width_of<T>;
  constexpr int64_t tile = WindowProduct::tile;
  const int64_t points = product(work.points.extents);
  const int64_t panels = ceil_div(work.outputs, width);
  const int64_t tiles = ceil_div(points, tile);
  const int64_t step = ceil_div(work.terms(), ceil_div(work.terms(), panel_depth));
  HWY_ALIGN T sums[tile * width];
  int64_t starts[tile];
  int64_t places[tile];
  const PlaneLoop copy = find_plane_loop(sizeof(T));
  for (int64_t item = first; item < end; ++item) {
    const int64_t panel = item % panels;
    const int64_t start = item / panels % tiles * tile;
    const int64_t group = item / panels / tiles;
    const int64_t count = std::min(tile, points - start);
    const int64_t columns = std::min(width, work.outputs - panel * width);
    const T* windows = reinterpret_cast<const T*>(buffers[0]) + group * work.group_strides[0];
    const T* filters =
        reinterpret_cast<const T*>(buffers[3]) + (group * panels + panel) * work.terms() * width;
    list_offsets(work.points, 0, start, count, starts);
    list_offsets(work.points, 2, start, count, places);
    const int64_t stride = work.output_strides[2];
    T* result =
        reinterpret_cast<T*>(buffers[2]) + group * work.group_strides[2] + panel * width * stride;
    for (int64_t done = 0; done < work.terms(); done += step) {
      // The result's lines are far apart, so they are asked for while there is arithmetic to do.
      const int64_t end_column = std::min(done + step, work.terms()) * columns / work.terms();
      for (int64_t j = done * columns / work.terms(); stride != 1 && j < end_column; ++j) {
        for (int64_t i = 0; i < count; i += line_bytes / sizeof(T))
          __builtin_prefetch(result + j * stride + places[i], 1, 2);
      }
      multiply_panel(
          count, [&](int64_t i) { return windows + starts[i]; }, &work.window_terms[done],
          std::min(step, work.terms() - done), filters + done * width, columns, sums, done > 0);
    }
    if (stride == 1) {
      for (int64_t i = 0; i < count; ++i)
        std::copy_n(sums + i * width, columns, result + places[i]);
      continue;
    }
    for (int64_t i = 0, run = 0; i < count; i += run) {
      for (run = 1; i + run < count && places[i + run] == places[i] + run;) ++run;
      copy(result + places[i], sums + i * width, {columns, run, stride, 1, 1, width});
    }
  }
}

/// A row's last vector overlaps the one before. Several vectors of one filter are summed together.
template <class D>
void filter_rows_in(const WindowProduct& work, std::byte* const* buffers, int64_t first,
                    int64_t end) {
  using T = hn::TFromD<D>;
  constexpr int together = 8;
  const D d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const T* filter = nullptr;
  const T* from[together];
  T* to[together];
  int waiting = 0;
  const auto flush = [&]() HWY_ATTR {
    for (; waiting < together; ++waiting) from[waiting] = from[0], to[waiting] = to[0];
    hn::Vec<D> sums[together];
    STRIDA_UNROLLED(i, together) sums[i] = hn::Zero(d);
    for (int64_t k = 0; k < work.terms(); ++k) {
      const auto weight = hn::Set(d, filter[work.filter_terms[k]]);
      const int64_t offset = work.window_terms[k];
      STRIDA_UNROLLED(i, together)
      sums[i] = hn::MulAdd(weight, hn::LoadU(d, from[i] + offset), sums[i]);
    }
    STRIDA_UNROLLED(i, together) hn::StoreU(sums[i], d, to[i]);
    waiting = 0;
  };
  constexpr int64_t listed = 64;
  int64_t offsets[3][listed];
  for (; first < end; first += listed) {
    const int64_t count = std::min(listed, end - first);
    for (size_t i = 0; i < 3; ++i) list_offsets(work.rows, i, first, count, offsets[i]);
    for (int64_t row = 0; row < count; ++row) {
      const T* own = reinterpret_cast<const T*>(buffers[1]) + offsets[1][row];
      if (own != filter && waiting > 0) flush();
      filter = own;
      for (int64_t next = 0; next < work.row_length; next += lanes) {
        const int64_t column = std::min(next, work.row_length - lanes);
        from[waiting] = reinterpret_cast<const T*>(buffers[0]) + offsets[0][row] + column;
        to[waiting] = reinterpret_cast<T*>(buffers[2]) + offsets[2][row] + column;
        if (++waiting == together) flush();
      }
    }
  }
  if (waiting > 0) flush();
}

template <class T, int64_t lanes = lanes_of<T>>
void filter_rows(const WindowProduct& work, std::byte* const* buffers, int64_t first, int64_t end) {
  if constexpr (lanes > shortest_filtered_row) {
    if (work.row_length < lanes) return filter_rows<T, lanes / 2>(work, buffers, first, end);
  }
  filter_rows_in<hn::CappedTag<T, lanes>>(work, buffers, first, end);
}

/// Replaces a row of a panel by `exp(row - shift)`.
template <class T>
HWY_INLINE void exponentiate(T* row, const T* shift) {
  if constexpr (std::is_same_v<T, float>) {
    const hn::ScalableTag<T> d;
    hn::Vec<decltype(d)> x[panel_vectors];
    STRIDA_UNROLLED(j, panel_vectors)
    x[j] = hn::Sub(hn::LoadU(d, row + j * lanes_of<T>), hn::LoadU(d, shift + j * lanes_of<T>));
    // A subnormal weight would slow every product that it is in, and adds nothing to one of 1.
    STRIDA_UNROLLED(j, panel_vectors)
    x[j] = hn::IfThenElse(hn::Lt(x[j], hn::Set(d, -80.0F)), hn::Set(d, -200.0F), x[j]);
    fast_exp<panel_vectors>(x);
    STRIDA_UNROLLED(j, panel_vectors) hn::StoreU(x[j], d, row + j * lanes_of<T>);
  } else {
    for (int64_t j = 0; j < width_of<T>; ++j) row[j] = std::exp(row[j] - shift[j]);
  }
}

/// One panel of queries on its way through the keys, as in Milakov and Gimelshein's online softmax.
/// Each array has a row for each element of a query, key or value, and a lane for each query.
template <class T>
class QueryPanel {
 public:
  QueryPanel(const Attention& work, std::byte* const* buffers)
      : work_(work),
        buffers_(buffers),
        memory_((work.depth + round_up(work.value_depth, strip_rows) + 1) * width),
        queries_(memory_.data() +
                 -reinterpret_cast<uintptr_t>(memory_.data()) % HWY_MAX_BYTES / sizeof(T)),
        sums_(queries_ + work.depth * width),
        columns_(work.depth) {
    for (int64_t k = 0; k < work.depth; ++k) columns_[k] = k;
    for (int64_t k = 0; k < keys_at_a_time; ++k) value_rows_[k] = k * work.strides[2][2];
  }

  void run(int64_t batch, int64_t head, int64_t top) {
    const auto row_of = [&](size_t i, int64_t own_head, int64_t row) {
      const std::array<int64_t, 3>& strides = work_.strides[i];
      return reinterpret_cast<T*>(buffers_[i]) + batch * strides[0] + own_head * strides[1] +
             row * strides[2];
    };
    const int64_t count = std::min(width, work_.queries - top);
    for (int64_t j = 0; j < width; ++j) {
      const T* query = row_of(0, head, top + std::min(j, count - 1));
      for (int64_t k = 0; k < work_.depth; ++k) queries_[k * width + j] = query[k];
    }
    std::fill_n(sums_, round_up(work_.value_depth, strip_rows) * width, 0);
    std::fill_n(peaks_, width, std::numeric_limits<T>::lowest());
    std::fill_n(totals_, width, 0);

    const int64_t key_head = head / work_.heads_per_key;
    const int64_t end = std::min(work_.keys, top + count + work_.reach());
    for (int64_t first = 0; first < end; first += keys_at_a_time) {
      const int64_t keys = std::min(keys_at_a_time, end - first);
      multiply_panel(
          keys, [&](int64_t i) { return row_of(1, key_head, first + i); }, columns_.data(),
          work_.depth, queries_, width, scores_, false);
      const auto scale = static_cast<T>(work_.options.scale());
      for (int64_t i = 0; i < keys * width; ++i) scores_[i] *= scale;
      for (int64_t j = 0; work_.has_bias && j < count; ++j)
        add_bias(row_of(3, head, top + j) + first, keys, j);
      for (int64_t i = keys - 1; i >= 0 && first + i > top + work_.reach(); --i)
        std::fill_n(scores_ + i * width, std::min(width, first + i - top - work_.reach()),
                    left_out);
      weigh(keys);
      const T* values = row_of(2, key_head, first);
      multiply_panel(
          work_.value_depth, [&](int64_t i) { return values + i; }, value_rows_, keys, scores_,
          width, sums_, true);
    }
    for (int64_t j = 0; j < count; ++j) {
      T* result = row_of(work_.strides.size() - 1, head, top + j);
      const T share = 1 / totals_[j];
      for (int64_t k = 0; k < work_.value_depth; ++k) result[k] = sums_[k * width + j] * share;
    }
  }

 private:
  static constexpr int64_t width = width_of<T>;
  static constexpr T left_out = -std::numeric_limits<T>::infinity();

  void add_bias(const T* bias, int64_t keys, int64_t query) {
    for (int64_t i = 0; i < keys; ++i) {
      T& score = scores_[i * width + query];
      score = bias[i] == left_out ? left_out : score + bias[i];
    }
  }

  /// Turns the scores into weights below the highest so far, and scales what was summed to that.
  void weigh(int64_t keys) {
    HWY_ALIGN T fading[width];
    std::copy_n(peaks_, width, fading);
    for (int64_t i = 0; i < keys; ++i) {
      for (int64_t j = 0; j < width; ++j) peaks_[j] = std::max(peaks_[j], scores_[i * width + j]);
    }
    if (!std::equal(peaks_, peaks_ + width, fading)) {
      exponentiate(fading, peaks_);
      for (int64_t j = 0; j < width; ++j) totals_[j] *= fading[j];
      for (T* row = sums_; row < sums_ + work_.value_depth * width; row += width) {
        for (int64_t j = 0; j < width; ++j) row[j] *= fading[j];
      }
    }
    HWY_ALIGN T added[width] = {};
    for (T* row = scores_; row < scores_ + keys * width; row += width) {
      exponentiate(row, peaks_);
      for (int64_t j = 0; j < width; ++j) added[j] += row[j];
    }
    for (int64_t j = 0; j < width; ++j) totals_[j] += added[j];
  }

  const Attention& work_;
  std::byte* const* buffers_;
  std::vector<T> memory_;
  T* queries_;
  T* sums_;
  std::vector<int64_t> columns_;
  int64_t value_rows_[keys_at_a_time];
  HWY_ALIGN T scores_[keys_at_a_time * width];
  HWY_ALIGN T peaks_[width];
  HWY_ALIGN T totals_[width];
};

template <class T>
void attend(const Attention& work, std::byte* const* buffers, int64_t first, int64_t end) {
  const int64_t panels = ceil_div(work.queries, width_of<T>);
  QueryPanel<T> panel(work, buffers);
  for (int64_t item = first; item < end; ++item) {
    // Early and late queries take turns, since under causality the late ones see more.
    const int64_t turn = item % panels;
    const int64_t own = turn % 2 == 0 ? turn / 2 : panels - 1 - turn / 2;
    panel.run(item / panels / work.heads, item / panels % work.heads, own * width_of<T>);
  }
}

// NOLINTEND(modernize-loop-convert)

template <class T>
LayerLoops loops_in() {
  return {pack_filters<T>, multiply_windows<T>, filter_rows<T>, attend<T>, width_of<T>};
}

}  // namespace

LayerLoops layer_loops_for(DType dtype) {
  return dtype == DType::Float32 ? loops_in<float>() : loops_in<double>();
}

}  // namespace strida::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::detail::cpu {

HWY_EXPORT(layer_loops_for);

LayerLoops find_layer_loops(DType dtype) { return HWY_DYNAMIC_DISPATCH(layer_loops_for)(dtype); }

}  // namespace strida::detail::cpu
#endif
