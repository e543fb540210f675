// Products with an epilogue.
#include "backends/cuda/libraries.hpp"

#ifdef STRIDA_CUBLAS_FOLDER
#include <cublasLt.h>

#include "backends/cuda/data_type.hpp"
#include "backends/cuda/places.hpp"
#include "ir/library/layers.hpp"
#include "ir/library/product.hpp"
#include "runtime/registry.hpp"

namespace strida::detail::cuda {
namespace {

struct CublasLt {
  explicit CublasLt(const std::string& name)
      : library("cuBLASLt", places_of(name, STRIDA_CUBLAS_FOLDER, "cublas")) {}

  SharedLibrary library;
  STRIDA_IMPORT(cublasLtCreate);
  STRIDA_IMPORT(cublasLtGetStatusString);
  STRIDA_IMPORT(cublasLtMatmul);
  STRIDA_IMPORT(cublasLtMatmulAlgoGetHeuristic);
  STRIDA_IMPORT(cublasLtMatmulDescInit_internal);
  STRIDA_IMPORT(cublasLtMatmulDescSetAttribute);
  STRIDA_IMPORT(cublasLtMatmulPreferenceInit_internal);
  STRIDA_IMPORT(cublasLtMatmulPreferenceSetAttribute);
  STRIDA_IMPORT(cublasLtMatrixLayoutInit_internal);
};

const CublasLt* cublas_lt() {
  static const CublasLt* const found =
      load_optional<CublasLt>("STRIDA_CUBLASLT", text("libcublasLt.so.", CUBLAS_VER_MAJOR));
  return found;
}

void require_lt(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS)
    fail<DeviceError>("matmul", "cuBLASLt: ", cublas_lt()->cublasLtGetStatusString(status));
}

}  // namespace

/// The result is row-major, so the library computes its transpose, and a row to add is a column.
class Libraries::CublasLtProduct final : public Thunk {
 public:
  CublasLtProduct(Libraries& owner, const LibraryCall& call, const Gemm& gemm)
      : owner_(owner), adds_row_(call.operands[2].layout.rank() == 1) {
    require_lt(cublas_lt()->cublasLtMatmulDescInit_internal(&how_, sizeof(how_), CUBLAS_COMPUTE_32F,
                                                            CUDA_R_32F));
    set(CUBLASLT_MATMUL_DESC_TRANSA, gemm.transposes_first ? CUBLAS_OP_T : CUBLAS_OP_N);
    set(CUBLASLT_MATMUL_DESC_TRANSB, gemm.transposes_second ? CUBLAS_OP_T : CUBLAS_OP_N);
    if (adds_row_) set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    const auto lay_out = [&](cublasLtMatrixLayoutOpaque_t& layout, int rows, int columns,
                             int leading, bool transposes) {
      if (transposes) std::swap(rows, columns);
      require_lt(cublas_lt()->cublasLtMatrixLayoutInit_internal(
          &layout, sizeof(layout), data_type_of(call.result().dtype), rows, columns, leading));
    };
    lay_out(first_, gemm.m, gemm.k, gemm.first_leading, gemm.transposes_first);
    lay_out(second_, gemm.k, gemm.n, gemm.second_leading, gemm.transposes_second);
    lay_out(result_, gemm.m, gemm.n, gemm.result_leading, false);
  }

  /// False if the library has no kernel for it.
  bool choose() {
    const UseContext use(owner_.context_);
    const OutsideCapture outside;
    std::call_once(owner_.cublas_lt_.opened, [&] {
      cublasLtHandle_t made = nullptr;
      require_lt(cublas_lt()->cublasLtCreate(&made));
      owner_.cublas_lt_.handle = made;
    });
    cublasLtMatmulPreferenceOpaque_t wishes;
    require_lt(cublas_lt()->cublasLtMatmulPreferenceInit_internal(&wishes, sizeof(wishes)));
    const auto wish = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
      require_lt(
          cublas_lt()->cublasLtMatmulPreferenceSetAttribute(&wishes, name, &value, sizeof(value)));
    };
    wish(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t{32} << 20);
    // Partial sums stay in float32.
    wish(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
    for (const auto name :
         {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES})
      wish(name, tensor_core_bytes);
    // The library takes the row's alignment from this address, which it does not read.
    if (adds_row_) set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, std::uintptr_t{tensor_core_bytes});
    int found = 0;
    return cublas_lt()->cublasLtMatmulAlgoGetHeuristic(handle(), &how_, &first_, &second_, &result_,
                                                       &result_, &wishes, 1, &choice_,
                                                       &found) == CUBLAS_STATUS_SUCCESS &&
           found == 1;
  }

  std::vector<size_t> workspace_bytes() const override {
    return {std::max<size_t>(choice_.workspaceSize, 1)};
  }

  void run(Queue& queue, std::byte* const* buffers, const uint64_t* /*arguments*/) override {
    const UseContext use(owner_.context_);
    if (adds_row_) set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, buffers[2]);
    require_lt(cublas_lt()->cublasLtMatmul(
        handle(), &how_, blas_factor(DType::Float32, true), buffers[1], &first_, buffers[0],
        &second_, blas_factor(DType::Float32, !adds_row_), buffers[adds_row_ ? 3 : 2], &result_,
        buffers[3], &result_, &choice_.algo, buffers[4], choice_.workspaceSize,
        static_cast<cudaStream_t>(queue.native().handle())));
  }

  size_t bytes() const override { return sizeof(*this); }

 private:
  cublasLtHandle_t handle() const {
    return static_cast<cublasLtHandle_t>(owner_.cublas_lt_.handle);
  }

  template <class T>
  void set(cublasLtMatmulDescAttributes_t name, T value) {
    require_lt(cublas_lt()->cublasLtMatmulDescSetAttribute(
        &how_, name, static_cast<const void*>(&value), sizeof(T)));
  }

  Libraries& owner_;
  bool adds_row_;
  cublasLtMatmulDescOpaque_t how_{};
  cublasLtMatrixLayoutOpaque_t first_{};
  cublasLtMatrixLayoutOpaque_t second_{};
  cublasLtMatrixLayoutOpaque_t result_{};
  cublasLtMatmulHeuristicResult_t choice_{};
};

std::unique_ptr<Thunk> Libraries::prepare_gemm_add(const LibraryCall& call) {
  LibraryCall plain = call;
  plain.operands.pop_back();
  const std::optional<Gemm> gemm = Gemm::of(Product(plain));
  if (!gemm || !gemm->swaps || cublas_lt() == nullptr) return nullptr;
  auto thunk = std::make_unique<CublasLtProduct>(*this, call, *gemm);
  return thunk->choose() ? std::move(thunk) : nullptr;
}

}  // namespace strida::detail::cuda
#else
std::unique_ptr<strida::detail::Thunk> strida::detail::cuda::Libraries::prepare_gemm_add(
    const LibraryCall& /*call*/) {
  return nullptr;
}
#endif
