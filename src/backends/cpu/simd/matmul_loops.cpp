// A tile of a matrix product, for where OpenBLAS is missing, lacks the dtype or is slower.
#include <algorithm>
#include <array>

#include "backends/cpu/simd/loops.hpp"
#include "backends/cpu/simd/product_room.hpp"
#include "backends/cpu/simd/scalar_ops.hpp"
#include "core/per_thread.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/matmul_loops.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace strida::detail::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

namespace {

#include "backends/cpu/simd/panels.inc"

/// What a strip asks for while it multiplies: a line of each stream for every line of its terms.
template <class T>
using Streams = std::array<const T*, 2>;

// NOLINTBEGIN(modernize-loop-convert): a counted loop is what the compilers unroll.
/// `result[i][j] (+)= rows[i][k] * panel[k][j]`, for a strip's rows and the first few vectors of
/// `j`.
template <class T, int vectors>
HWY_NOINLINE void multiply_long_strip(const T* const* rows, int64_t depth, const T* panel,
                                      T* result, int64_t pitch, bool adds, Streams<T> later) {
  constexpr int64_t per_line = line_bytes / sizeof(T);
  const hn::ScalableTag<T> d;
  hn::Vec<decltype(d)> held[strip_rows][vectors];
  STRIDA_UNROLLED(i, strip_rows)
  STRIDA_UNROLLED(j, vectors) {
    held[i][j] = hn::Zero(d);
    __builtin_prefetch(result + i * pitch + j * lanes_of<T>, 1, 2);
  }
  for (int64_t first = 0; first < depth; first += per_line) {
    __builtin_prefetch(later[0] + first, 0, 2);
    __builtin_prefetch(later[1] + first, 0, 2);
    const int64_t end = std::min(first + per_line, depth);
    for (int64_t k = first; k < end; ++k, panel += width_of<T>) add_term(held, rows, k, panel);
  }
  STRIDA_UNROLLED(i, strip_rows)
  STRIDA_UNROLLED(j, vectors) {
    T* const to = result + i * pitch + j * lanes_of<T>;
    hn::StoreU(adds ? hn::Add(hn::LoadU(d, to), held[i][j]) : held[i][j], d, to);
  }
}
// NOLINTEND(modernize-loop-convert)

/// A product of real floats. A block of `b` is packed into panels that stay in the second-level
/// cache. A few rows of `a` at a time stay in the first, and go by all of those.
template <class T>
class PanelProduct {
 public:
  explicit PanelProduct(const Tile& tile)
      : tile_(tile), a_(tile.product.a), b_(tile.product.b), c_(tile.product.c) {}

  void run() {
    const int64_t step = ceil_div(a_.columns, ceil_div(a_.columns, ProductRoom::depth));
    // With few terms the block is wider, so that the result is written in longer pieces.
    constexpr int64_t widest = 8;
    const int64_t block_columns =
        std::min<int64_t>(ProductRoom::depth / step, widest) * ProductRoom::row_bytes / sizeof(T);
    for (int64_t left = 0; left < tile_.columns; left += block_columns) {
      const int64_t columns = std::min(block_columns, tile_.columns - left);
      for (done_ = 0; done_ < a_.columns; done_ += step) {
        depth_ = std::min(step, a_.columns - done_);
        pack(left, columns);
        for (int64_t top = 0; top < tile_.rows; top += ProductRoom::rows)
          multiply_rows(top, left, columns);
      }
    }
  }

 private:
  static constexpr int64_t width = width_of<T>;

  T* panel(int64_t column) const { return reinterpret_cast<T*>(room_.panels) + column * depth_; }

  void pack(int64_t left, int64_t columns) const {
    const T* from =
        static_cast<const T*>(tile_.b) + done_ * b_.row_stride + left * b_.column_stride;
    if (columns % width != 0) std::fill_n(panel(columns / width * width), depth_ * width, 0);
    // Its memory is read in long pieces, whichever way it lies.
    const int64_t rows = b_.column_stride == 1 ? 8 : depth_;
    for (int64_t k = 0; k < depth_; k += rows) {
      for (int64_t j = 0; j < columns; j += width) {
        copy_(panel(j) + k * width, from + k * b_.row_stride + j * b_.column_stride,
              {std::min(rows, depth_ - k), std::min(width, columns - j), width, 1, b_.row_stride,
               b_.column_stride});
      }
    }
  }

  void multiply_rows(int64_t top, int64_t left, int64_t columns) {
    const int64_t count = std::min(ProductRoom::rows, tile_.rows - top);
    const T* rows = static_cast<const T*>(tile_.a) + top * a_.row_stride + done_ * a_.column_stride;
    int64_t pitch = a_.row_stride;
    if (a_.column_stride != 1) {
      pitch = ProductRoom::pitch_bytes / sizeof(T);
      copy_(room_.turned, rows, {count, depth_, pitch, 1, a_.row_stride, a_.column_stride});
      rows = reinterpret_cast<const T*>(room_.turned);
    }
    T* const result = static_cast<T*>(tile_.c) + top * c_.row_stride + left * c_.column_stride;
    constexpr int64_t finished_bytes = 32 << 10;  // At a time.
    const bool finishes = tile_.finish.run && done_ + depth_ == a_.columns;
    for (int64_t i = 0, waiting = 0; i < count;) {
      const int64_t own = std::min<int64_t>(strip_rows, count - i);
      multiply_by_block(rows + i * pitch, pitch, result + i * c_.row_stride, own, columns);
      i += own;
      waiting += own;
      if (finishes && (i == count || waiting * columns * int64_t{sizeof(T)} >= finished_bytes)) {
        tile_.finish.run(result + (i - waiting) * c_.row_stride, waiting, columns);
        waiting = 0;
      }
    }
  }

  void multiply_by_block(const T* first, int64_t pitch, T* result, int64_t count, int64_t columns) {
    const T* rows[strip_rows];
    for (int64_t i = 0; i < strip_rows; ++i) rows[i] = first + std::min(i, count - 1) * pitch;
    const auto next_row = [&](int64_t i) {
      return first + (i < strip_rows ? strip_rows + i : 0) * pitch;
    };
    for (int64_t j = 0; j < columns; j += width) {
      const int64_t own = std::min(width, columns - j);
      const auto multiply = 2 * own <= width ? multiply_long_strip<T, panel_vectors / 2>
                                             : multiply_long_strip<T, panel_vectors>;
      if (tile_.finish.operand_distance != 0 && done_ + depth_ == a_.columns)
        ask_for_operand(result + j);
      const Streams<T> later = {next_row(j / width * 2), next_row(j / width * 2 + 1)};
      if (count == strip_rows && own == width && c_.column_stride == 1) {
        multiply(rows, depth_, panel(j), result + j, c_.row_stride, done_ > 0, later);
      } else {
        multiply(rows, depth_, panel(j), sums_, width, false, later);
        add_sums(result + j * c_.column_stride, count, own);
      }
    }
  }

  void ask_for_operand(const T* result) const {
    constexpr int lines = (width * sizeof(T) + line_bytes - 1) / line_bytes;
    const auto* first = reinterpret_cast<const std::byte*>(result) + tile_.finish.operand_distance;
    STRIDA_UNROLLED(i, strip_rows)
    STRIDA_UNROLLED(j, lines)
    __builtin_prefetch(first + i * c_.row_stride * sizeof(T) + j * size_t{line_bytes}, 0, 2);
  }

  void add_sums(T* result, int64_t count, int64_t columns) const {
    if (done_ == 0)
      return copy_(result, sums_, {count, columns, c_.row_stride, c_.column_stride, width, 1});
    for (int64_t i = 0; i < count; ++i, result += c_.row_stride) {
      for (int64_t j = 0; j < columns; ++j) result[j * c_.column_stride] += sums_[i * width + j];
    }
  }

  HWY_ALIGN T sums_[strip_rows * width];
  const Tile& tile_;
  const Product::Matrix a_, b_, c_;
  const PlaneLoop copy_ = find_plane_loop(sizeof(T));
  ProductRoom& room_ = per_thread<ProductRoom>();
  int64_t done_ = 0;   ///< How many terms came before the packed block,
  int64_t depth_ = 0;  ///< and how many it has.
};

template <class T>
void panel_loop(const Tile& tile) {
  PanelProduct<T>(tile).run();
}

// For the other dtypes, a patch of the result stays in the CPU's registers, and a panel of `b` in
// its first-level cache.
constexpr int patch_rows = 4;
constexpr int patch_bytes = HWY_MAX_BYTES >= 64 ? 128 : 64;
constexpr int64_t patch_depth = 192;

template <class T>
HWY_INLINE T multiply_add(T a, T b, T sum) {
  if constexpr (std::is_integral_v<T>) {
    return compute<ScalarOp::Add>(compute<ScalarOp::Multiply>(a, b), sum);
  } else {
    return a * b + sum;
  }
}

template <class T, int width>
HWY_NOINLINE void multiply_patch(const T* const (&rows)[patch_rows], int64_t step,
                                 const T (*panel)[width], int64_t depth,
                                 T (&out)[patch_rows][width]) {
  T sums[patch_rows][width] = {};
  for (int64_t k = 0; k < depth; ++k) {
#pragma GCC unroll 4
    for (int i = 0; i < patch_rows; ++i) {
      const T factor = rows[i][k * step];
#pragma GCC unroll 1
      for (int j = 0; j < width; ++j) sums[i][j] = multiply_add(factor, panel[k][j], sums[i][j]);
    }
  }
  std::copy_n(&sums[0][0], patch_rows * width, &out[0][0]);
}

template <class T>
void tile_loop(const Tile& tile) {
  constexpr int width = patch_bytes / sizeof(T);
  const auto [a, b, c] = std::array{tile.product.a, tile.product.b, tile.product.c};
  alignas(64) T panel[patch_depth][width];
  for (int64_t done = 0; done < a.columns; done += patch_depth) {
    const int64_t depth = std::min(patch_depth, a.columns - done);
    for (int64_t left = 0; left < tile.columns; left += width) {
      const int64_t columns = std::min<int64_t>(width, tile.columns - left);
      const T* from = static_cast<const T*>(tile.b) + done * b.row_stride + left * b.column_stride;
      for (int64_t k = 0; k < depth; ++k) {
        for (int j = 0; j < width; ++j)
          panel[k][j] = j < columns ? from[k * b.row_stride + j * b.column_stride] : T{};
      }
      for (int64_t top = 0; top < tile.rows; top += patch_rows) {
        const T* rows[patch_rows];
        for (int i = 0; i < patch_rows; ++i) {
          rows[i] = static_cast<const T*>(tile.a) + done * a.column_stride +
                    std::min(top + i, tile.rows - 1) * a.row_stride;
        }
        T sums[patch_rows][width];
        multiply_patch<T, width>(rows, a.column_stride, panel, depth, sums);
        for (int i = 0; i < std::min<int64_t>(patch_rows, tile.rows - top); ++i) {
          T* to = static_cast<T*>(tile.c) + (top + i) * c.row_stride + left * c.column_stride;
          for (int64_t j = 0; j < columns; ++j, to += c.column_stride)
            *to = done == 0 ? sums[i][j] : static_cast<T>(*to + sums[i][j]);
        }
      }
    }
  }
}

}  // namespace

TileLoop tile_loop_for(DType dtype) {
  switch (dtype) {
    case DType::Float32: return panel_loop<float>;
    case DType::Float64: return panel_loop<double>;
    case DType::Complex64: return tile_loop<ComplexOf<float>>;
    case DType::Complex128: return tile_loop<ComplexOf<double>>;
    default: break;
  }
  switch (size_of(dtype)) {  // Wrapping arithmetic takes no notice of the sign.
    case 1: return tile_loop<std::uint8_t>;
    case 2: return tile_loop<std::uint16_t>;
    case 4: return tile_loop<std::uint32_t>;
    default: return tile_loop<uint64_t>;
  }
}

int vector_bytes() { return HWY_MAX_BYTES; }

}  // namespace strida::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::detail::cpu {

HWY_EXPORT(tile_loop_for);
HWY_EXPORT(vector_bytes);

int tile_vector_bytes() { return HWY_DYNAMIC_DISPATCH(vector_bytes)(); }

TileLoop find_tile_loop(DType dtype) { return HWY_DYNAMIC_DISPATCH(tile_loop_for)(dtype); }

}  // namespace strida::detail::cpu
#endif
