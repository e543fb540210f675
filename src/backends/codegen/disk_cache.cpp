#include "backends/codegen/disk_cache.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <mutex>
#include <vector>

#include "core/atomic_file.hpp"
#include "core/text.hpp"

namespace strida::detail::codegen {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t most_bytes = std::uintmax_t{512} << 20;
constexpr std::string_view extension = ".strida-kernel";

/// Empty if there is nowhere to keep a cache.
fs::path cache_folder() {
  const auto setting = [](const char* name) {
    const char* value = std::getenv(name);
    return fs::path(value == nullptr ? "" : value);
  };
  if (fs::path chosen = setting("STRIDA_CACHE_DIR"); !chosen.empty()) return chosen;
  if (const fs::path base = setting("XDG_CACHE_HOME"); base.is_absolute()) return base / "strida";
  const fs::path home = setting("HOME");
  return home.empty() ? home : home / ".cache" / "strida";
}

size_t digest(std::string_view bytes) { return std::hash<std::string_view>{}(bytes); }

fs::path entry_path(const fs::path& folder, std::string_view key) {
  return folder / text(digest(key), extension);
}

/// An entry is this line, then the key, then the binary.
std::string heading(std::string_view key, std::string_view binary) {
  return text(key.size(), " ", binary.size(), " ", digest(binary), "\n");
}

/// Removes the oldest entries from a cache that has outgrown its limit.
void prune(const fs::path& folder) {
  std::vector<std::pair<fs::file_time_type, fs::directory_entry>> entries;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path().extension() == extension) entries.emplace_back(entry.last_write_time(), entry);
  }
  std::ranges::sort(entries, std::greater{});
  std::uintmax_t bytes = 0;
  for (const auto& [time, entry] : entries) {
    bytes += entry.file_size();
    if (bytes > most_bytes) fs::remove(entry);
  }
}

}  // namespace

std::optional<std::string> read_cached(std::string_view key) {
  const fs::path folder = cache_folder();
  if (folder.empty()) return std::nullopt;
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(
      std::fopen(entry_path(folder, key).c_str(), "rbe"), close);
  struct stat facts {};
  if (!file || ::fstat(::fileno(file.get()), &facts) != 0 || facts.st_uid != ::geteuid() ||
      static_cast<std::uintmax_t>(facts.st_size) > most_bytes) {
    return std::nullopt;
  }
  std::string contents(facts.st_size, '\0');
  contents.resize(std::fread(contents.data(), 1, contents.size(), file.get()));

  const size_t start = contents.find('\n') + 1;
  if (start == 0 || contents.compare(start, key.size(), key) != 0) return std::nullopt;
  std::string binary = contents.substr(start + key.size());
  if (contents.compare(0, start, heading(key, binary)) != 0) return std::nullopt;
  return binary;
}

void write_cached(std::string_view key, std::string_view binary) {
  const fs::path folder = cache_folder();
  if (folder.empty()) return;
  try {
    if (fs::create_directories(folder)) fs::permissions(folder, fs::perms::owner_all);
    AtomicFile file("cache", entry_path(folder, key));
    const std::string contents = text(heading(key, binary), key, binary);
    file.write(contents.data(), contents.size());
    file.commit(false);
    static std::once_flag pruned;
    std::call_once(pruned, prune, folder);
  } catch (const std::runtime_error&) {
    // The kernel is simply compiled again next time.
  }
}

}  // namespace strida::detail::codegen
