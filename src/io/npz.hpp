// The `.npz` format: a zip archive of `.npy` files.
#pragma once

#include <strida/io.hpp>

#include "core/atomic_file.hpp"
#include "io/input.hpp"

struct zip;

namespace strida::detail {

class NpzReader {
 public:
  /// Of a regular file, which must outlive it.
  explicit NpzReader(const File& file);

  /// Each member's number in the archive, by its name without ".npy".
  const std::map<std::string, uint64_t>& members() const { return members_; }
  Tensor read(uint64_t member, const LoadOptions& options) const;
  Metadata metadata() const { return {}; }

 private:
  /// A member's bytes, whose checksum is tested at their end.
  Input open(uint64_t member, int64_t size) const;

  std::unique_ptr<::zip, void (*)(::zip*)> archive_;
  std::map<std::string, uint64_t> members_;
};

/// Of names that are UTF-8 with no null, and tensors that `.npy` can hold.
void write_npz(AtomicFile& file, const Archive& tensors, bool compress);

}  // namespace strida::detail
