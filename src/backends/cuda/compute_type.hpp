#pragma once

#include <cublas_v2.h>

#include "ir/library/product.hpp"

namespace strida::detail::cuda {

/// How cuBLAS is to sum a product that has `GemmOptions`.
inline cublasComputeType_t compute_type_of(const LibraryCall& call) {
  const DType dtype = call.operands[0].dtype;
  if (is_double(dtype)) return CUBLAS_COMPUTE_64F;
  return unpack<GemmOptions>(call.attributes).allows_tf32 && !is_half(dtype)
             ? CUBLAS_COMPUTE_32F_FAST_TF32
             : CUBLAS_COMPUTE_32F;
}

}  // namespace strida::detail::cuda
