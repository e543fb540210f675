#pragma once

#include "backends/cuda/cudnn_graph.hpp"

namespace strida::detail::cuda {

/// Both take a call that `attends`.
bool suits_cudnn(const LibraryCall& call);
/// Gives the notes of the engines that will not do.
Notes describe_attention(CudnnGraph& graph, const LibraryCall& call);

}  // namespace strida::detail::cuda
