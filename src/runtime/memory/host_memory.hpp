// What the system lets this process take of the host's memory.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace strida::detail {

/// How much more the process may map under `ulimit -v` and `ulimit -d`; nothing if neither is set.
std::optional<std::size_t> address_space_left();

/// The least memory limit of the process's control group and those above it, in version 1 or 2. The
/// system's files are looked for under `root`.
std::optional<std::size_t> cgroup_memory_limit(const std::string& root = "");

}  // namespace strida::detail
