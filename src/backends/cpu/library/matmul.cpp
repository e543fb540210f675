#include "backends/cpu/library/matmul.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>

#include "backends/cpu/library/blas.hpp"
#include "backends/cpu/library/calls.hpp"
#include "backends/cpu/library/share_out.hpp"
#include "runtime/interrupt.hpp"
#include "runtime/thread_pool.hpp"

namespace strida::detail::cpu {
namespace {

constexpr int shortest_shared_side = 1024;

double terms_of(int64_t rows, int64_t columns, int64_t depth) {
  return static_cast<double>(rows * columns) * static_cast<double>(depth);
}

/// The sides of the parts into which each result is cut.
struct Patch {
  /// For each term of its sums. Packing an element costs about as much as 32 multiplications.
  double work(bool packs_rows) const {
    return terms_of(rows, columns, 1) + terms_of((packs_rows ? rows : 0) + columns, 1, 32);
  }

  int64_t rows;
  int64_t columns;
};

/// Shares the patches among threads, and calls `multiply` with the `Tile` of each.
template <class Multiply>
void for_each_patch(const Product& product, DType dtype, std::byte* const* buffers, Patch patch,
                    const Finish& finish, const Multiply& multiply) {
  const int64_t down = ceil_div(product.c.rows, patch.rows);
  const int64_t across = ceil_div(product.c.columns, patch.columns);
  const double terms = terms_of(std::min(product.c.rows, patch.rows),
                                std::min(product.c.columns, patch.columns), product.a.columns);
  share_out(product.count() * down * across, terms, [&](int64_t i) {
    const int64_t top = i / across % down * patch.rows;
    const int64_t left = i % across * patch.columns;
    const auto corner = [&](size_t which, const Product::Matrix& matrix, int64_t row,
                            int64_t column) {
      return buffers[which] + (product.stack.offset(which, i / across / down) +
                               row * matrix.row_stride + column * matrix.column_stride) *
                                  size_of(dtype);
    };
    multiply(Tile{product, corner(0, product.a, top, 0), corner(1, product.b, 0, left),
                  corner(2, product.c, top, left), std::min(patch.rows, product.c.rows - top),
                  std::min(patch.columns, product.c.columns - left), finish});
  });
}

/// As many for each thread, and as square as can be, since each packs its own operands.
Patch patch_for_each_thread(const Product& product, int64_t threads, bool packs_rows) {
  constexpr int64_t unit = 32;
  const double terms = terms_of(product.c.rows, product.c.columns, product.a.columns);
  const auto worth = static_cast<int64_t>(std::min(terms / terms_in_a_task, 1e6)) + 1;
  const int64_t count = product.count();
  const int64_t parts =
      count >= 4 * threads ? 1 : std::min(worth, threads / std::gcd(threads, count));
  Patch best = {product.c.rows, product.c.columns};
  for (int64_t down = 1; down <= parts; ++down) {
    const Patch patch = {round_up(ceil_div(product.c.rows, down), unit),
                         round_up(ceil_div(product.c.columns, parts / down), unit)};
    if (patch.work(packs_rows) < best.work(packs_rows)) best = patch;
  }
  return best;
}

/// No interrupt is seen within a patch, so where one may come, they are short.
Patch interruptible(Patch patch, int64_t depth, int threads) {
  constexpr double most_terms = 0x1p32;  // A fifth of a second for a core, in float64.
  constexpr int64_t shortest_side = 64;
  while (Interruptible::current() != nullptr &&
         terms_of(patch.rows, patch.columns, depth) > most_terms * threads) {
    int64_t& side = patch.rows >= patch.columns ? patch.rows : patch.columns;
    if (side <= shortest_side) break;
    side = round_up(ceil_div(side, 2), 32);
  }
  return patch;
}

void multiply_with_blas(const Product& product, const Gemm& gemm, DType dtype,
                        std::byte* const* buffers) {
  const int64_t count = product.count();
  const int64_t depth = product.a.columns;
  const double terms = terms_of(gemm.m, gemm.n, depth) * static_cast<double>(count);
  const int threads = terms < terms_in_a_task ? 1 : blas_threads(threads_here());
  if (threads == 0) return multiply_in_tiles(product, dtype, buffers);

  // OpenBLAS's threads share what they pack, which pays for large matrices. Otherwise Strida's
  // are at hand, and do not spin on after the call in the way of the next kernel.
  const bool shares = std::min(gemm.m, gemm.n) >= shortest_shared_side &&
                      count < int64_t{4} * threads && blas_has_own_threads();
  const UseBlasThreads inner(shares ? threads : 1);
  const UseThreads outer("matmul", shares ? 1 : threads);
  Patch patch = patch_for_each_thread(product, threads_here(), true);
  patch = interruptible(patch, depth * (is_complex(dtype) ? 4 : 1), shares ? threads : 1);
  for_each_patch(product, dtype, buffers, patch, {}, [&](const Tile& tile) {
    Gemm part = gemm;
    (gemm.swaps ? part.n : part.m) = static_cast<int>(tile.rows);
    (gemm.swaps ? part.m : part.n) = static_cast<int>(tile.columns);
    blas_gemm(dtype, part, tile.a, tile.b, tile.c);
  });
}

/// As measured against OpenBLAS 0.3.21. With AVX-512 that has kernels for small matrices, but takes
/// a lock for many whose second operand is transposed.
bool panels_outrun_blas(const Product& product, DType dtype) {
  const int64_t depth = product.a.columns;
  if (!is_floating(dtype) || product.c.column_stride != 1 || product.c.rows < 12 ||
      product.c.columns < 16 || depth < 8 || tile_vector_bytes() < 32)
    return false;
  if (tile_vector_bytes() == 32) return depth <= 128;
  return std::min({product.c.rows, product.c.columns, depth}) >= 64 ||
         depth <= (product.b.column_stride == 1 ? 32 : 128);
}

bool suits_blas(const Product& product, DType dtype) {
  return !panels_outrun_blas(product, dtype) && Gemm::of(product) && blas_multiplies(dtype);
}

void multiply(const Product& product, DType dtype, std::byte* const* buffers) {
  const std::optional<Gemm> gemm = suits_blas(product, dtype) ? Gemm::of(product) : std::nullopt;
  gemm ? multiply_with_blas(product, *gemm, dtype, buffers)
       : multiply_in_tiles(product, dtype, buffers);
}

/// The second operand has 16-bit floats. Each thread widens a few of its columns at a time, which
/// stay in its cache.
void multiply_widening(const Product& product, DType stored, std::byte* const* buffers) {
  constexpr int64_t cached_elements = 256 << 10;
  const int64_t depth = product.b.rows;
  const int64_t width = std::clamp<int64_t>(
      round_up(std::min(cached_elements / depth, product.c.columns / threads_here()), 32), 64, 512);
  const int64_t across = ceil_div(product.c.columns, width);
  const ElementLoop widen = find_loop(ScalarOp::Cast, stored, DType::Float32);
  const bool by_columns = product.b.row_stride == 1;
  const int threads = blas_multiplies(DType::Float32) ? blas_threads(threads_here()) : 0;
  const UseThreads outer("matmul", threads);
  const auto work = [&](int64_t first, int64_t end) {
    const UseThreads inner("matmul", 1);
    const auto panel = std::make_unique_for_overwrite<float[]>(depth * width);
    Product part = product;
    part.stack.extents.clear();
    part.b.row_stride = by_columns ? 1 : width;
    part.b.column_stride = by_columns ? depth : 1;
    for (int64_t item = first; item < end; ++item) {
      const auto start = [&](size_t i) { return product.stack.offset(i, item / across); };
      const int64_t left = item % across * width;
      part.b.columns = part.c.columns = std::min(width, product.c.columns - left);
      const Product::Matrix lines = by_columns ? product.b.transposed() : product.b;
      const std::byte* from =
          buffers[1] + (start(1) + left * product.b.column_stride) * size_of(stored);
      for (int64_t i = 0; i < (by_columns ? part.b.columns : depth); ++i) {
        widen(&panel[i * (by_columns ? depth : width)],
              from + i * lines.row_stride * size_of(stored), nullptr, nullptr,
              by_columns ? depth : part.b.columns);
      }
      std::byte* const own[] = {
          buffers[0] + start(0) * sizeof(float), reinterpret_cast<std::byte*>(panel.get()),
          buffers[2] + (start(2) + left * product.c.column_stride) * sizeof(float)};
      multiply(part, DType::Float32, own);
    }
  };
  const int64_t items = product.count() * across;
  const int64_t tasks = std::min<int64_t>(items, int64_t{2} * threads_here());
  run_tasks(tasks, [&](int64_t task) { work(task * items / tasks, (task + 1) * items / tasks); });
}

}  // namespace

void multiply_in_tiles(const Product& product, DType dtype, std::byte* const* buffers,
                       const Finish& finish) {
  Patch patch = {128, 256};
  if (is_floating(dtype)) {
    // Rows that few columns share would come from memory no faster than they are used.
    const bool are_rows_costly =
        product.a.column_stride != 1 || product.c.columns < int64_t{256} * threads_here();
    patch = interruptible(patch_for_each_thread(product, threads_here(), are_rows_costly),
                          product.a.columns, 1);
  }
  for_each_patch(product, dtype, buffers, patch, finish, find_tile_loop(dtype));
}

bool uses_blas(const LibraryCall& call) { return suits_blas(Product(call), call.result().dtype); }

std::unique_ptr<Thunk> prepare_matmul(const LibraryCall& call) {
  const Product product(call);
  const DType dtype = call.result().dtype;
  blas_multiplies(dtype);  // A library that cannot be loaded is reported before anything runs.
  if (const DType stored = call.operands[1].dtype; stored != dtype)
    return thunk_of(
        [=](std::byte* const* buffers) { multiply_widening(product, stored, buffers); });
  return thunk_of([=](std::byte* const* buffers) { multiply(product, dtype, buffers); });
}

}  // namespace strida::detail::cpu
