// For permutations that tiles of two sides serve badly. Each load that lies in another order than
// the stores is read in its own, into a box in shared memory.
#include <algorithm>

#include "backends/codegen/schedule/boxes.hpp"
#include "backends/codegen/schedule/schedules.hpp"
#include "ir/cost.hpp"

namespace strida::detail::codegen {
namespace {

constexpr int64_t long_axis = 64;

/// The box's points lie in the stores' order. An odd step along the load's fastest axis keeps its
/// neighbours in different banks.
IntList steps_in(const Shape& box, const Lay& stored, const Lay& loaded) {
  IntList steps = box;
  for (int64_t step = 1; const size_t axis : stored.axes) {
    steps[axis] = axis == loaded.axes[0] ? step | 1 : step;
    step = steps[axis] * box[axis];
  }
  return steps;
}

/// A tile has two sides. Each is one axis, or a few that are taken as one and then cut anywhere.
bool are_tiles_poor(const Shape& extents, std::span<const Lay> lays) {
  const size_t last = extents.size() - 1;
  const auto is_ragged = [&](size_t axis) {
    return extents[axis] < long_axis && extents[axis] % 4 != 0;
  };
  const auto is_poor = [&](const Lay& load) {
    const size_t fastest = load.axes[0];
    if (fastest != lays[1].axes[0]) return true;
    // An image's channels, which a thread parts in its registers.
    if (load.axes[1] == last && extents[last] >= long_axis) return false;
    // A tile of words then has vectors on neither side.
    const bool has_vectors = !is_ragged(fastest) && !load.is_misaligned;
    if (load.element_bytes == 4 && lays.size() == 2 && lays[0].splits_sectors && !has_vectors &&
        extents[fastest] < long_axis)
      return true;
    return is_ragged(fastest) && (extents[fastest] < 8 || is_ragged(last));
  };
  return std::ranges::any_of(lays.subspan(1), is_poor);
}

Generated write_boxes(ScalarCode& code, const std::vector<int>& staged, std::span<const Lay> lays,
                      const Shape& box, int threads) {
  const Kernel& kernel = code.kernel;
  Writer& out = code.out;
  const Shape counts = box_counts(kernel.extents, box, kernel.rank());
  locate_box(out, counts, box);
  std::vector<int> others = all_values(kernel);
  std::vector<IntList> steps;
  std::vector<LaneCode> readers;
  for (size_t i = 0; i < staged.size(); ++i) {
    steps.push_back(steps_in(box, lays[0], lays[i + 1]));
    const size_t slowest = lays[0].axes.back();
    out.line("SHARED_ARRAY(", type_name(kernel.instructions[staged[i]].dtype), ", tile", i, ", ",
             steps[i][slowest] * box[slowest], ");");
    readers.push_back(points_of_box(code, box, lays[i + 1].axes, threads, {steps[i]}));
    readers[i].fetch({&staged[i], 1});
    std::erase(others, staged[i]);
  }
  LaneCode writer = points_of_box(code, box, lays[0].axes, threads, steps);
  writer.fetch(others);
  for (size_t i = 0; i < staged.size(); ++i) {
    readers[i].for_each_lane(
        [&] { out.line("if (in_box) tile", i, "[spot0] = ", code.name(staged[i]), ";"); });
    code.rename(staged[i], text("tile", i, "[in_box ? spot", i, " : 0]"));
  }
  out.line("BARRIER();");
  writer.store([&] { code.declare_values(others); });
  const std::string schedule = text("boxes of ", box, " in shared memory");
  return {{out.finish(schedule, product(counts), threads)}, {}, schedule};
}

}  // namespace

std::optional<Generated> generate_boxes(const Kernel& kernel, const Limits& limits) {
  // Each shape may have a kernel of its own, which small work is not worth.
  constexpr int64_t fewest_points = 1 << 22;
  constexpr int64_t long_piece_bytes = 64;
  constexpr size_t most_staged = 3;
  if (kernel.rank() < 3 || product(kernel.extents) < fewest_points || cost_of(kernel).work() > 64)
    return std::nullopt;
  ScalarCode code(kernel);
  const Access& store = kernel.stores[0].access;
  std::vector<Lay> lays = {{code.analysis, kernel, store}};
  std::vector<int> staged;
  int staged_bytes = 0;
  for (int value = 0; value < std::ssize(kernel.instructions); ++value) {
    const Instruction& load = kernel.instructions[value];
    if (load.type != Instruction::Type::Load) continue;
    const Lay lay(code.analysis, kernel, load.access);
    if (16 * code.analysis.bytes(load.access) < code.analysis.bytes(store) ||
        !contains(code.analysis.access_axes(load.access), kernel.rank() - 1) ||
        code.analysis.irregular_axes(load.access) != 0 ||
        common_piece(kernel.extents, lay.axes, lays[0].axes) * lay.element_bytes >=
            long_piece_bytes)
      continue;
    staged.push_back(value);
    lays.push_back(lay);
    staged_bytes += lay.element_bytes;
  }
  if (staged.empty() || staged.size() > most_staged) return std::nullopt;
  // Single bytes are too little for a thread to move at a time.
  if (lays[0].element_bytes == 1 || !are_tiles_poor(kernel.extents, lays)) return std::nullopt;
  const int threads =
      std::min(staged.size() == 1 && staged_bytes >= 4 ? 1024 : 512, limits.most_threads);
  // An odd step may add half, and each array is aligned.
  const int64_t points =
      std::min(std::min(32 << 10, (limits.shared_bytes - 64) * 2 / 3) / staged_bytes, 16 * threads);
  Shape box = filled(kernel.rank(), 1);
  if (const size_t axis = lays[1].axes[0]; staged.size() == 1 && kernel.extents[axis] < long_axis)
    box[axis] = kernel.extents[axis];
  box = grow_box(box, kernel.extents, lays, points);
  return write_boxes(code, staged, lays, box, threads);
}

}  // namespace strida::detail::codegen
