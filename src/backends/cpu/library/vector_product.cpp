#include "backends/cpu/library/vector_product.hpp"

#include "backends/cpu/library/calls.hpp"
#include "backends/cpu/library/share_out.hpp"
#include "backends/cpu/simd/loops.hpp"

namespace strida::detail::cpu {

std::unique_ptr<Thunk> prepare_vector_product(const LibraryCall& call) {
  const Product product(call);
  const DType stored = call.operands[1].dtype;
  const int size = size_of(call.result().dtype);
  const int64_t chunks = call.attributes[0];
  const bool has_dense_columns = product.b.row_stride == 1;
  // Sums that run down columns should stay in the first-level cache.
  const int64_t widest = has_dense_columns ? 32 : (16 << 10) / size / ceil_div(product.a.rows, 2);
  const int64_t width =
      round_up(ceil_div(product.c.columns, ceil_div(product.c.columns, widest)), 32);
  const int64_t across = ceil_div(product.c.columns, width);
  return thunk_of([=](std::byte* const* buffers) {
    constexpr double terms_for_a_load = 8;
    const VectorProductLoop loop = find_vector_product_loop(stored, has_dense_columns);
    const int64_t depth = product.a.columns;
    const auto loads = static_cast<double>(width * ceil_div(depth, chunks));
    share_out(product.count() * across, terms_for_a_load * loads, [&](int64_t item) {
      const int64_t matrix = item / across;
      const int64_t chunk = matrix / (product.count() / chunks);
      const int64_t top = depth * chunk / chunks;
      const int64_t left = item % across * width;
      const int64_t corner = top * product.b.row_stride + left * product.b.column_stride;
      loop({product, buffers[0] + (product.stack.offset(0, matrix) + top) * size,
            buffers[1] + (product.stack.offset(1, matrix) + corner) * size_of(stored),
            buffers[2] + (product.stack.offset(2, matrix) + left) * size,
            depth * (chunk + 1) / chunks - top, std::min(width, product.c.columns - left)});
    });
  });
}

std::unique_ptr<Thunk> prepare_normal_product(const LibraryCall& call) {
  const DType dtype = call.result().dtype;
  const int64_t size = size_of(dtype);
  const Layout& layout = call.operands[0].layout;
  const Product::Matrix matrix = {layout.shape()[0], layout.shape()[1], layout.strides()[0], 1};
  const Product::Matrix across = {1, matrix.columns, 0, 1};
  const Product::Matrix down = {1, matrix.rows, 0, 1};
  const Product there(across, matrix.transposed(), down);
  const Product back(down, matrix, across);
  const int64_t chunks = call.attributes[0];
  const int64_t result_pitch = call.result().layout.strides()[0];
  const size_t result = call.operands.size();
  return thunk_of([=](std::byte* const* buffers) {
    constexpr int64_t most_rows = 64;
    const int64_t band =
        std::min(round_up(ceil_div(16 << 10, matrix.columns * size), 4), most_rows);
    const VectorProductLoop weigh = find_vector_product_loop(dtype, true);
    const VectorProductLoop gather = find_vector_product_loop(dtype, false);
    const ElementLoop add = find_loop(ScalarOp::Add, dtype, dtype);
    run_tasks(chunks, [&](int64_t chunk) {
      const int64_t first = matrix.rows * chunk / chunks;
      const int64_t end = matrix.rows * (chunk + 1) / chunks;
      double weights[most_rows];
      for (int64_t top = first; top < end; top += band) {
        const int64_t count = std::min(band, end - top);
        const std::byte* rows = buffers[0] + top * matrix.row_stride * size;
        weigh({there, buffers[1], rows, weights, matrix.columns, count});
        if (result > 2) add(weights, weights, buffers[2] + top * size, nullptr, count);
        gather({back, weights, rows, buffers[result] + chunk * result_pitch * size, count,
                matrix.columns, top > first});
      }
    });
  });
}

}  // namespace strida::detail::cpu
