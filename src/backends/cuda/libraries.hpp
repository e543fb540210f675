// NVIDIA's libraries for routines. Each is loaded on first need, and Strida can do without it.
#pragma once

#include <memory>
#include <mutex>

#include "backends/cuda/driver.hpp"
#include "runtime/backend.hpp"

namespace strida::detail::cuda {

/// What one GPU has of them. Like the device, it is never destroyed.
class Libraries {
 public:
  explicit Libraries(Context& context) : context_(context) {}

  /// Null if no library is there that does the routine better than generated code.
  std::unique_ptr<Program> prepare(const Routine& routine);

 private:
  class CublasProduct;

  std::unique_ptr<Program> prepare_sort(const Routine& routine);
  std::unique_ptr<Program> prepare_matmul(const Routine& routine);

  Context& context_;
  /// A handle takes milliseconds and megabytes to make, so all threads and streams share one.
  std::mutex cublas_mutex_;
  void* cublas_handle_ = nullptr;
};

}  // namespace strida::detail::cuda
