// The safetensors format: the length of a JSON header, the header, then each tensor's bytes.
#pragma once

#include <strida/io.hpp>

#include "core/atomic_file.hpp"
#include "io/input.hpp"
#include "io/safetensors_header.hpp"

namespace strida::detail {

class SafetensorsReader {
 public:
  /// Of a regular file, which must outlive it.
  explicit SafetensorsReader(const File& file);

  const std::map<std::string, SafetensorsEntry>& members() const { return header_.entries; }
  Tensor read(const SafetensorsEntry& entry, const LoadOptions& options) const;
  const Metadata& metadata() const { return header_.metadata; }

 private:
  const File& file_;
  int64_t data_start_ = 0;
  SafetensorsHeader header_;
};

/// Of text that is UTF-8, and tensors that are not complex128.
void write_safetensors(AtomicFile& file, const Archive& tensors, const Metadata& metadata);

}  // namespace strida::detail
