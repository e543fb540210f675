#include <fcntl.h>
#include <unistd.h>
#include <zip.h>

#include "core/text.hpp"
#include "io/npy.hpp"
#include "io/npz.hpp"

namespace strida::detail {
namespace {

/// Deflate can do no better.
constexpr uint64_t highest_ratio = 1032;

zip_t* open_zip(const File& file) {
  const int descriptor = ::fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0);
  int code = ZIP_ER_OPEN;
  zip_t* archive = descriptor < 0 ? nullptr : zip_fdopen(descriptor, 0, &code);
  if (archive != nullptr) return archive;
  ::close(descriptor);
  if (code == ZIP_ER_NOZIP)
    throw IoError("it is cut short: it starts as a zip archive, but has no directory at its end");
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string cause = zip_error_strerror(&error);
  zip_error_fini(&error);
  throw IoError("it is a zip archive that is cut short or damaged: " + cause);
}

zip_stat_t facts_of(zip_t* archive, uint64_t member) {
  zip_stat_t facts;
  if (zip_stat_index(archive, member, 0, &facts) != 0) throw IoError(zip_strerror(archive));
  return facts;
}

/// Reads to the end, and gives how many bytes that was.
uint64_t skip_rest(Input& input) {
  std::vector<char> buffer(64 << 10);
  uint64_t total = 0;
  while (const size_t count = input.read_some(buffer.data(), buffer.size())) total += count;
  return total;
}

}  // namespace

NpzReader::NpzReader(const File& file) : archive_(open_zip(file), zip_discard) {
  auto room = static_cast<uint64_t>(file.size());
  for (int64_t i = 0; i < zip_get_num_entries(archive_.get(), 0); ++i) {
    const zip_stat_t facts = facts_of(archive_.get(), i);
    std::string_view name = facts.name;
    // This also refuses members that share their bytes, which could make a small file vast.
    if (facts.comp_size > room)
      throw IoError(
          text("it is cut short: its members need more than its ", file.size(), " bytes"));
    room -= facts.comp_size;
    // Archivers add folders, and on macOS each file's attributes.
    if (name.ends_with('/') || name.starts_with("__MACOSX/")) continue;
    if (name == "data.pkl" || name.ends_with("/data.pkl"))
      throw IoError("it holds pickled Python objects, as torch.save writes, which are not read");
    if (name.ends_with(".npy")) name.remove_suffix(4);
    if (!members_.emplace(name, i).second)
      throw IoError(text("it has two members named ", in_quotes(name)));
  }
}

Input NpzReader::open(uint64_t member, int64_t size) const {
  zip_file_t* opened = zip_fopen_index(archive_.get(), member, 0);
  if (opened == nullptr) throw IoError(zip_strerror(archive_.get()));
  return {[file = std::shared_ptr<zip_file_t>(opened, zip_fclose)](void* out, size_t wanted) {
            constexpr size_t most_at_once = 1 << 30;  // zlib counts in 32 bits.
            size_t done = 0;
            for (int64_t count = 1; count > 0 && done < wanted; done += count) {
              count = zip_fread(file.get(), static_cast<char*>(out) + done,
                                std::min(wanted - done, most_at_once));
              if (count < 0) throw IoError(text("it is damaged: ", zip_file_strerror(file.get())));
            }
            return done;
          },
          size};
}

Tensor NpzReader::read(uint64_t member, const LoadOptions& options) const {
  constexpr uint64_t small_bytes = 16 << 20;
  constexpr uint64_t usual_ratio = 8;
  const zip_stat_t facts = facts_of(archive_.get(), member);
  if (facts.encryption_method != ZIP_EM_NONE) throw IoError("it is encrypted");
  if (facts.comp_method != ZIP_CM_STORE && facts.comp_method != ZIP_CM_DEFLATE)
    throw IoError(
        text("it is compressed by method ", facts.comp_method, ", and only deflate is read"));
  const auto size = static_cast<int64_t>(facts.size);
  bool holds_it = facts.comp_method == ZIP_CM_STORE ? facts.size <= facts.comp_size
                                                    : facts.size / highest_ratio <= facts.comp_size;
  // A claim that is possible but large is put to the test before it gets any memory.
  if (holds_it && facts.size > small_bytes && facts.size / usual_ratio > facts.comp_size) {
    Input trial = open(member, size);
    holds_it = skip_rest(trial) >= facts.size;
  }
  if (!holds_it)
    throw IoError(text("it is cut short: its ", facts.comp_size, " bytes do not hold the ",
                       facts.size, " that it claims"));
  Input input = open(member, size);
  Tensor tensor = read_npy(input, options);
  skip_rest(input);
  return tensor;
}

}  // namespace strida::detail
