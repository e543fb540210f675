// Reading bytes. The errors here, as in each format's reader, give the cause alone: the public
// functions add the file's name.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include <strida/error.hpp>

#include "core/arithmetic.hpp"
#include "core/text.hpp"

namespace strida::detail {

/// For data that are not damaged, but are no tensor.
struct NotNumbers : IoError {
  using IoError::IoError;
};

/// An open file.
class File {
 public:
  explicit File(const std::string& path);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  /// A pipe has no size, and can only be read from start to end.
  bool is_regular() const { return size_ != INT64_MAX; }
  int64_t size() const { return size_; }
  /// The first few bytes, which tell the format.
  std::string_view head() const { return head_; }
  int descriptor() const { return descriptor_; }

  /// Gives how many bytes there were.
  size_t read_at(int64_t offset, void* out, size_t size) const;
  /// The whole of a regular file, read-only. It stays mapped while anything holds this.
  std::shared_ptr<const std::byte> mapping() const;

 private:
  int descriptor_ = -1;
  int64_t size_ = INT64_MAX;
  std::string head_;
  mutable std::shared_ptr<const std::byte> mapping_;
};

/// Bytes that are read in order: a part of a file, or a member of a zip archive.
class Input {
 public:
  /// Fills the buffer unless the bytes end first, and gives how many there were.
  using Read = std::function<size_t(void* out, size_t size)>;

  Input(Read read, int64_t size) : read_(std::move(read)), left_(size) {}
  /// From an offset to the end of a file, which must outlive it.
  Input(const File& file, int64_t offset);

  int64_t left() const { return left_; }
  size_t read_some(void* out, size_t size);
  /// These throw if there are fewer bytes than that, for the thing named.
  void read(void* out, size_t size, const char* what);
  void require(int64_t size, const char* what) const;

  /// The bytes that are left, in the file's mapping. Null if they lie in no regular file.
  std::shared_ptr<const std::byte> mapped() const;

 private:
  Read read_;
  int64_t left_;
  const File* file_ = nullptr;
};

/// Runs `action`, and puts `subject` before the cause of any error in what it reads.
template <class Action>
auto reading(const std::string& subject, const Action& action) {
  try {
    return action();
  } catch (const NotNumbers& cause) {
    throw NotNumbers(text(subject, ": ", cause.what()));
  } catch (const IoError& cause) {
    throw IoError(text(subject, ": ", cause.what()), cause.code());
  } catch (const ShapeError& cause) {
    throw IoError(text(subject, ": its shape is refused by ", cause.what()));
  }
}

/// Text from a file, cut short and made safe to show.
std::string in_quotes(std::string_view piece);

}  // namespace strida::detail
