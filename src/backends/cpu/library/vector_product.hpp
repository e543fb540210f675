// What a call of `vector_product_op` hands to its loops, in simd/vector_product_loops.cpp.
#pragma once

#include "ir/library/product.hpp"

namespace strida::detail::cpu {

/// Some columns of one result, summed over some of the terms. Each address is that of its first.
struct VectorPatch {
  const Product& product;
  const void* vectors;
  const void* matrix;
  void* result;
  int64_t depth;
  int64_t columns;
  bool adds = false;  ///< To what the result holds. Only for dense rows.
};

using VectorProductLoop = void (*)(const VectorPatch& patch);

/// For a matrix of a dtype whose columns are dense, or else whose rows are.
VectorProductLoop find_vector_product_loop(DType dtype, bool has_dense_columns);

}  // namespace strida::detail::cpu
