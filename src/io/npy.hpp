// The `.npy` format, as a file or as a member of a `.npz`.
#pragma once

#include "io/elements.hpp"

namespace strida::detail {

NpyInfo describe_npy(Input& input);
Tensor read_npy(Input& input, const LoadOptions& options);

/// What a tensor is written as: a header, then these elements in row-major order.
struct NpyContents {
  /// For a dtype other than bfloat16.
  explicit NpyContents(const Tensor& tensor);

  std::string header;
  Tensor elements;
};

}  // namespace strida::detail
