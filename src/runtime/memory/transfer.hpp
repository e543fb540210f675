#pragma once

#include "runtime/memory/view.hpp"

namespace strida::detail {

/// Copies the bytes of one dense view to another, between the CPU and a device, on that device's
/// current queue. The host's memory is done with on return, unless it is pinned and the queue is
/// not the default one: then the copy is only queued.
void transfer(const View& to, const View& from);

}  // namespace strida::detail
