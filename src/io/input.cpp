#include "io/input.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "core/text.hpp"

namespace strida::detail {
namespace {

[[noreturn]] void fail_with_errno() {
  const int code = errno;
  throw IoError(std::generic_category().message(code), code);
}

}  // namespace

File::File(const std::string& path) {
  if (path.find('\0') != std::string::npos) throw IoError("its name holds a null character");
  descriptor_ = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor_ < 0) fail_with_errno();
  try {
    struct stat facts {};
    if (::fstat(descriptor_, &facts) != 0) fail_with_errno();
    if (S_ISDIR(facts.st_mode)) throw IoError("it is a folder", EISDIR);
    if (S_ISREG(facts.st_mode)) size_ = facts.st_size;
    std::string head(9, '\0');
    head.resize(read_at(0, head.data(), head.size()));
    head_ = head;
  } catch (...) {
    ::close(descriptor_);
    throw;
  }
}

File::~File() { ::close(descriptor_); }

size_t File::read_at(int64_t offset, void* out, size_t size) const {
  auto* bytes = static_cast<char*>(out);
  size_t done = offset < std::ssize(head_) ? head_.copy(bytes, size, offset) : 0;
  while (done < size) {
    const ssize_t count = is_regular() ? ::pread(descriptor_, bytes + done, size - done,
                                                 offset + static_cast<int64_t>(done))
                                       : ::read(descriptor_, bytes + done, size - done);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail_with_errno();
    done += std::max<ssize_t>(count, 0);
  }
  return done;
}

std::shared_ptr<const std::byte> File::mapping() const {
  if (mapping_) return mapping_;
  void* start = ::mmap(nullptr, size_, PROT_READ, MAP_SHARED, descriptor_, 0);
  if (start == MAP_FAILED) fail_with_errno();
  return mapping_ = {static_cast<const std::byte*>(start),
                     [start, size = size_](const std::byte*) { ::munmap(start, size); }};
}

Input::Input(const File& file, int64_t offset)
    : read_([&file, offset](void* out, size_t size) mutable {
        const size_t count = file.read_at(offset, out, size);
        offset += static_cast<int64_t>(count);
        return count;
      }),
      left_(file.size() - offset),
      file_(&file) {}

size_t Input::read_some(void* out, size_t size) {
  const size_t count = read_(out, size);
  left_ -= static_cast<int64_t>(count);
  return count;
}

void Input::read(void* out, size_t size, const char* what) {
  require(static_cast<int64_t>(size), what);
  if (const size_t count = read_some(out, size); count < size) {
    left_ = static_cast<int64_t>(count);
    require(static_cast<int64_t>(size), what);
  }
}

void Input::require(int64_t size, const char* what) const {
  if (size <= left_) return;
  throw IoError(
      text("it is cut short: its ", what, " needs ", size, " bytes, and ", left_, " are left"));
}

std::shared_ptr<const std::byte> Input::mapped() const {
  if (file_ == nullptr || !file_->is_regular()) return nullptr;
  const std::shared_ptr<const std::byte> whole = file_->mapping();
  return {whole, whole.get() + file_->size() - left_};
}

std::string in_quotes(std::string_view piece) {
  constexpr size_t most_shown = 100;
  std::string shown(piece.substr(0, most_shown));
  std::ranges::replace_if(
      shown, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  return text("'", shown, piece.size() > most_shown ? "...'" : "'");
}

}  // namespace strida::detail
