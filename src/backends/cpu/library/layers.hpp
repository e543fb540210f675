// What the CPU's layers hand to their loops, which are in simd/layer_loops.cpp.
#pragma once

#include <vector>

#include "ir/library/layers.hpp"

namespace strida::detail::cpu {

/// A call of `window_product_op`, or a part of one, whose windows all lie in memory.
struct WindowProduct {
  /// How many windows share one pass over a panel of filters.
  static constexpr int64_t tile = 48;

  /// The windows are (batch, group, channel, taps..., positions...).
  WindowProduct(const Layout& windows, const Layout& filters, const Layout& result);

  int64_t terms() const { return std::ssize(window_terms); }

  int64_t groups;
  int64_t outputs;
  // The offset of each term.
  std::vector<int64_t> window_terms;
  std::vector<int64_t> filter_terms;
  /// The strides of the windows, the filters and the result, between groups and between outputs.
  std::array<int64_t, 3> group_strides;
  std::array<int64_t, 3> output_strides;
  /// The batch and the positions, with the strides of the same three.
  LoopNest points;
  /// Every axis of the result but the last, likewise. It is empty unless that axis is dense both
  /// there and in the windows.
  LoopNest rows;
  int64_t row_length;
};

struct LayerLoops {
  /// Packs the filters into buffer 3, for a range of (group, panel, term).
  void (*pack_filters)(const WindowProduct& work, std::byte* const* buffers, int64_t first,
                       int64_t end);
  /// With outputs in the lanes, for a range of (group, tile of points, panel).
  void (*multiply_windows)(const WindowProduct& work, std::byte* const* buffers, int64_t first,
                           int64_t end);
  /// With positions in the lanes, for a range of `rows`.
  void (*filter_rows)(const WindowProduct& work, std::byte* const* buffers, int64_t first,
                      int64_t end);
  /// With queries in the lanes, for a range of (batch, head, panel of queries).
  void (*attend)(const Attention& work, std::byte* const* buffers, int64_t first, int64_t end);
  int64_t panel;  ///< How many outputs or queries are worked on together.
};

/// For float32 or float64.
LayerLoops find_layer_loops(DType dtype);

}  // namespace strida::detail::cpu
