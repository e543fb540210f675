#include "core/atomic_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>
#include <utility>

#include "core/text.hpp"

namespace strida::detail {
namespace {

std::filesystem::path follow_links(std::filesystem::path path) {
  constexpr int most_links = 40;  // As the kernel.
  std::error_code error;
  for (int i = 0; i < most_links && std::filesystem::is_symlink(path, error); ++i) {
    path = path.parent_path() / std::filesystem::read_symlink(path, error);
  }
  return path;
}

}  // namespace

AtomicFile::AtomicFile(const char* operation, std::string path)
    : operation_(operation), path_(std::move(path)) {
  if (path_.find('\0') != std::string::npos) {
    fail<IoError>(operation_, "a file name cannot hold a null character");
  }
  struct stat old {};
  const bool replaces = ::stat(path_.c_str(), &old) == 0;
  if (!replaces && errno != ENOENT) fail_with_errno();
  if (replaces && !S_ISREG(old.st_mode)) fail_with("it is not a regular file");
  if (replaces && ::access(path_.c_str(), W_OK) != 0) fail_with_errno();

  const std::filesystem::path destination = follow_links(path_);
  destination_ = destination;
  static std::atomic<unsigned> serial{0};
  while (descriptor_ < 0) {
    temporary_ = destination.parent_path() / text(".strida-", ::getpid(), "-", serial++, ".tmp");
    descriptor_ = ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor_ < 0 && errno != EEXIST) fail_with_errno();
  }
  if (replaces) ::fchmod(descriptor_, old.st_mode & 0777U);
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void AtomicFile::write(const void* data, std::size_t size) {
  const auto* next = static_cast<const char*>(data);
  while (size > 0) {
    const ssize_t written = ::write(descriptor_, next, size);
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) fail_with_errno();
    next += written;
    size -= static_cast<std::size_t>(written);
  }
}

std::int64_t AtomicFile::seek(std::int64_t offset, int whence) {
  const off_t position = ::lseek(descriptor_, offset, whence);
  if (position < 0) fail_with_errno();
  return position;
}

void AtomicFile::reserve(std::int64_t size) {
  if (::fallocate(descriptor_, 0, 0, size) != 0 &&
      (errno != EOPNOTSUPP || ::ftruncate(descriptor_, size) != 0))
    fail_with_errno();
  if (::fsync(descriptor_) != 0) fail_with_errno();
}

void AtomicFile::commit(bool durable) {
  if (durable && ::fsync(descriptor_) != 0) fail_with_errno();
  if (::close(std::exchange(descriptor_, -1)) != 0) fail_with_errno();
  if (std::rename(temporary_.c_str(), destination_.c_str()) != 0) fail_with_errno();
  temporary_.clear();
}

void AtomicFile::fail_with_errno() const {
  const int code = errno;
  fail_with(std::generic_category().message(code), code);
}

void AtomicFile::fail_with(const std::string& cause, int code) const {
  throw IoError(text(operation_, ": cannot write '", path_, "': ", cause), code);
}

}  // namespace strida::detail
