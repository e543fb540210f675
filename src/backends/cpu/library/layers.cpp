#include "backends/cpu/library/layers.hpp"

#include <algorithm>

#include "backends/cpu/library/calls.hpp"
#include "backends/cpu/library/share_out.hpp"
#include "core/heap_bytes.hpp"

namespace strida::detail::cpu {
namespace {

bool goes_by_rows(const WindowProduct& work) {
  return work.outputs <= few_filters && !work.rows.strides.empty();
}

class WindowThunk final : public Thunk {
 public:
  explicit WindowThunk(const LibraryCall& call) : work_(call), dtype_(call.result().dtype) {}

  std::vector<size_t> workspace_bytes() const override {
    if (goes_by_rows(work_)) return {};
    return {static_cast<size_t>(work_.groups * work_.terms() *
                                round_up(work_.outputs * size_of(dtype_), widest_panel))};
  }

  void run(Queue& /*queue*/, std::byte* const* buffers, const uint64_t* /*arguments*/) override {
    const LayerLoops loops = find_layer_loops(dtype_);
    const auto terms = static_cast<double>(work_.terms());
    if (goes_by_rows(work_)) {
      return share_ranges(
          product(work_.rows.extents), 4 * terms * static_cast<double>(work_.row_length),
          [&](int64_t first, int64_t end) { loops.filter_rows(work_, buffers, first, end); });
    }
    const int64_t panels = work_.groups * ceil_div(work_.outputs, loops.panel);
    const double panel_terms = terms * static_cast<double>(loops.panel);
    constexpr double terms_for_a_move = 128;
    share_ranges(
        panels * work_.terms(), terms_for_a_move * static_cast<double>(loops.panel),
        [&](int64_t first, int64_t end) { loops.pack_filters(work_, buffers, first, end); });
    share_ranges(panels * ceil_div(product(work_.points.extents), WindowProduct::tile),
                 WindowProduct::tile * panel_terms, [&](int64_t first, int64_t end) {
                   loops.multiply_windows(work_, buffers, first, end);
                 });
  }

  size_t bytes() const override {
    return sizeof(*this) + heap_bytes(work_.window_terms, work_.filter_terms, work_.points.strides,
                                      work_.rows.strides);
  }

 private:
  WindowProduct work_;
  DType dtype_;
};

}  // namespace

WindowProduct::WindowProduct(const LibraryCall& call) {
  const Layout& windows = call.operands[0].layout;
  const Layout& filters = call.operands[1].layout;
  const Layout& result = call.result().layout;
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

std::string describe_window_product(const LibraryCall& call) {
  return goes_by_rows(WindowProduct(call)) ? "a position in each lane" : "an output in each lane";
}

std::unique_ptr<Thunk> prepare_window_product(const LibraryCall& call) {
  return std::make_unique<WindowThunk>(call);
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
