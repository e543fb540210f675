// A block reads a tile of each transposed load along that load's own fastest axes (y), turns it
// round in shared memory, and then computes and stores along the stores' fastest axes (x).
#include <algorithm>

#include "backends/codegen/emit/lanes.hpp"
#include "backends/codegen/schedule/schedules.hpp"
#include "ir/transposed_loads.hpp"

namespace strida::detail::codegen {
namespace {

/// Axes that a tile treats as one, outermost first.
struct Side {
  std::vector<size_t> axes;
  int64_t length = 1;
  int tile = 1;

  void add(size_t axis, const Kernel& kernel) {
    axes.insert(axes.begin(), axis);
    length *= kernel.extents[axis];
  }
};

struct Tiling {
  std::vector<int> staged;
  int staged_bytes = 0;  ///< For one point.
  Side x;
  Side y;
  std::vector<size_t> batch;
};

/// A side this long wastes few threads in its last tile, so it takes in no further axis.
constexpr int64_t long_side = 256;
constexpr int least_points = 1024;
constexpr double cached_bytes = 32 << 10;

std::optional<Tiling> find_sides(const Kernel& kernel, const Analysis& analysis,
                                 const Limits& limits) {
  const size_t last = kernel.rank() - 1;
  Tiling tiling;
  int contiguous = absent;
  for (int value = 0; value < std::ssize(kernel.instructions); ++value) {
    const Instruction& load = kernel.instructions[value];
    if (load.type != Instruction::Type::Load) continue;
    const int fastest = transposed_axis(kernel, analysis, load.access);
    if (fastest == absent || (contiguous != absent && fastest != contiguous)) continue;
    // One that stays in the first-level cache can be read in any order.
    if (const double bytes = analysis.bytes(load.access);
        bytes <= cached_bytes && 16 * bytes < analysis.bytes(kernel.stores[0].access))
      continue;
    if (2 * (tiling.staged_bytes + size_of(load.dtype)) * least_points > limits.shared_bytes) break;
    contiguous = fastest;
    tiling.staged.push_back(value);
    tiling.staged_bytes += size_of(load.dtype);
  }
  if (contiguous == absent) return std::nullopt;
  if (kernel.extents[last] <= most_channels && contiguous + 1 == static_cast<int>(last))
    return std::nullopt;

  const Access& lead = kernel.instructions[tiling.staged[0]].access;
  tiling.x.add(last, kernel);
  tiling.y.add(contiguous, kernel);
  AxisMask left = (axis_bit(last) - 1) & ~axis_bit(contiguous);
  for (;;) {  // The shorter side chooses first.
    const size_t next_x = tiling.x.axes[0] - 1;
    const int next_y = analysis.fastest_axis(lead, left);
    const bool x_grows =
        tiling.x.axes[0] > 0 && contains(left, next_x) && tiling.x.length < long_side;
    const bool y_grows =
        next_y != absent && tiling.y.length < long_side &&
        std::abs(analysis.stride(lead, next_y)) < std::abs(analysis.stride(lead, last));
    if (!x_grows && !y_grows) break;
    const bool to_x = x_grows && (!y_grows || tiling.x.length <= tiling.y.length);
    (to_x ? tiling.x : tiling.y).add(to_x ? next_x : next_y, kernel);
    left &= ~axis_bit(to_x ? next_x : next_y);
  }
  for (size_t axis = 0; axis < last; ++axis) {
    if (contains(left, axis)) tiling.batch.push_back(axis);
  }
  return tiling;
}

/// Squarish tiles of about 16 KiB, stretched where one side is short. On an H200, smaller or
/// oblong ones were 2% slower.
void size_tiles(Tiling& tiling, const Limits& limits) {
  const int budget = std::min(16 << 10, limits.shared_bytes / 2);
  const int points =
      std::max<int>(std::bit_floor<unsigned>(budget / tiling.staged_bytes), least_points);
  const int square = 1 << (std::countr_zero<unsigned>(points) + 1) / 2;
  tiling.y.tile = power_of_two_for(tiling.y.length, points / square);
  tiling.x.tile = power_of_two_for(tiling.x.length, points / tiling.y.tile);
  tiling.y.tile = power_of_two_for(tiling.y.length, points / tiling.x.tile);

  // A side a little longer than its tile would leave every other block nearly empty.
  for (Side* side : {&tiling.x, &tiling.y}) {
    if (side->tile < 32 || side->length <= side->tile || side->length > side->tile * 3 / 2)
      continue;
    side->tile = static_cast<int>(round_up(side->length, side->tile / 4));
    return;
  }
}

/// Vectors along a side, if these accesses can all use them.
Lanes lanes_along(const ScalarCode& code, const Side& side, int points, int threads,
                  const std::vector<Access>& accesses) {
  const size_t axis = side.axes.back();
  Lanes lanes{.axis = static_cast<int>(axis),
              .width = natural_width(code.kernel, code.analysis, axis)};
  const auto suits = [&](const Access& access) {
    return form_of(code.kernel, code.analysis, lanes, access, true) == Form::Aligned;
  };
  while (lanes.width > 1 &&
         (code.kernel.extents[axis] % lanes.width != 0 || points % (lanes.width * threads) != 0 ||
          side.tile % lanes.width != 0 || !std::ranges::all_of(accesses, suits))) {
    lanes.width /= 2;
  }
  lanes.count = points / lanes.width / threads;
  return lanes;
}

}  // namespace

std::optional<Generated> generate_tiles(const Kernel& kernel, const Limits& limits) {
  if (kernel.rank() < 2) return std::nullopt;
  ScalarCode code(kernel);
  std::optional<Tiling> found = find_sides(kernel, code.analysis, limits);
  if (!found) return std::nullopt;
  Tiling& tiling = *found;
  size_tiles(tiling, limits);
  const Side& x = tiling.x;
  const Side& y = tiling.y;
  const int points = x.tile * y.tile;
  int threads = std::min(256, limits.most_threads);
  if (points < threads) return std::nullopt;  // Such small matrices share their cache lines anyway.

  Writer& out = code.out;
  const int64_t across = ceil_div(x.length, x.tile);
  const int64_t down = ceil_div(y.length, y.tile);
  std::vector<Access> staged_accesses;
  std::vector<int> others = all_values(kernel);
  // An odd number of words between lines keeps a column's elements in different banks.
  const auto pitch = [&](int value) {
    return x.tile + std::max(4 / size_of(kernel.instructions[value].dtype), 1);
  };
  for (const int value : tiling.staged) {
    out.line("SHARED_ARRAY(", type_name(kernel.instructions[value].dtype), ", tile", value, ", ",
             y.tile * pitch(value), ");");
    staged_accesses.push_back(kernel.instructions[value].access);
    std::erase(others, value);
  }
  out.line("const ix strip = ", out.quotient("BLOCK", "across", across),
           ", batch = ", out.quotient("strip", "down", down), ";");
  out.line("const ix left = (BLOCK - strip * ", out.index("across", across), ") * ", x.tile, ";");
  out.line("const ix top = (strip - batch * ", out.index("down", down), ") * ", y.tile, ";");
  out.unflatten("batch", tiling.batch, kernel.extents);

  const auto locator = [&](const Lanes& lanes, bool along_y) {
    const int vectors = (along_y ? y.tile : x.tile) / lanes.width;
    return [&, along_y, vectors, width = lanes.width] {
      // Written so that the coordinate which does not change with `u` is plainly the same.
      const bool fits = threads % vectors == 0;
      const std::string item = fits ? "THREAD" : text("(THREAD + u * ", threads, ")");
      out.line("const u32 ", along_y ? "y" : "x", " = ", item, " % ", vectors, " * ", width, ", ",
               along_y ? "x" : "y", " = ", item, " / ", vectors,
               fits ? text(" + u * ", threads / vectors) : "", ";");
      out.line("const bool live = left + x < ", out.index("width", x.length), " && top + y < ",
               out.index("height", y.length), ";");
      out.unflatten("(left + x)", x.axes, kernel.extents);
      out.unflatten("(top + y)", y.axes, kernel.extents);
    };
  };
  Lanes down_lanes = lanes_along(code, y, points, threads, staged_accesses);
  Lanes across_lanes = lanes_along(code, x, points, threads, {kernel.stores[0].access});
  // Sixteen separate elements a thread took a fifth longer than eight, on an H200.
  if (std::max(down_lanes.count, across_lanes.count) > 8 && down_lanes.count % 2 == 0 &&
      across_lanes.count % 2 == 0 && 2 * threads <= limits.most_threads) {
    threads *= 2;
    down_lanes.count /= 2;
    across_lanes.count /= 2;
  }
  LaneCode reader(code, down_lanes, locator(down_lanes, true));
  LaneCode writer(code, across_lanes, locator(across_lanes, false));
  reader.fetch(tiling.staged);
  writer.fetch(others);
  reader.for_each_lane([&] {
    for (const int value : tiling.staged) {
      out.line("tile", value, "[(y + k) * ", pitch(value), " + x] = ", code.name(value), ";");
    }
  });
  out.line("BARRIER();");
  for (const int value : tiling.staged)
    code.rename(value, text("tile", value, "[y * ", pitch(value), " + x + k]"));
  writer.store([&] { code.declare_values(others); });

  const std::string schedule = text("tiles of ", y.tile, " x ", x.tile, " in shared memory");
  const int64_t blocks = across * down * (product(kernel.extents) / x.length / y.length);
  return Generated{{out.finish(schedule, blocks, threads)}, {}, schedule};
}

}  // namespace strida::detail::codegen
