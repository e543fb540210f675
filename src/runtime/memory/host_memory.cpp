#include "runtime/memory/host_memory.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "core/text.hpp"

namespace strida::detail {

std::optional<std::size_t> address_space_left() {
  rlimit mapped{RLIM_INFINITY, RLIM_INFINITY};
  rlimit data = mapped;
  ::getrlimit(RLIMIT_AS, &mapped);
  ::getrlimit(RLIMIT_DATA, &data);
  if (mapped.rlim_cur == RLIM_INFINITY && data.rlim_cur == RLIM_INFINITY) return std::nullopt;

  std::array<std::size_t, 6> pages{};  // The first are all that are mapped, and the last the data.
  std::ifstream file("/proc/self/statm");
  for (std::size_t& count : pages) file >> count;
  const auto left = [](std::size_t limit, std::size_t count) {
    return limit - std::min(limit, count * ::getpagesize());
  };
  return std::min(left(mapped.rlim_cur, pages.front()), left(data.rlim_cur, pages.back()));
}

std::optional<std::size_t> cgroup_memory_limit(const std::string& root) {
  std::optional<std::size_t> least;
  const auto read = [&](const std::string& path) {  // No limit is the word "max".
    if (std::size_t bytes = 0; std::ifstream(path) >> bytes)
      least = std::min(least.value_or(bytes), bytes);
  };
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    if (!controllers.empty() && controllers != "memory") continue;
    const std::string mount = text(root, "/sys/fs/cgroup/", controllers);
    // A container may see only the end of the path, as its root, so that is read too.
    for (std::size_t end = path.size(); end != std::string::npos; end = path.rfind('/')) {
      path.resize(end);
      for (const char* name : {"/memory.max", "/memory.high", "/memory.limit_in_bytes"})
        read(std::string(mount).append(path).append(name));
    }
  }
  return least;
}

}  // namespace strida::detail
