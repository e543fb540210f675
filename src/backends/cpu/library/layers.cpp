#include "backends/cpu/library/layers.hpp"

#include <algorithm>

#include "backends/cpu/library/calls.hpp"
#include "backends/cpu/library/share_out.hpp"

namespace strida::detail::cpu {

WindowProduct::WindowProduct(const Layout& windows, const Layout& filters, const Layout& result) {
  groups = filters.shape()[0];
  outputs = filters.shape()[1];
  group_strides = {windows.strides()[1], filters.strides()[0], result.strides()[1]};
  output_strides = {0, filters.strides()[1], result.strides()[2]};
  const auto add = [](LoopNest& nest, int64_t extent, const std::array<int64_t, 3>& strides) {
    nest.extents.push_back(extent);
    nest.strides.resize(strides.size());
    for (size_t i = 0; i < strides.size(); ++i) nest.strides[i].push_back(strides[i]);
  };

  LoopNest sum;
  for (int axis = 2; axis < filters.rank(); ++axis)
    add(sum, filters.shape()[axis], {windows.strides()[axis], filters.strides()[axis], 0});
  std::vector<std::pair<int64_t, int64_t>> offsets(product(sum.extents));
  for (int64_t term = 0; term < std::ssize(offsets); ++term)
    offsets[term] = {sum.offset(0, term), sum.offset(1, term)};
  std::ranges::sort(offsets);  // Into the order of the windows' memory.
  for (const auto& [in_window, in_filter] : offsets) {
    window_terms.push_back(in_window);
    filter_terms.push_back(in_filter);
  }

  add(points, result.shape()[0], {windows.strides()[0], 0, result.strides()[0]});
  row_length = result.shape().back();
  if (row_length >= shortest_filtered_row && windows.strides().back() == 1 &&
      result.strides().back() == 1) {
    rows = points;
    add(rows, groups, group_strides);
    add(rows, outputs, output_strides);
  }
  for (int axis = 3 - result.rank(); axis < 0; ++axis) {
    const std::array<int64_t, 3> strides = {windows.strides()[axis], 0, result.strides()[axis]};
    add(points, result.shape()[axis], strides);
    if (axis != -1 && !rows.strides.empty()) add(rows, result.shape()[axis], strides);
  }
}

std::unique_ptr<Thunk> prepare_attention(const LibraryCall& call) {
  return thunk_of([work = Attention(call), dtype = call.result().dtype](std::byte* const* buffers) {
    const LayerLoops loops = find_layer_loops(dtype);
    share_ranges(work.batch * work.heads * ceil_div(work.queries, loops.panel),
                 static_cast<double>(loops.panel * work.keys) *
                     static_cast<double>(work.depth + work.value_depth),
                 [&](int64_t first, int64_t end) { loops.attend(work, buffers, first, end); });
  });
}

}  // namespace strida::detail::cpu
