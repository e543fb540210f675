#pragma once

#include "backends/cuda/queue.hpp"

namespace strida::detail::cuda {

/// The same thunk, which takes no numbers and has so many buffers. Where it is run on the same
/// memory again and again, it is launched as a graph: cuDNN takes over 10 us of the host's time
/// before its kernel starts.
std::unique_ptr<Thunk> with_graphs_for_repeats(std::unique_ptr<Thunk> thunk, size_t buffers,
                                               Backend& backend);

}  // namespace strida::detail::cuda
