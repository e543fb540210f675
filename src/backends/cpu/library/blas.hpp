// OpenBLAS, found at run time.
#pragma once

#include <cstddef>
#include <string>

#include "ir/library/product.hpp"

namespace strida::detail::cpu {

struct Blas;

/// Whether OpenBLAS is there, has a `gemm` for a dtype, and has room to work. It is loaded on first
/// need.
bool blas_multiplies(DType dtype);

// The rest are only for after `blas_multiplies` has held.

/// How many of the threads wanted can be inside it at once. It may be 0.
int blas_threads(int wanted);

/// Whether it may share a call among threads of its own.
bool blas_has_own_threads();

/// Any number of threads may call it; some may wait.
void blas_gemm(DType dtype, const Gemm& gemm, const void* a, const void* b, void* c);

/// Any other function of it, to be cast to its type and called `InsideBlas`. Throws `DeviceError`.
using FortranFunction = void();
FortranFunction* find_in_blas(const std::string& name);

/// A thread's time inside OpenBLAS, for which it may have to wait.
class InsideBlas {
 public:
  InsideBlas();
  InsideBlas(const InsideBlas&) = delete;
  InsideBlas& operator=(const InsideBlas&) = delete;
  ~InsideBlas();

 private:
  Blas& api_;
  int team_ = 0;
};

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
