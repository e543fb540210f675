#pragma once

namespace strida::detail {

/// How many forks lie between this process and the one that first asked. A device's runtime is
/// usable only while this is what it was when that runtime started.
int fork_count();

}  // namespace strida::detail
