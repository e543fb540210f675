#pragma once

#include "backends/cpu/simd/loops.hpp"

namespace strida::detail::cpu {

/// Shares a product among the threads, without OpenBLAS. Each gives `finish` its parts while they
/// are in its cache.
void multiply_in_tiles(const Product& product, DType dtype, std::byte* const* buffers,
                       const Finish& finish = {});

}  // namespace strida::detail::cpu
