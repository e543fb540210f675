// The schedules among which `generate` chooses. Each picks its own sizes, and writes its source.
#pragma once

#include <algorithm>
#include <bit>
#include <optional>

#include "backends/codegen/generate.hpp"
#include "ir/analysis.hpp"
#include "ir/interior.hpp"

namespace strida::detail::codegen {

/// Element-wise, with each thread taking vectors along the stores' fastest axis.
Generated generate_map(const Kernel& kernel, const Limits& limits);

/// For what `jam_stencil` gives, with a point for each thread.
Generated generate_patches(const Kernel& kernel, const Limits& limits);

/// A wide stencil through shared memory, if that has plain strides but for a thin border.
std::optional<Generated> generate_sheets(const Kernel& kernel, const Limits& limits);
/// Whether its taps would then lie in several planes.
bool marches_in_sheets(const Kernel& kernel, const Limits& limits);

/// Element-wise on some boxes of a kernel's points, with a point for each thread.
Launch write_regions(const Kernel& kernel, const std::vector<Region>& regions,
                     const Limits& limits);

/// Element-wise through tiles in shared memory, if some load is transposed.
std::optional<Generated> generate_tiles(const Kernel& kernel, const Limits& limits);

/// Element-wise through boxes of any rank in shared memory, where those should beat tiles.
std::optional<Generated> generate_boxes(const Kernel& kernel, const Limits& limits);

/// Element-wise on a CPU device, unless the last axis is too short for its vectors.
std::optional<Generated> generate_lines(const Kernel& kernel, const Limits& limits);

/// Reductions and scans, with a row group of threads for each row.
Generated generate_reduction(const Kernel& kernel, const Limits& limits);

/// A scan through tiles in shared memory, if its input and its result disagree on the order of
/// axes.
std::optional<Generated> generate_scan_tiles(const Kernel& kernel, const Limits& limits);

/// An axis this short, with the next one's elements right after it, is an image's channels.
inline constexpr int64_t most_channels = 4;

/// How many elements of the widest access that varies along an axis make a vector. What a
/// reduction reads or writes once for a whole row does not count.
inline int natural_width(const Kernel& kernel, const Analysis& analysis, size_t axis) {
  int size = 1;
  for (const Access& access : analysis.accesses()) {
    const AxisMask axes = analysis.access_axes(access);
    const bool is_rare = kernel.row_length() >= 8 && (axes & kernel.reduced_axes()) == 0;
    if (contains(axes, axis) && !is_rare) size = std::max(size, size_of(kernel.dtype_of(access)));
  }
  return vector_bytes / size;
}

/// The axes in [first, last).
inline std::vector<size_t> axes_between(size_t first, size_t last) {
  std::vector<size_t> axes;
  while (first < last) axes.push_back(first++);
  return axes;
}

/// Every instruction of a kernel, in order.
inline std::vector<int> all_values(const Kernel& kernel) {
  std::vector<int> values;
  while (values.size() < kernel.instructions.size())
    values.push_back(static_cast<int>(values.size()));
  return values;
}

}  // namespace strida::detail::codegen
