// Moving a tensor's elements between any device and a file, a piece at a time.
#pragma once

#include <span>
#include <vector>

#include <strida/io.hpp>

#include "core/atomic_file.hpp"
#include "io/input.hpp"
#include "io/npy_header.hpp"

namespace strida::detail {

/// Reads the dense elements that a header describes. Their size is checked before they get memory.
Tensor read_elements(Input& input, const NpyHeader& header, const LoadOptions& options);

/// A new dense tensor, made read-only if it stands for a mapped one.
Tensor as_loaded(const Tensor& tensor, const LoadOptions& options);

/// Gives a tensor's bytes in row-major order.
class Pieces {
 public:
  explicit Pieces(const Tensor& tensor);
  /// Empty at the end. The bytes last until the next call.
  std::span<const std::byte> next();

 private:
  void cut(const Tensor& tensor);

  std::vector<Tensor> views_;
  size_t done_ = 0;
  Tensor held_;
};

/// Writes them all.
void write_elements(AtomicFile& file, const Tensor& tensor);

inline int64_t bytes_in(const Tensor& tensor) {
  return tensor.size() * static_cast<int64_t>(tensor.element_size());
}

}  // namespace strida::detail
