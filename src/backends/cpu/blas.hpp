// OpenBLAS, found at run time.
#pragma once

#include <cstddef>

#include "ir/routine.hpp"

namespace strida::detail::cpu {

struct Blas;

/// Whether OpenBLAS is there, and has a `gemm` for a dtype. It is loaded on first need.
bool blas_multiplies(DType dtype);

/// Only if `blas_multiplies`.
void blas_gemm(DType dtype, const Gemm& gemm, const std::byte* a, const std::byte* b, std::byte* c);

/// Sets how many threads OpenBLAS uses. That is one setting for the process, so the last scope to
/// end puts back what the first found.
class UseBlasThreads {
 public:
  explicit UseBlasThreads(int count);
  UseBlasThreads(const UseBlasThreads&) = delete;
  UseBlasThreads& operator=(const UseBlasThreads&) = delete;
  ~UseBlasThreads();

 private:
  Blas& api_;
};

}  // namespace strida::detail::cpu
