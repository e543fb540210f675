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
    const auto multiply = [&](int64_t i) {
      const auto matrix = [&](size_t which) {
        return buffers[which] + product.stack.offset(which, i) * size_of(dtype);
      };
      blas_gemm(dtype, gemm, matrix(0), matrix(1), matrix(2));
    };
    // Threads that each have their own matrices never wait for one another. What is left over goes
    // to OpenBLAS's threads, if it is large enough for them.
    const double terms = terms_of(gemm.m, gemm.n, gemm.k);
    const int64_t count = product.count();
    const int threads = threads_here();
    const bool is_large = terms >= 64.0 * terms_in_a_task * threads;
    const int64_t left_over = is_large || count == 1 ? count % threads : 0;
    if (count > left_over) {
      const UseBlasThreads one(1);
      share_out(count - left_over, terms, multiply);
    }
    if (left_over == 0) return;
    const UseBlasThreads all(threads);
    for (int64_t i = count - left_over; i < count; ++i) multiply(i);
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
