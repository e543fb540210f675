// The descriptions of matrices that the copy engine reads, which are parameters of a kernel.
#pragma once

#include "backends/cuda/queue.hpp"

namespace strida::detail::cuda {

/// Starts a kernel, with a tensor map in place of the address of each buffer that has a `TileMap`.
void start_with_tile_maps(Context& context, KernelQueue& queue, CUfunction function,
                          const codegen::Launch& launch, void** values);

}  // namespace strida::detail::cuda
