#include <algorithm>

#include "backends/cpu/blas.hpp"
#include "backends/cpu/blocking.hpp"
#include "backends/cpu/loops.hpp"
#include "backends/cpu/routines.hpp"
#include "runtime/thread_pool.hpp"

namespace strida::detail::cpu {
namespace {

/// About 20 microseconds of multiplying.
constexpr int64_t terms_in_a_task = 1 << 19;
constexpr int shortest_shared_side = 512;

/// Calls `work(i)` for each `i` in [0, count), each of which has that many terms.
template <class Work>
void share_out(int64_t count, double terms, const Work& work) {
  const double worth = std::min(static_cast<double>(count) * terms / terms_in_a_task, 1e6);
  const int64_t tasks = task_count(std::min(count, static_cast<int64_t>(worth) + 1));
  run_tasks(tasks, [&](int64_t task) {
    for (int64_t i = task * count / tasks; i < (task + 1) * count / tasks; ++i) work(i);
  });
}

double terms_of(int64_t rows, int64_t columns, int64_t depth) {
  return static_cast<double>(rows * columns) * static_cast<double>(depth);
}

std::unique_ptr<Program> with_blas(const Product& product, const Gemm& gemm, DType dtype) {
  return program_of([=](std::byte* const* buffers) {
    // Of the result's longer side, `length` from `start` on.
    const bool by_rows = product.c.rows >= product.c.columns;
    const auto multiply = [&](int64_t i, int64_t start, int64_t length) {
      const auto matrix = [&](size_t which, const Product::Matrix& whole, bool is_cut) {
        const int64_t skip =
            !is_cut ? 0 : start * (by_rows ? whole.row_stride : whole.column_stride);
        return buffers[which] + (product.stack.offset(which, i) + skip) * size_of(dtype);
      };
      Gemm part = gemm;
      (by_rows != gemm.swaps ? part.m : part.n) = static_cast<int>(length);
      blas_gemm(dtype, part, matrix(0, product.a, by_rows), matrix(1, product.b, !by_rows),
                matrix(2, product.c, true));
    };
    const int64_t side = std::max(gemm.m, gemm.n);
    const int64_t count = product.count();
    const int threads = threads_here();
    const double terms = terms_of(gemm.m, gemm.n, gemm.k);
    // OpenBLAS's threads share what they pack, which pays for large matrices. Otherwise Strida's
    // are at hand, and do not spin on after the call in the way of the next kernel.
    if (std::min(gemm.m, gemm.n) >= shortest_shared_side && count < int64_t{4} * threads) {
      const UseBlasThreads all(threads);
      for (int64_t i = 0; i < count; ++i) multiply(i, 0, side);
      return;
    }
    const UseBlasThreads one(1);
    const auto worth = static_cast<int64_t>(std::min(terms / terms_in_a_task, 1e6)) + 1;
    const int64_t length = round_up(
        ceil_div(side, std::min(worth, threads == 1 ? 1 : ceil_div(int64_t{2} * threads, count))),
        32);
    const int64_t parts = ceil_div(side, length);
    share_out(count * parts, terms / static_cast<double>(parts), [&](int64_t i) {
      multiply(i / parts, i % parts * length, std::min(length, side - i % parts * length));
    });
  });
}

std::unique_ptr<Program> in_tiles(const Product& product, DType dtype) {
  const TileLoop loop = find_tile_loop(dtype);
  return program_of([=](std::byte* const* buffers) {
    const int64_t down = ceil_div(product.c.rows, Tile::most_rows);
    const int64_t across = ceil_div(product.c.columns, Tile::most_columns);
    const double terms =
        terms_of(std::min(product.c.rows, Tile::most_rows),
                 std::min(product.c.columns, Tile::most_columns), product.a.columns);
    share_out(product.count() * down * across, terms, [&](int64_t i) {
      const int64_t top = i / across % down * Tile::most_rows;
      const int64_t left = i % across * Tile::most_columns;
      const auto corner = [&](size_t which, const Product::Matrix& matrix, int64_t row,
                              int64_t column) {
        return buffers[which] + (product.stack.offset(which, i / across / down) +
                                 row * matrix.row_stride + column * matrix.column_stride) *
                                    size_of(dtype);
      };
      loop({product, corner(0, product.a, top, 0), corner(1, product.b, 0, left),
            corner(2, product.c, top, left), std::min(Tile::most_rows, product.c.rows - top),
            std::min(Tile::most_columns, product.c.columns - left)});
    });
  });
}

}  // namespace

bool uses_blas(const Routine& routine) {
  return blas_multiplies(routine.result().dtype) && Gemm::of(Product(routine));
}

std::unique_ptr<Program> prepare_matmul(const Routine& routine) {
  const Product product(routine);
  const DType dtype = routine.result().dtype;
  const std::optional<Gemm> gemm = Gemm::of(product);
  return gemm && blas_multiplies(dtype) ? with_blas(product, *gemm, dtype)
                                        : in_tiles(product, dtype);
}

}  // namespace strida::detail::cpu
