#pragma once

#include <span>

#include "ir/kernel.hpp"

namespace strida::detail {

/// Whether `STRIDA_VERIFY` asks for each new graph and kernel to be verified.
bool is_verifying();

/// Whether an op takes operands of these dtypes, and gives that one from them.
bool is_well_typed(ScalarOp op, std::span<const DType> operands, DType result);

/// Throws an `Error` that names the first rule of kernel.hpp that is broken, and prints the kernel.
void verify(const Kernel& kernel);

}  // namespace strida::detail
