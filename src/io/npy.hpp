// The `.npy` format, as a file or as a member of a `.npz`.
#pragma once

#include "io/elements.hpp"

namespace strida::detail {

NpyInfo describe_npy(Input& input);
Tensor read_npy(Input& input, const LoadOptions& options);

/// A `.npy` of records, as an archive of its fields.
class RecordReader {
 public:
  /// Of a file that must outlive it.
  explicit RecordReader(const File& file);

  const std::map<std::string, NpyField>& members() const { return header_.fields; }
  Tensor read(const NpyField& field, const LoadOptions& options) const;
  Metadata metadata() const { return {}; }

 private:
  const File& file_;
  int64_t data_start_ = 0;
  NpyHeader header_;
};

/// What a tensor is written as: a header, then these elements in row-major order.
struct NpyContents {
  /// For a dtype other than bfloat16.
  explicit NpyContents(const Tensor& tensor);

  std::string header;
  Tensor elements;
};

}  // namespace strida::detail
