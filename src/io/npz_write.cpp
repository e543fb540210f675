// libzip asks for each member's bytes, and hands over the archive's, through callbacks.
#include <zip.h>

#include <cstring>
#include <deque>
#include <exception>
#include <optional>

#include "core/text.hpp"
#include "io/npy.hpp"
#include "io/npz.hpp"

namespace strida::detail {
namespace {

/// Calls an object's `serve`. An exception cannot pass through libzip, so it waits in `failure`.
template <class Source>
zip_int64_t callback(void* context, void* data, zip_uint64_t size, zip_source_cmd_t command) {
  auto& source = *static_cast<Source*>(context);
  if (command == ZIP_SOURCE_ERROR) {
    const int codes[] = {ZIP_ER_INTERNAL, 0};
    std::memcpy(data, codes, sizeof(codes));
    return sizeof(codes);
  }
  try {
    return source.serve(data, size, command);
  } catch (...) {
    source.failure = std::current_exception();
    return -1;
  }
}

int64_t give_size(void* data, int64_t size) {
  auto* facts = static_cast<zip_stat_t*>(data);
  zip_stat_init(facts);
  facts->size = size;
  facts->valid = ZIP_STAT_SIZE;
  return sizeof(zip_stat_t);
}

struct ZipMember {
  int64_t serve(void* data, uint64_t size, zip_source_cmd_t command) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_READABLE;
      case ZIP_SOURCE_STAT:
        return give_size(data, std::ssize(contents.header) + bytes_in(contents.elements));
      case ZIP_SOURCE_OPEN:
        pieces.emplace(contents.elements);
        rest = std::as_bytes(std::span(contents.header));
        return 0;
      case ZIP_SOURCE_CLOSE: pieces.reset(); return 0;
      case ZIP_SOURCE_READ: {
        if (rest.empty() && pieces) rest = pieces->next();
        const size_t count = std::min<size_t>(size, rest.size());
        std::copy_n(rest.begin(), count, static_cast<std::byte*>(data));
        rest = rest.subspan(count);
        return static_cast<int64_t>(count);
      }
      default: return 0;
    }
  }

  std::exception_ptr& failure;
  NpyContents contents;
  std::optional<Pieces> pieces = {};
  std::span<const std::byte> rest = {};
};

/// An empty archive as it is read, and the file as it is written.
struct Destination {
  int64_t serve(void* data, uint64_t size, zip_source_cmd_t command) {
    constexpr size_t buffer_bytes = 1 << 20;  // libzip writes 8 KiB at a time.
    if (command == ZIP_SOURCE_WRITE) buffer.append(static_cast<const char*>(data), size);
    if (command != ZIP_SOURCE_WRITE || buffer.size() >= buffer_bytes) {
      file.write(buffer.data(), buffer.size());
      buffer.clear();
    }
    const auto* place = static_cast<const zip_source_args_seek_t*>(data);
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_STAT: return give_size(data, 0);
      case ZIP_SOURCE_WRITE: return static_cast<int64_t>(size);
      case ZIP_SOURCE_TELL_WRITE: return file.seek(0, SEEK_CUR);
      case ZIP_SOURCE_SEEK_WRITE: file.seek(place->offset, place->whence); return 0;
      default: return 0;
    }
  }

  std::exception_ptr& failure;
  AtomicFile& file;
  std::string buffer = {};
};

}  // namespace

void write_npz(AtomicFile& file, const Archive& tensors, bool compress) {
  if (tensors.empty()) {  // libzip writes nothing for it. This is an end record that counts none.
    const char end[22] = "PK\5\6";
    return file.write(end, sizeof(end));
  }
  constexpr int usual_level = 6;
  constexpr int first_day = 1 << 5 | 1;  // Of 1980, so that equal tensors give equal files.
  std::exception_ptr failure;
  Destination destination = {failure, file};
  std::deque<ZipMember> members;
  zip_source_t* sink = zip_source_function_create(callback<Destination>, &destination, nullptr);
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive(
      zip_open_from_source(sink, ZIP_CREATE | ZIP_TRUNCATE, nullptr), zip_discard);
  if (!archive) zip_source_free(sink);
  const auto require = [&](bool succeeded) {
    if (failure) std::rethrow_exception(failure);
    if (!succeeded) file.fail_with(archive ? zip_strerror(archive.get()) : "libzip does not start");
  };
  require(archive != nullptr);
  for (const auto& [name, tensor] : tensors) {
    members.push_back({failure, NpyContents(tensor)});
    zip_source_t* source = zip_source_function(archive.get(), callback<ZipMember>, &members.back());
    const int64_t number =
        zip_file_add(archive.get(), (name + ".npy").c_str(), source, ZIP_FL_ENC_UTF_8);
    if (number < 0) zip_source_free(source);
    require(number >= 0 && zip_file_set_dostime(archive.get(), number, 0, first_day, 0) == 0 &&
            zip_set_file_compression(archive.get(), number,
                                     compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                                     compress ? usual_level : 0) == 0);
  }
  const bool closed = zip_close(archive.get()) == 0;
  if (closed)
    static_cast<void>(archive.release());  // NOLINT(bugprone-unused-return-value): it is freed.
  require(closed);
}

}  // namespace strida::detail
