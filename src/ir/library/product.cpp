#include "ir/library/product.hpp"

#include <algorithm>
#include <utility>

namespace strida::detail {
namespace {

Product::Matrix matrix_of(const Layout& layout) {
  const size_t row = layout.shape().size() - 2;
  return {layout.shape()[row], layout.shape()[row + 1], layout.strides()[row],
          layout.strides()[row + 1]};
}

}  // namespace

bool is_blas_matrix(const Operand& operand) {
  const Product::Matrix matrix = matrix_of(operand.layout);
  return (matrix.leading() || matrix.transposed().leading()) &&
         operand.misalignment % size_of(operand.dtype) == 0;
}

std::optional<int64_t> Product::Matrix::leading() const {
  if (rows > 1 && row_stride != 1) return std::nullopt;
  if (columns == 1) return rows;
  return column_stride >= rows ? std::optional(column_stride) : std::nullopt;
}

Product::Product(const LibraryCall& call)
    : a(matrix_of(call.operands[0].layout)),
      b(matrix_of(call.operands[1].layout)),
      c(matrix_of(call.result().layout)),
      stack(stack_of(call)) {}

Batches::Batches(LoopNest stack) : calls(std::move(stack)), steps(filled(calls.strides.size(), 0)) {
  if (calls.extents.empty()) return;
  const auto longest = std::ranges::max_element(calls.extents) - calls.extents.begin();
  length = std::exchange(calls.extents[longest], 1);
  for (size_t i = 0; i < steps.size(); ++i) steps[i] = calls.strides[i][longest];
}

std::optional<Gemm> Gemm::of(const Product& product) {
  const bool swaps = !product.c.leading();
  const Product::Matrix first = swaps ? product.b.transposed() : product.a;
  const Product::Matrix second = swaps ? product.a.transposed() : product.b;
  bool fits = true;
  const auto narrow = [&](int64_t value) {
    fits &= value <= INT32_MAX;
    return static_cast<int>(value);
  };
  const auto leading = [&](const Product::Matrix& matrix) {
    return narrow(matrix.leading().value_or(matrix.transposed().leading().value_or(INT64_MAX)));
  };
  const Gemm gemm = {swaps,
                     !first.leading(),
                     !second.leading(),
                     narrow(first.rows),
                     narrow(second.columns),
                     narrow(first.columns),
                     leading(first),
                     leading(second),
                     leading(product.c)};
  return fits ? std::optional(gemm) : std::nullopt;
}

}  // namespace strida::detail
