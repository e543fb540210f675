#pragma once

#include "backends/codegen/schedule/row_groups.hpp"

namespace strida::detail::codegen {

/// Which part of a reduction or a scan one launch does. Where rows are split, the workspaces start
/// at buffer `kernel.buffers.size()`, one for each reducer and another for each one's positions,
/// and each holds `[split][row]`.
enum class Part {
  Whole,     ///< Everything; a split scan starts from the workspace's entry for the split before.
  Partials,  ///< Only the folds over each split's chunk, into the workspaces.
};

Launch write_reduction(const Kernel& kernel, const RowGroups& groups, Part part);

}  // namespace strida::detail::codegen
