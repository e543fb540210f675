#include <algorithm>

#include "backends/codegen/emit/lanes.hpp"
#include "backends/codegen/schedule/schedules.hpp"
#include "ir/cost.hpp"

namespace strida::detail::codegen {
namespace {

/// The head that aligns the first store, if one can.
AffineExpr head_for(const Kernel& kernel, const Lanes& lanes) {
  const Access& store = kernel.stores[0].access;
  const AffineExpr& offset = kernel.offset_of(store);
  const int size = size_of(kernel.dtype_of(store));
  const int misalignment = kernel.buffers[store.buffer].misalignment;
  AffineExpr head;
  if (offset.axes[lanes.axis] != 1 || misalignment % size != 0) return head;
  head.constant = floor_mod(misalignment / size + offset.constant, lanes.width);
  for (const int64_t stride : offset.axes) head.axes.push_back(floor_mod(stride, lanes.width));
  head.axes[lanes.axis] = 0;
  return lanes.channel_axis != absent && head.axes[lanes.channel_axis] != 0 ? AffineExpr{} : head;
}

int64_t longest_head(const Lanes& lanes) {
  const bool varies = std::ranges::any_of(lanes.head.axes, [](int64_t step) { return step != 0; });
  return varies ? lanes.width - 1 : lanes.head.constant;
}

Lanes vectors_along(const Kernel& kernel, size_t axis, int width, int channel_axis = absent) {
  Lanes lanes{.axis = static_cast<int>(axis), .width = width, .channel_axis = channel_axis};
  if (channel_axis != absent) lanes.count = static_cast<int>(kernel.extents[channel_axis]);
  lanes.head = head_for(kernel, lanes);
  lanes.ragged = kernel.extents[axis] % width != 0 || longest_head(lanes) != 0;
  return lanes;
}

/// Lanes in which a thread takes every channel of its points, where that turns an interleaved
/// access into whole vectors. Wide elements that are stored interleaved do as well one at a time.
std::optional<Lanes> channel_lanes(const Kernel& kernel, const Analysis& analysis) {
  const size_t last = kernel.rank() - 1;
  for (size_t channels = 0; channels <= last && last > 0; ++channels) {
    const size_t axis = channels == last ? last - 1 : last;
    const int width = natural_width(kernel, analysis, axis);
    if (kernel.extents[channels] > most_channels || kernel.extents[axis] < width) continue;
    if (channels == last && (width <= 4 || kernel.extents[axis] < 2 * int64_t{width})) continue;
    const Lanes lanes = vectors_along(kernel, axis, width, static_cast<int>(channels));
    const auto gains = [&](const Access& access) { return is_interleaved(kernel, lanes, access); };
    // One at a time, a thread's elements would be a cache line from its neighbour's.
    const auto loses = [&](const Store& store) {
      return gains(store.access) &&
             form_of(kernel, analysis, lanes, store.access, true) == Form::Scalar;
    };
    if (std::ranges::any_of(analysis.accesses(), gains) &&
        std::ranges::none_of(kernel.stores, loses)) {
      return lanes;
    }
  }
  return std::nullopt;
}

int choose_width(const Kernel& kernel, const Analysis& analysis) {
  const size_t last = kernel.rank() - 1;
  const int64_t length = kernel.extents[last];
  int width = natural_width(kernel, analysis, last);
  if (kernel.offset_of(kernel.stores[0].access).axes[last] != 1) return 1;
  // In a short ragged row too many lanes idle. Elements of a word or more coalesce without vectors.
  const bool is_wide = width <= 4;
  while (width > 1 && vectors_along(kernel, last, width).ragged &&
         length < int64_t{is_wide ? 8 : 4} * width) {
    width = is_wide ? 1 : width / 2;
  }
  // A vector's worth of scalar loads spreads each over four cache lines, which a few can afford:
  // on an H200, one such load was 4% faster with vectors, and a stencil's five were 25% slower.
  const Lanes lanes = vectors_along(kernel, last, width);
  const auto scattered = std::ranges::count_if(analysis.accesses(), [&](const Access& access) {
    return form_of(kernel, analysis, lanes, access, false) == Form::Scalar;
  });
  return is_wide && scattered > 2 ? 1 : width;
}

Lanes choose_lanes(const Kernel& kernel, const Analysis& analysis) {
  if (kernel.rank() == 0) return {};
  if (auto lanes = channel_lanes(kernel, analysis)) return *lanes;
  Lanes lanes = vectors_along(kernel, kernel.rank() - 1, choose_width(kernel, analysis));
  // Enough bytes in flight to cover the latency of memory, and no more code than that takes. Twice
  // these counts were no faster on an H200.
  const int work = cost_of(kernel).work();
  const int bytes = lanes.width * vector_bytes / natural_width(kernel, analysis, lanes.axis);
  lanes.count = lanes.width > 1 && bytes >= 8 ? 2 : std::clamp(vector_bytes / bytes, 4, 16);
  while (lanes.count > 1 && lanes.count * lanes.width * work > 1024) lanes.count /= 2;
  return lanes;
}

std::string describe(const Kernel& kernel, const Lanes& lanes) {
  const char* shape = lanes.channel_axis != absent ? "interleaved channels"
                      : kernel.rank() <= 1         ? "flat"
                                                   : "rows";
  return text(shape, ", ", lanes.count,
              lanes.width == 1 ? " elements" : text(" vectors of ", lanes.width), " a thread");
}

Generated write_map(ScalarCode& code, Lanes lanes, const std::string& schedule, int most_threads,
                    const Limits& limits) {
  const Kernel& kernel = code.kernel;
  Writer& out = code.out;
  lanes.shuffles = limits.has_warp_shuffles;
  const bool by_channel = lanes.channel_axis != absent;
  const int threads = std::min(most_threads, limits.most_threads);
  const int per_block = threads * (by_channel ? 1 : lanes.count);

  // Vectors are numbered along their own axis, then along the others in order.
  std::vector<size_t> axes;
  int64_t total = 1;
  for (int axis = 0; axis < std::ssize(kernel.extents); ++axis) {
    if (axis == lanes.axis || axis == lanes.channel_axis) continue;
    axes.push_back(axis);
    total *= kernel.extents[axis];
  }
  int64_t vectors = 1;
  if (lanes.axis != absent) {
    axes.push_back(lanes.axis);
    vectors = ceil_div(kernel.extents[lanes.axis] + longest_head(lanes), lanes.width);
  }
  total *= vectors;
  if (total > INT32_MAX - per_block) out = Writer(true);
  constexpr int nearly_all_registers = 900;  // In bytes.
  if (cost_of(kernel).register_bytes() > nearly_all_registers) out.heading = "GREEDY_KERNEL";

  LaneCode lane_code(code, lanes, [&] {
    out.line("const ix vector = (ix)BLOCK * ", per_block, " + THREAD",
             by_channel ? "" : text(" + u * ", threads), ";");
    out.line("const bool live = vector < ", out.index("vectors", total), ";");
    if (by_channel) out.line("const ix a", lanes.channel_axis, " = u;");
    if (axes.empty()) return;
    out.unflatten("vector", axes, kernel.extents, vectors);
    std::string head;
    if (longest_head(lanes) != 0) {
      head = out.index("head", lanes.head.constant);
      for (size_t axis = 0; axis < lanes.head.axes.size(); ++axis) {
        if (lanes.head.axes[axis] == 0) continue;
        head += text(" + a", axis, " * ", out.index(text("head", axis), lanes.head.axes[axis]));
      }
      head = text(" - (", head, ") % ", lanes.width);
    }
    out.line("const ix a", lanes.axis, " = along * ", lanes.width, head, ";");
  });
  const std::vector<int> values = all_values(kernel);
  lane_code.fetch(values);
  lane_code.store([&] { code.declare_values(values); });

  return {{out.finish(schedule, ceil_div(total, per_block), threads)}, {}, schedule};
}

}  // namespace

Generated generate_map(const Kernel& kernel, const Limits& limits) {
  ScalarCode code(kernel);
  const Lanes lanes = limits.is_cpu && kernel.rank() > 0
                          ? vectors_along(kernel, kernel.rank() - 1, 1)
                          : choose_lanes(kernel, code.analysis);
  return write_map(code, lanes, describe(kernel, lanes), 256, limits);
}

Launch write_regions(const Kernel& kernel, const std::vector<Region>& regions,
                     const Limits& limits) {
  ScalarCode code(kernel);
  Writer& out = code.out;
  const int threads = std::min(128, limits.most_threads);
  out.line("ix rest = (ix)BLOCK * ", threads, " + THREAD;");
  out.line("bool is_placed = false;");
  for (size_t axis = 0; axis < kernel.rank(); ++axis) out.line("ix a", axis, " = 0;");
  int64_t total = 0;
  for (size_t i = 0; i < regions.size(); ++i) {
    const Region& region = regions[i];
    total += product(region.extents);
    const std::string count = out.index(text("region", i), product(region.extents));
    out.block(text("if (!is_placed && rest < ", count, ")"), [&] {
      out.line("is_placed = true;");
      for (size_t axis = kernel.rank(); axis-- > 0;) {
        const std::string side = out.index(text(count, "_n", axis), region.extents[axis]);
        out.line("a", axis, " = rest + ", out.index(text(count, "_a", axis), region.first[axis]),
                 ";");
        out.line("rest = ", out.quotient("rest", side, region.extents[axis]), ";");
        out.line("a", axis, " -= rest * ", side, ";");
      }
    });
    out.line("rest -= ", count, ";");
  }
  LaneCode point(code, {}, [&] { out.line("const bool live = is_placed;"); });
  const std::vector<int> values = all_values(kernel);
  point.fetch(values);
  point.store([&] { code.declare_values(values); });
  return out.finish("regions", ceil_div(total, threads), threads);
}

Generated generate_patches(const Kernel& kernel, const Limits& limits) {
  ScalarCode code(kernel);
  code.share_indices();
  // A thread has many registers, so small blocks fill a multiprocessor better.
  constexpr int threads = 128;
  Lanes lanes = vectors_along(kernel, kernel.rank() - 1, 1);
  lanes.joins_adjacent = true;
  return write_map(code, lanes,
                   text("patches, with ", cost_of(kernel).loads, " loads for ",
                        kernel.stores.size(), " results in a thread"),
                   threads, limits);
}

}  // namespace strida::detail::codegen
