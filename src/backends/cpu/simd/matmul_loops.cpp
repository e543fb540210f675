// A tile of a matrix product, for the dtypes that BLAS lacks and for machines that lack BLAS.
#include <algorithm>
#include <array>

#include "backends/cpu/simd/loops.hpp"
#include "backends/cpu/simd/scalar_ops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/matmul_loops.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace strida::detail::cpu::HWY_NAMESPACE {
namespace {

// A patch of the result stays in the CPU's registers, and a panel of `b` in its first-level cache.
constexpr int patch_rows = 4;
constexpr int patch_bytes = HWY_MAX_BYTES >= 64 ? 128 : 64;
constexpr int64_t panel_depth = 192;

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
  alignas(64) T panel[panel_depth][width];
  for (int64_t done = 0; done < a.columns; done += panel_depth) {
    const int64_t depth = std::min(panel_depth, a.columns - done);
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
    case DType::Float32: return tile_loop<float>;
    case DType::Float64: return tile_loop<double>;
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

}  // namespace strida::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::detail::cpu {

HWY_EXPORT(tile_loop_for);

TileLoop find_tile_loop(DType dtype) { return HWY_DYNAMIC_DISPATCH(tile_loop_for)(dtype); }

}  // namespace strida::detail::cpu
#endif
