// A scan whose input and result are dense along different axes. A block reads a box of points in
// the input's order, scans it in shared memory, and stores it in the result's order. It then goes
// on to the next box along the scanned axis.
#include <algorithm>
#include <array>
#include <utility>

#include "backends/codegen/emit/lanes.hpp"
#include "backends/codegen/emit/reducer_code.hpp"
#include "backends/codegen/schedule/boxes.hpp"
#include "backends/codegen/schedule/schedules.hpp"
#include "ir/cost.hpp"

namespace strida::detail::codegen {
namespace {

constexpr int64_t short_row = 16;

/// Whether threads that go by the one order would move the other in small pieces. A thread has all
/// of a short row, so that axis's place does not matter.
bool disagree(const Kernel& kernel, std::vector<size_t> reading, std::vector<size_t> writing) {
  constexpr int64_t long_piece = 64;
  if (kernel.row_length() <= short_row) {
    std::erase(reading, kernel.rank() - 1);
    std::erase(writing, kernel.rank() - 1);
  }
  const int64_t least = kernel.row_length() <= short_row ? long_piece / 8 : long_piece;
  return reading != writing && common_piece(kernel.extents, reading, writing) < least;
}

/// The instructions that some values need, in order, short of a scan's.
std::vector<int> needed_by(const Kernel& kernel, const std::vector<int>& values) {
  std::vector<bool> is_needed(kernel.instructions.size());
  for (const int value : values) is_needed[value] = true;
  std::vector<int> needed;
  for (auto value = static_cast<int>(is_needed.size()); value-- > 0;) {
    if (!is_needed[value] || kernel.instructions[value].has_reducer()) continue;
    needed.push_back(value);
    for (const int operand : kernel.instructions[value].operands) {
      if (operand != absent) is_needed[operand] = true;
    }
  }
  std::ranges::reverse(needed);
  return needed;
}

class ScanTileWriter {
 public:
  ScanTileWriter(const Kernel& kernel, Shape box, int threads, const Limits& limits)
      : kernel_(kernel),
        code_(kernel),
        out_(code_.out),
        box_(std::move(box)),
        along_(kernel.rank() - 1),
        threads_(threads),
        columns_(product(box_) / box_[along_]),
        groups_(kernel, code_.analysis, limits, false) {
    groups_.dense_rows = groups_.shuffles = false;
    groups_.resident = box_[along_] == kernel.row_length();
    groups_.threads_per_row = 1;
    groups_.width = static_cast<int>(ceil_div(columns_, threads_));
  }

  Generated write(const std::vector<size_t>& reading, const std::vector<size_t>& writing) {
    const int scan = scan_of(kernel_);
    ReducerCode reducer(code_, groups_, scan);
    define_row_groups(out_, groups_);
    out_.line("SHARED_ARRAY(", reducer.type(), ", tile, ", pitch() * box_[along_], ");");
    const Shape counts = box_counts(kernel_.extents, box_, along_);
    locate_box(out_, counts, box_);
    reducer.declare();
    place_by(writing);
    const auto one_box = [&] {
      out_.block("", [&] { read(reading, reducer, kernel_.instructions[scan]); });
      out_.line("BARRIER();");
      scan_columns(reducer);
      out_.line("BARRIER();");
      code_.rename(scan, "tile[in_box ? spot0 : 0]");
      store(writing);
    };
    const std::string first = text("first", along_);
    out_.line("ix ", first, " = 0;");
    out_.block(groups_.resident
                   ? ""
                   : text("ROLLED for (; ", first, " < ", out_.extent(along_, kernel_.extents),
                          "; ", first, " += ", box_[along_], ")"),
               one_box);
    const std::string schedule = text("scan in shared tiles of ", box_);
    return {{out_.finish(schedule, product(counts), threads_)}, {}, schedule};
  }

 private:
  /// An odd one keeps a column's elements in different banks.
  int64_t pitch() const { return columns_ | 1; }

  void place_by(const std::vector<size_t>& order) {
    steps_ = filled(kernel_.rank(), pitch());
    int64_t step = 1;
    for (const size_t axis : order) {
      if (axis != along_) steps_[axis] = std::exchange(step, step * box_[axis]);
    }
  }

  void read(const std::vector<size_t>& order, const ReducerCode& reducer, const Instruction& scan) {
    const std::vector<int> values = needed_by(kernel_, {scan.operands[0]});
    LaneCode points = points_of_box(code_, box_, order, threads_, {steps_});
    points.fetch(values);
    // The box before must have left. Here that also keeps the compiler from using one load before
    // it has started the next.
    out_.line("BARRIER();");
    points.for_each_lane([&] {
      code_.declare_values(values);
      out_.line("if (in_box) tile[spot0] = inside ? ", code_.name(scan.operands[0]), " : ",
                reducer.identity(), ";");
    });
  }

  void scan_columns(ReducerCode& reducer) {
    out_.unrolled("k", groups_.width, [&] {
      out_.line("const u32 column = THREAD + k * ", threads_, ";");
      out_.block(text("if (column < ", columns_, ")"), [&] {
        out_.line(reducer.type(), " run = ", reducer.identity(), ";");
        out_.block(text("for (int i = 0; i < ", box_[along_], "; ++i)"), [&] {
          const std::string element = text("tile[i * ", pitch(), " + column]");
          out_.line("run = ", reducer.combine("run", element), ";");
          out_.line(element, " = ", reducer.combine(reducer.total("k"), "run"), ";");
        });
        reducer.add_to_total("k", "run");
      });
    });
  }

  void store(const std::vector<size_t>& order) {
    std::vector<int> stored;
    stored.reserve(kernel_.stores.size());
    for (const Store& each : kernel_.stores) stored.push_back(each.value);
    const std::vector<int> values = needed_by(kernel_, stored);
    LaneCode points = points_of_box(code_, box_, order, threads_, {steps_});
    points.fetch(values);
    points.store([&] { code_.declare_values(values); });
  }

  const Kernel& kernel_;
  ScalarCode code_;
  Writer& out_;
  Shape box_;
  size_t along_;
  int threads_;
  int64_t columns_;
  RowGroups groups_;  ///< For `ReducerCode`: a thread has `width` whole columns.
  IntList steps_;     ///< In the tile, for each axis.
};

/// Nothing if there would be too few boxes. `lays` are the store's and the load's.
std::optional<Shape> choose_box(const Kernel& kernel, std::array<Lay, 2> lays, int64_t most_points,
                                const Limits& limits) {
  constexpr int64_t longest_serial_run = 128;
  // An odd pitch may add half to the tile.
  const int bytes = std::min(limits.shared_bytes * 2 / 3, 32 << 10);
  const int64_t most =
      std::min<int64_t>(bytes / size_of(kernel.instructions[scan_of(kernel)].dtype), most_points);
  Shape least = filled(kernel.rank(), 1);
  least.back() = std::min<int64_t>(kernel.row_length(), 8);
  if (lays[1].splits_sectors && !lays[0].splits_sectors) std::swap(lays[0], lays[1]);
  Shape box;
  int64_t blocks = 0;
  // Narrow boxes make more blocks.
  for (int64_t points = most; points >= most / 16 && blocks < int64_t{2} * limits.compute_units;
       points /= 2) {
    box = grow_box(least, kernel.extents, lays, points);
    blocks = product(box_counts(kernel.extents, box, kernel.outer_rank));
  }
  if (blocks < limits.compute_units) return std::nullopt;
  const int64_t room = std::min(most / (product(box) / box.back()), longest_serial_run);
  box.back() = ceil_div(kernel.row_length(), ceil_div(kernel.row_length(), room));
  return box;
}

}  // namespace

std::optional<Generated> generate_scan_tiles(const Kernel& kernel, const Limits& limits) {
  constexpr int64_t fewest_points = 1 << 18;
  const int scan = scan_of(kernel);
  if (scan == absent || limits.is_cpu || kernel.outer_rank == 0 ||
      kernel.outer_rank + 1 != kernel.rank() || product(kernel.extents) < fewest_points ||
      std::ranges::count_if(kernel.instructions, &Instruction::has_reducer) > 1)
    return std::nullopt;
  const Analysis analysis(kernel);
  const std::span loads = analysis.loads();
  const auto is_per_row = [&](const Store& store) { return analysis.is_per_row(store); };
  if (loads.empty() || std::ranges::any_of(kernel.stores, is_per_row)) return std::nullopt;
  const Access& load =
      *std::ranges::max_element(loads, {}, [&](const Access& own) { return analysis.bytes(own); });
  const Access& store = kernel.stores[0].access;
  const std::array lays = {Lay(analysis, kernel, store), Lay(analysis, kernel, load)};
  if (analysis.access_axes(load) != analysis.access_axes(store) ||
      !disagree(kernel, lays[1].axes, lays[0].axes))
    return std::nullopt;

  const auto write = [&](const Shape& box, int threads) {
    return ScanTileWriter(kernel, box, threads, limits).write(lays[1].axes, lays[0].axes);
  };
  // The largest blocks have the longest pieces, but only a long scan of many columns keeps them
  // busy.
  const int many = std::min(1024, limits.most_threads);
  const std::optional<Shape> wide = choose_box(kernel, lays, int64_t{8} * many, limits);
  if (wide && cost_of(kernel).work() <= 64 && 4 * wide->back() <= kernel.row_length() &&
      2 * product(*wide) >= many * wide->back())
    return write(*wide, many);
  const int threads = std::min(256, limits.most_threads);
  const std::optional<Shape> box = choose_box(kernel, lays, int64_t{16} * threads, limits);
  return box ? std::optional(write(*box, threads)) : std::nullopt;
}

}  // namespace strida::detail::codegen
