// CUDA's graphs, as `CommandGraph`s.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "backends/cuda/queue.hpp"

namespace strida::detail::cuda {

/// Whether the driver and the toolkit have conditional nodes with child graphs in them.
bool graphs_have_loops();

/// The kernel that tells a conditional node whether to go on: by a bool, or by a counter that it
/// first sets to `start`, or without one counts down.
inline std::string loop_kernel_source() {
  return text(R"(extern "C" __device__ void cudaGraphSetConditional(u64 handle, u32 value);
KERNEL(1) )",
              codegen::entry_name, R"((u64 handle, const u8* flag, i64* counter, i64 start) {
  if (counter) *counter = start >= 0 ? start : *counter - 1;
  cudaGraphSetConditional(handle, counter ? *counter > 0 : *flag != 0);
}
)");
}

/// `loop_kernel` loads that source, and is called only if there is a loop.
std::unique_ptr<CommandGraph> make_graph(QueueCommons& commons, Queue& queue,
                                         std::function<CUfunction()> loop_kernel);

}  // namespace strida::detail::cuda
