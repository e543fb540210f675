// Kernel -> device source. Only structure is compiled in: extents, strides and numbers are
// parameters, so the source is the same for a whole class of shapes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/kernel_loop.hpp"
#include "ir/library/call.hpp"

namespace strida::detail::codegen {

/// The widest access that a thread makes.
inline constexpr int vector_bytes = 16;
/// The least that a GPU moves to or from its memory. To write a part of one, it must read the rest.
inline constexpr int sector_bytes = 32;

/// What a schedule may assume of a device.
struct Limits {
  int compute_units = 1;
  int most_threads = 256;          ///< In a block. A power of two.
  int shared_bytes = 32 << 10;     ///< For a block.
  bool has_warp_shuffles = false;  ///< Among 32 threads.
  int lockstep = 32;               ///< How many neighbouring threads run as one. A power of two.
  bool has_float64 = true;
  /// Neighbouring threads are the lanes of a core's vectors, and a block is a loop on that core.
  bool is_cpu = false;
  bool has_async_copies = false;  ///< Of 4, 8 or 16 bytes, to shared memory.
  int most_shared_bytes = 0;      ///< For a block that asks for them at its launch.
  bool has_copy_engine = false;   ///< For a `TileMap`.
  bool has_warpgroups = false;    ///< Hopper's tensor cores.
};

struct Parameter {
  enum class Type : std::uint8_t {
    Buffer,    ///< The address of the kernel's buffer number `value`; workspaces follow those.
    Argument,  ///< The kernel's number `value`.
    Fixed,     ///< `value` itself.
    Fault,     ///< The address of the device's `Fault`.
  };

  Type type;
  int bytes;
  uint64_t value;
};

/// A view of a buffer, from which the copy engine takes boxes. Its first element and all strides
/// but the first are multiples of 16 bytes.
struct TileMap {
  static constexpr size_t most_axes = 5;
  static constexpr int longest_side = 256;  ///< Of a box.

  int element_bytes = 0;
  int rows = 0;  ///< Of a box.
  int columns = 0;
  bool is_swizzled = false;  ///< As the tensor cores read it.
  int64_t offset = 0;
  Shape lengths = {};  ///< The dense axis is first.
  Strides strides = {};
  size_t parameter = 0;  ///< Its place in the launch. The plug-in finds the buffer's address there.
};

/// The name of the function in every source.
inline constexpr const char* entry_name = "strida_kernel";

struct Launch {
  /// To follow the dialect's prelude and the shared one. If it is empty, that of the launch before.
  std::string source;
  std::vector<Parameter> parameters;
  int64_t blocks = 0;
  int threads = 0;
  int shared_bytes = 0;  ///< That it asks for, beside its `SHARED_ARRAY`s.
  std::vector<TileMap> maps = {};
};

/// One launch, or a few where a long reduction or scan is shared among blocks.
struct Generated {
  std::vector<Launch> launches;
  std::vector<size_t> workspace_bytes;
  std::string schedule;  ///< In words.
};

Generated generate(const Kernel& kernel, const Limits& limits);
Generated generate(const LibraryCall& call, const Limits& limits);
Generated generate(const KernelLoop& loop, const Limits& limits);

/// As `Backend::gains_from`.
bool has_schedule_for(const KernelLoop& loop, const Limits& limits);

/// As `Backend::gains_from_literals`.
bool is_bound_by_numbers(const Kernel& kernel, const Limits& limits);

/// Whether generated code for a call of `gemm_epilogue_op` beats cuBLAS and a kernel after it.
bool gains_from_own_product(const LibraryCall& call, const Limits& limits);

/// The device code that all dialects share.
std::string_view shared_prelude();

}  // namespace strida::detail::codegen
