#include "backends/cpu/blas.hpp"

#include <mutex>

#include "core/spin_lock.hpp"
#include "runtime/shared_library.hpp"

namespace strida::detail::cpu {

/// `cblas_?gemm`, which takes real factors by value and complex ones by address.
template <class Factor>
using GemmFunction = void(int order, int first_form, int second_form, int m, int n, int k,
                          Factor alpha, const void* a, int lda, const void* b, int ldb, Factor beta,
                          void* c, int ldc);

struct Blas {
  explicit Blas(const std::string& name) : library("OpenBLAS", {name}) {}

  SharedLibrary library;
  GemmFunction<float>* sgemm = library.find<GemmFunction<float>>("cblas_sgemm");
  GemmFunction<double>* dgemm = library.find<GemmFunction<double>>("cblas_dgemm");
  GemmFunction<const void*>* cgemm = library.find<GemmFunction<const void*>>("cblas_cgemm");
  GemmFunction<const void*>* zgemm = library.find<GemmFunction<const void*>>("cblas_zgemm");
  int (*get_threads)() = library.find<int()>("openblas_get_num_threads");
  void (*set_threads)(int) = library.find<void(int)>("openblas_set_num_threads");

  SpinLock lock;
  int scopes = 0;
  int threads_found = 0;
};

namespace {

Blas* blas() {
  static Blas* const found = load_optional<Blas>("STRIDA_OPENBLAS", "libopenblas.so.0");
  return found;
}

template <class Factor>
void call(GemmFunction<Factor>* function, Factor one, Factor zero, const Gemm& gemm, const void* a,
          const void* b, void* c) {
  constexpr int column_major = 102;
  constexpr int as_it_is = 111;
  constexpr int transposed = 112;
  function(column_major, gemm.transposes_first ? transposed : as_it_is,
           gemm.transposes_second ? transposed : as_it_is, gemm.m, gemm.n, gemm.k, one,
           gemm.swaps ? b : a, gemm.first_leading, gemm.swaps ? a : b, gemm.second_leading, zero, c,
           gemm.result_leading);
}

}  // namespace

bool blas_multiplies(DType dtype) { return dtype >= DType::Float32 && blas() != nullptr; }

void blas_gemm(DType dtype, const Gemm& gemm, const std::byte* a, const std::byte* b,
               std::byte* c) {
  static constexpr float singles[] = {1, 0, 0};
  static constexpr double doubles[] = {1, 0, 0};
  switch (dtype) {
    case DType::Float32: return call(blas()->sgemm, 1.0F, 0.0F, gemm, a, b, c);
    case DType::Float64: return call(blas()->dgemm, 1.0, 0.0, gemm, a, b, c);
    case DType::Complex64:
      return call<const void*>(blas()->cgemm, singles, singles + 1, gemm, a, b, c);
    default: return call<const void*>(blas()->zgemm, doubles, doubles + 1, gemm, a, b, c);
  }
}

UseBlasThreads::UseBlasThreads(int count) : api_(*blas()) {
  const std::lock_guard lock(api_.lock);
  if (api_.scopes++ == 0) api_.threads_found = api_.get_threads();
  if (api_.get_threads() != count) api_.set_threads(count);
}

UseBlasThreads::~UseBlasThreads() {
  const std::lock_guard lock(api_.lock);
  if (--api_.scopes == 0 && api_.get_threads() != api_.threads_found)
    api_.set_threads(api_.threads_found);
}

}  // namespace strida::detail::cpu
