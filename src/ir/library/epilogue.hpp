// A matrix product, and element-wise work on its result before that goes to memory.
#pragma once

#include <span>

#include "ir/library/product.hpp"

namespace strida::detail {

/// The attributes of a call of `gemm_epilogue_op`, whose result is the last of some steps. A `Load`
/// among those has only its buffer, and one of buffer 0 gives the product.
Attributes epilogue_attributes(GemmOptions product, std::span<const Instruction> steps);

/// The two halves of a call.
struct Epilogue {
  explicit Epilogue(const LibraryCall& call);

  LibraryCall product;  ///< Of `gemm_op`.
  /// The steps alone, on a product that is in the result's place. It has the call's buffers, and
  /// the result's axes but for those of length 1.
  Kernel kernel;
  int sum = absent;    ///< The instruction that gives the product, in its compute type,
  int value = absent;  ///< and the one that gives the result before it is rounded.
};

}  // namespace strida::detail
