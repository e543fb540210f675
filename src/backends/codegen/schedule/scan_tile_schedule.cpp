// A scan whose input and result are dense along different axes. A block reads a box of points in
// the input's order, scans it in shared memory, and stores it in the result's order. It then goes
// on to the next box along the scanned axis.
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "backends/codegen/emit/lanes.hpp"
#include "backends/codegen/emit/reducer_code.hpp"
#include "backends/codegen/schedule/schedules.hpp"

namespace strida::detail::codegen {
namespace {

/// A thread keeps each one's offsets in registers.
constexpr int points_a_thread = 8;
constexpr int64_t short_row = 16;

int threads_for(const Limits& limits) { return std::min(256, limits.most_threads); }

/// Axes, the fastest first.
using AxisOrder = std::vector<size_t>;

AxisOrder order_of(const Kernel& kernel, const Analysis& analysis, const Access& access) {
  AxisOrder order = axes_between(0, kernel.rank());
  std::ranges::stable_sort(order, {}, [&](size_t axis) {
    const double stride = std::abs(analysis.stride(access, axis));
    return stride == 0 ? INFINITY : stride;
  });
  return order;
}

/// Whether threads that go by the one order would move the other in small pieces. A thread has all
/// of a short row, so that axis's place does not matter.
bool disagree(const Kernel& kernel, AxisOrder reading, AxisOrder writing) {
  constexpr int64_t long_piece = 64;
  if (kernel.row_length() <= short_row) {
    std::erase(reading, kernel.rank() - 1);
    std::erase(writing, kernel.rank() - 1);
  }
  const int64_t least = kernel.row_length() <= short_row ? long_piece / 8 : long_piece;
  int64_t piece = 1;
  for (size_t i = 0; i < reading.size() && piece < least; piece *= kernel.extents[reading[i++]]) {
    if (reading[i] != writing[i]) return true;
  }
  return false;
}

/// Lengthens a box until it has pieces of about so many elements in an order.
void widen(Shape& box, const Shape& extents, const AxisOrder& order, int64_t piece) {
  for (const size_t axis : order) {
    const int64_t length = extents[axis];
    // An axis a little longer than is wanted is taken whole, so that no box is nearly empty.
    const int64_t side =
        2 * length <= 3 * piece ? length : ceil_div(length, ceil_div(length, piece));
    box[axis] = std::max(box[axis], side);
    if (box[axis] < length || length >= piece) return;
    piece = ceil_div(piece, length);
  }
}

/// The largest that fits, with pieces of equally many bytes on both sides.
Shape choose_box(const Kernel& kernel, const std::array<AxisOrder, 2>& orders,
                 const std::array<int, 2>& sizes, int64_t most_points) {
  Shape best = filled(kernel.rank(), 1);
  best.back() = std::min<int64_t>(kernel.row_length(), 8);
  for (int64_t bytes = 8; bytes <= 16 * most_points; bytes *= 2) {
    for (const size_t side : {1, 0}) {
      Shape box = best;
      widen(box, kernel.extents, orders[side], std::max<int64_t>(bytes / sizes[side], 1));
      if (product(box) > most_points) return best;
      best = box;
    }
  }
  return best;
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
  ScanTileWriter(const Kernel& kernel, Shape box, const Limits& limits)
      : kernel_(kernel),
        code_(kernel),
        out_(code_.out),
        box_(std::move(box)),
        along_(kernel.rank() - 1),
        threads_(threads_for(limits)),
        columns_(product(box_) / box_[along_]),
        groups_(kernel, code_.analysis, limits, false) {
    groups_.dense_rows = groups_.shuffles = false;
    groups_.resident = box_[along_] == kernel.row_length();
    groups_.threads_per_row = 1;
    groups_.width = static_cast<int>(ceil_div(columns_, threads_));
  }

  Generated write(const AxisOrder& reading, const AxisOrder& writing) {
    const int scan = scan_of(kernel_);
    ReducerCode reducer(code_, groups_, scan);
    define_row_groups(out_, groups_);
    out_.line("SHARED_ARRAY(", reducer.type(), ", tile, ", pitch() * box_[along_], ");");
    locate_box();
    reducer.declare();
    place_by(writing);
    const std::string row = out_.extent(along_, kernel_.extents);
    out_.block(text("ROLLED for (ix first", along_, " = 0; first", along_, " < ", row, "; first",
                    along_, " += ", box_[along_], ")"),
               [&] {
                 out_.block("", [&] { read(reading, reducer, kernel_.instructions[scan]); });
                 out_.line("BARRIER();");
                 scan_columns(reducer);
                 out_.line("BARRIER();");
                 code_.rename(scan, "tile[live ? spot : 0]");
                 store(writing);
                 out_.line("BARRIER();");
               });
    const std::string schedule = text("scan in shared tiles of ", box_);
    return {{out_.finish(schedule, product(counts_of(kernel_, box_)), threads_)}, {}, schedule};
  }

  /// How many boxes there are along each outer axis.
  static Shape counts_of(const Kernel& kernel, const Shape& box) {
    Shape counts;
    for (size_t axis = 0; axis < kernel.outer_rank; ++axis)
      counts.push_back(ceil_div(kernel.extents[axis], box[axis]));
    return counts;
  }

 private:
  /// An odd one keeps a column's elements in different banks.
  int64_t pitch() const { return columns_ | 1; }

  void locate_box() {
    const Shape counts = counts_of(kernel_, box_);
    out_.line("ix rest = BLOCK, above;");
    for (size_t axis = along_; axis-- > 0;) {
      const std::string count = out_.index(text("boxes", axis), counts[axis]);
      out_.line("above = ", out_.quotient("rest", count, counts[axis]), ";");
      out_.line("const ix first", axis, " = (rest - above * ", count, ") * ", box_[axis], ";");
      out_.line("rest = above;");
    }
  }

  void place_by(const AxisOrder& order) {
    steps_ = filled(kernel_.rank(), pitch());
    int64_t step = 1;
    for (const size_t axis : order) {
      if (axis != along_) steps_[axis] = std::exchange(step, step * box_[axis]);
    }
  }

  /// Neighbouring threads take neighbouring points in an order. `spot` is a point's in the tile.
  LaneCode points_by(const AxisOrder& order) {
    const Lanes lanes = {.count = static_cast<int>(ceil_div(product(box_), threads_))};
    return {code_, lanes, [this, &order] {
              out_.line("u32 point = THREAD + u * ", threads_, ", spot = 0;");
              out_.line("bool live = point < ", product(box_), ";");
              for (const size_t axis : order) {
                const std::string within = text("point % ", box_[axis]);
                out_.line("const ix a", axis, " = first", axis, " + ", within, ";");
                out_.line("spot += ", within, " * ", steps_[axis], "; point /= ", box_[axis], ";");
                if (kernel_.extents[axis] % box_[axis] != 0)
                  out_.line("live &= a", axis, " < ", out_.extent(axis, kernel_.extents), ";");
              }
            }};
  }

  void read(const AxisOrder& order, const ReducerCode& reducer, const Instruction& scan) {
    const std::vector<int> values = needed_by(kernel_, {scan.operands[0]});
    LaneCode points = points_by(order);
    points.fetch(values);
    points.for_each_lane([&] {
      code_.declare_values(values);
      out_.line("if (THREAD + u * ", threads_, " < ", product(box_), ") tile[spot] = inside ? ",
                code_.name(scan.operands[0]), " : ", reducer.identity(), ";");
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

  void store(const AxisOrder& order) {
    std::vector<int> stored;
    stored.reserve(kernel_.stores.size());
    for (const Store& each : kernel_.stores) stored.push_back(each.value);
    const std::vector<int> values = needed_by(kernel_, stored);
    LaneCode points = points_by(order);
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

}  // namespace

std::optional<Generated> generate_scan_tiles(const Kernel& kernel, const Limits& limits) {
  constexpr int64_t fewest_points = 1 << 18;
  constexpr int64_t longest_serial_run = 128;
  const int scan = scan_of(kernel);
  if (scan == absent || limits.is_cpu || kernel.outer_rank == 0 ||
      kernel.outer_rank + 1 != kernel.rank() || product(kernel.extents) < fewest_points ||
      std::ranges::count_if(kernel.instructions, &Instruction::has_reducer) > 1)
    return std::nullopt;
  const Analysis analysis(kernel);
  const std::span loads(analysis.accesses().begin(),
                        analysis.accesses().end() - std::ssize(kernel.stores));
  const auto is_per_row = [&](const Store& store) { return analysis.is_per_row(store); };
  if (loads.empty() || std::ranges::any_of(kernel.stores, is_per_row)) return std::nullopt;
  const Access& load =
      *std::ranges::max_element(loads, {}, [&](const Access& own) { return analysis.bytes(own); });
  const Access& store = kernel.stores[0].access;
  const std::array orders = {order_of(kernel, analysis, load), order_of(kernel, analysis, store)};
  if (analysis.access_axes(load) != analysis.access_axes(store) ||
      !disagree(kernel, orders[0], orders[1]))
    return std::nullopt;

  // A block with one box has too few bytes to move for the work of finding its points.
  if (kernel.row_length() <= short_row && size_of(kernel.dtype_of(store)) < 8) return std::nullopt;

  const int size = size_of(kernel.instructions[scan].dtype);
  // An odd pitch may add half to the tile.
  const int bytes = std::min(limits.shared_bytes * 2 / 3, 32 << 10);
  const int64_t most =
      std::min<int64_t>(bytes / size, int64_t{points_a_thread} * threads_for(limits));
  const std::array sizes = {size_of(kernel.dtype_of(load)), size_of(kernel.dtype_of(store))};
  Shape box;
  int64_t blocks = 0;
  // Narrow boxes make more blocks.
  for (int64_t points = most; points >= most / 16 && blocks < int64_t{2} * limits.compute_units;
       points /= 2) {
    box = choose_box(kernel, orders, sizes, points);
    blocks = product(ScanTileWriter::counts_of(kernel, box));
  }
  if (blocks < limits.compute_units) return std::nullopt;
  const int64_t room = std::min(most / (product(box) / box.back()), longest_serial_run);
  box.back() = ceil_div(kernel.row_length(), ceil_div(kernel.row_length(), room));
  return ScanTileWriter(kernel, box, limits).write(orders[0], orders[1]);
}

}  // namespace strida::detail::codegen
