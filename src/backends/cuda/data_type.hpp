#pragma once

#include <library_types.h>

#include "core/dtypes.hpp"

namespace strida::detail::cuda {

/// A floating or complex dtype, as NVIDIA's libraries name it.
inline cudaDataType data_type_of(DType dtype) {
  constexpr cudaDataType types[] = {CUDA_R_16F, CUDA_R_16BF, CUDA_R_32F,
                                    CUDA_R_64F, CUDA_C_32F,  CUDA_C_64F};
  return types[static_cast<size_t>(dtype) - static_cast<size_t>(DType::Float16)];
}

}  // namespace strida::detail::cuda
