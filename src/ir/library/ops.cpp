#include "ir/library/ops.hpp"

#include "ir/library/product.hpp"

namespace strida::detail {
namespace {

bool any_layout(size_t /*buffer*/, const Operand& /*operand*/) { return true; }

bool row_major(size_t /*buffer*/, const Operand& operand) {
  return operand.layout.is_contiguous(Order::RowMajor);
}

bool as_blas_takes(size_t /*buffer*/, const Operand& operand) { return is_blas_matrix(operand); }

bool has_dense_vectors(size_t buffer, const Operand& operand) {
  return buffer == 1 ? is_blas_matrix(operand) : operand.layout.strides().back() == 1;
}

bool has_dense_lines(size_t /*buffer*/, const Operand& operand) {
  return operand.layout.strides().back() == 1 && operand.misalignment % size_of(operand.dtype) == 0;
}

}  // namespace

constinit const LibraryOp sort_op = {"sort", row_major};
constinit const LibraryOp search_op = {"searchsorted", row_major};
constinit const LibraryOp compact_op = {"nonzero", row_major};
constinit const LibraryOp scatter_op = {"scatter", any_layout, {2, absent}};
constinit const LibraryOp scatter_add_op = {"scatter_add", any_layout, {2, absent}};
constinit const LibraryOp gemm_op = {"matmul", as_blas_takes};
constinit const LibraryOp vector_product_op = {"matmul", has_dense_vectors};
constinit const LibraryOp normal_product_op = {"matmul", has_dense_lines};

}  // namespace strida::detail
