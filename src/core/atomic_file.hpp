#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace strida::detail {

/// Writes a file beside its destination and renames it into place, so that readers see the old
/// contents or the new and never a part. Every method throws `IoError`.
class AtomicFile {
 public:
  AtomicFile(const char* operation, std::string path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  /// Removes what was written, unless it was committed.
  ~AtomicFile();

  void write(const void* data, std::size_t size);
  /// As `lseek`.
  std::int64_t seek(std::int64_t offset, int whence);
  /// For others to write the rest: claims the room for a whole size, and stores what it has.
  void reserve(std::int64_t size);
  const std::string& temporary() const { return temporary_; }
  /// Renames the file into place. If `durable`, its bytes reach the disk first.
  void commit(bool durable);
  /// Throws the error that names the operation and the file.
  [[noreturn]] void fail_with(const std::string& cause, int code = 0) const;

 private:
  [[noreturn]] void fail_with_errno() const;

  const char* operation_;
  std::string path_;
  std::string destination_;  ///< The path with links followed, so that a link stays a link.
  std::string temporary_;
  int descriptor_ = -1;
};

}  // namespace strida::detail
