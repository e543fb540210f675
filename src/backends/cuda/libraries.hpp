// NVIDIA's libraries for library calls. Each is loaded on first need, and Strida can do without it.
#pragma once

#include <memory>
#include <mutex>

#include "backends/cuda/driver.hpp"
#include "runtime/backend.hpp"

namespace strida::detail::cuda {

/// As `DeviceInfo::transforms`.
bool cufft_takes(std::span<const FftPass> passes);
/// As `DeviceInfo::has_lapack`.
bool has_cusolver();

/// What one GPU has of them. Like the device, it is never destroyed.
class Libraries {
 public:
  explicit Libraries(Context& context) : context_(context) {}

  /// Null if no library is there that does the library call better than generated code.
  std::unique_ptr<Thunk> prepare(const LibraryCall& call);
  /// The library that `prepare` would choose, or null.
  const char* name_for(const LibraryCall& call);

 private:
  class CublasProduct;
  class CublasLtProduct;
  class CudnnCall;
  class CusolverCall;

  std::unique_ptr<Thunk> prepare_sort(const LibraryCall& call);
  std::unique_ptr<Thunk> prepare_matmul(const LibraryCall& call);
  std::unique_ptr<Thunk> prepare_gemm_epilogue(const LibraryCall& call);
  std::unique_ptr<Thunk> prepare_transform(const LibraryCall& call);
  std::unique_ptr<Thunk> prepare_lapack(const LibraryCall& call);
  std::unique_ptr<Thunk> prepare_layer(const LibraryCall& call);

  Context& context_;
  /// A handle takes milliseconds and megabytes to make, so all threads and streams share one.
  std::mutex cublas_mutex_;
  void* cublas_handle_ = nullptr;
  struct {
    std::once_flag opened;
    void* handle = nullptr;
  } cublas_lt_;
  std::mutex cudnn_mutex_;
  void* cudnn_handle_ = nullptr;
  struct {
    std::mutex mutex;
    void* handle = nullptr;
    void* params = nullptr;
    void* blas = nullptr;
  } solver_;
};

}  // namespace strida::detail::cuda
