#pragma once

#include <optional>

#include "core/dtypes.hpp"
#include "ir/library/loop_nest.hpp"
#include "ir/library/ops.hpp"

namespace strida::detail {

/// Whether BLAS can take the last two axes as they lie. cuBLAS needs complex elements aligned to
/// their whole size.
bool is_blas_matrix(const Operand& operand);

/// The address of a factor for BLAS, real or complex, in single precision or the dtype's double.
inline const void* blas_factor(DType dtype, bool is_one) {
  static constexpr float singles[2][2] = {{0, 0}, {1, 0}};
  static constexpr double doubles[2][2] = {{0, 0}, {1, 0}};
  const int which = is_one ? 1 : 0;
  return is_double(dtype) ? static_cast<const void*>(doubles[which]) : singles[which];
}

/// A stack of products `c = a * b`.
struct Product {
  struct Matrix {
    int64_t rows;
    int64_t columns;
    int64_t row_stride;
    int64_t column_stride;

    Matrix transposed() const { return {columns, rows, column_stride, row_stride}; }
    /// The distance between columns, if BLAS can take it as column-major.
    std::optional<int64_t> leading() const;
  };

  explicit Product(const LibraryCall& call);
  Product(const Matrix& left, const Matrix& right, const Matrix& result)
      : a(left), b(right), c(result) {}
  int64_t count() const { return product(stack.extents); }

  Matrix a;
  Matrix b;
  Matrix c;
  LoopNest stack;  ///< With the strides of each of the call's buffers.
};

/// A stack as calls of a library that takes one axis of it: each takes the longest, and there is
/// one for each point of the rest.
struct Batches {
  explicit Batches(LoopNest stack);

  LoopNest calls;
  int64_t length = 1;
  IntList steps;  ///< Along that axis, for each buffer.
};

/// The arguments of a column-major `gemm`.
struct Gemm {
  /// Nothing if one of them does not fit in an `int`.
  static std::optional<Gemm> of(const Product& product);

  bool swaps;  ///< It computes the transpose, so its first operand is `b` and its second `a`.
  bool transposes_first;
  bool transposes_second;
  int m;
  int n;
  int k;
  int first_leading;
  int second_leading;
  int result_leading;
};

}  // namespace strida::detail
