#include "backends/cuda/libraries.hpp"

#ifdef STRIDA_CUBLAS_FOLDER
#include <cublas_v2.h>

#include <algorithm>

#include "backends/cuda/compute_type.hpp"
#include "backends/cuda/data_type.hpp"
#include "backends/cuda/places.hpp"
#include "core/heap_bytes.hpp"
#include "ir/library/product.hpp"

namespace strida::detail::cuda {
namespace {

struct Cublas {
  explicit Cublas(const std::string& name)
      : library("cuBLAS", places_of(name, STRIDA_CUBLAS_FOLDER, "cublas")) {}

  SharedLibrary library;
  STRIDA_IMPORT(cublasCreate);
  STRIDA_IMPORT(cublasGetStatusString);
  STRIDA_IMPORT(cublasSetMathMode);
  STRIDA_IMPORT(cublasSetStream);
  STRIDA_IMPORT(cublasSetWorkspace);

  // The header overloads this name.
  using Multiply = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int,
                                  int, const void*, const void*, cudaDataType, int, long long,
                                  const void*, cudaDataType, int, long long, const void*, void*,
                                  cudaDataType, int, long long, int, cublasComputeType_t,
                                  cublasGemmAlgo_t);
  Multiply* const multiply = library.find<Multiply>("cublasGemmStridedBatchedEx");
};

const Cublas* cublas() {
  static const Cublas* const found =
      load_optional<Cublas>("STRIDA_CUBLAS", text("libcublas.so.", CUBLAS_VER_MAJOR));
  return found;
}

void require(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_ALLOC_FAILED)
    fail<OutOfMemory>("matmul", "cuBLAS has no room to start");
  if (status != CUBLAS_STATUS_SUCCESS)
    fail<DeviceError>("matmul", "cuBLAS: ", cublas()->cublasGetStatusString(status));
}

cublasOperation_t form_of(bool transposes) { return transposes ? CUBLAS_OP_T : CUBLAS_OP_N; }

}  // namespace

class Libraries::CublasProduct final : public Thunk {
 public:
  CublasProduct(Libraries& owner, const LibraryCall& call, const Gemm& gemm)
      : owner_(owner),
        gemm_(gemm),
        batches_(Product(call).stack),
        in_(call.operands[0].dtype),
        out_(call.result().dtype),
        compute_(compute_type_of(call)),
        // Room to split long sums among blocks, up to what NVIDIA advises for an H100.
        workspace_bytes_(std::clamp<int64_t>(64 * call.result().layout.size(), 4 << 20, 32 << 20)) {
  }

  std::vector<size_t> workspace_bytes() const override { return {workspace_bytes_}; }

  void run(Queue& queue, std::byte* const* buffers, const uint64_t* /*arguments*/) override {
    constexpr int64_t largest_batch = 1 << 30;

    const UseContext use(owner_.context_);
    const std::lock_guard lock(owner_.cublas_mutex_);
    const Cublas& api = *cublas();
    cublasHandle_t handle = open(api);
    require(api.cublasSetStream(handle, static_cast<cudaStream_t>(queue.native().handle())));
    require(api.cublasSetWorkspace(handle, buffers[3], workspace_bytes_));

    const size_t first = gemm_.swaps ? 1 : 0;
    const size_t second = 1 - first;
    for (int64_t point = 0; point < product(batches_.calls.extents); ++point) {
      for (int64_t done = 0; done < batches_.length; done += largest_batch) {
        const auto matrix = [&](size_t i) {
          return buffers[i] + (batches_.calls.offset(i, point) + done * batches_.steps[i]) *
                                  size_of(i == 2 ? out_ : in_);
        };
        require(api.multiply(
            handle, form_of(gemm_.transposes_first), form_of(gemm_.transposes_second), gemm_.m,
            gemm_.n, gemm_.k, blas_factor(in_, true), matrix(first), data_type_of(in_),
            gemm_.first_leading, batches_.steps[first], matrix(second), data_type_of(in_),
            gemm_.second_leading, batches_.steps[second], blas_factor(in_, false), matrix(2),
            data_type_of(out_), gemm_.result_leading, batches_.steps[2],
            static_cast<int>(std::min(largest_batch, batches_.length - done)), compute_,
            CUBLAS_GEMM_DEFAULT));
      }
    }
  }

  size_t bytes() const override { return sizeof(*this) + heap_bytes(batches_.calls.strides); }

 private:
  cublasHandle_t open(const Cublas& api) {
    auto handle = static_cast<cublasHandle_t>(owner_.cublas_handle_);
    if (handle != nullptr) return handle;
    const OutsideCapture outside;
    require(api.cublasCreate(&handle));
    owner_.cublas_handle_ = handle;
    // Partial sums of 16-bit floats stay in float32.
    require(api.cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
    return handle;
  }

  Libraries& owner_;
  Gemm gemm_;
  Batches batches_;
  DType in_;
  DType out_;
  cublasComputeType_t compute_;
  size_t workspace_bytes_;
};

std::unique_ptr<Thunk> Libraries::prepare_matmul(const LibraryCall& call) {
  const std::optional<Gemm> gemm = Gemm::of(Product(call));
  if (!gemm || !is_inexact(call.result().dtype) || cublas() == nullptr) return nullptr;
  return std::make_unique<CublasProduct>(*this, call, *gemm);
}

}  // namespace strida::detail::cuda
#else
std::unique_ptr<strida::detail::Thunk> strida::detail::cuda::Libraries::prepare_matmul(
    const LibraryCall& /*call*/) {
  return nullptr;
}
#endif
