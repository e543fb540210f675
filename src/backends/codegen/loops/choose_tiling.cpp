// Choosing among tilings, by a rough model of a GPU.
#include <algorithm>
#include <cmath>

#include "backends/codegen/loops/tiling.hpp"
#include "ir/cost.hpp"

namespace strida::detail::codegen {
namespace {

// Fitted to an H200. Times are in nanoseconds, and rates are those of one unit.
constexpr double launch_ns = 1300;
constexpr double loading_ns = 1200;  ///< A block's wait for its loads and its stores.
constexpr double exchange_ns = 45;
constexpr double dependent_op_ns = 3;
constexpr double ops_of_a_unit = 170;
constexpr double bytes_of_a_unit = 25;
constexpr double registers_of_a_unit = 65536;
/// What a load within a step costs, since little hides its latency.
constexpr double load_ops = 40;

/// What a marching thread spends on masks and addresses, for each plane and for each step on it.
constexpr double plane_ops = 100;
constexpr double step_ops = 12;
constexpr double marching_registers = 56;
/// Its steps have no branches, so it issues nearly as fast as a unit can.
constexpr double marching_ops_of_a_unit = 250;

/// Each launch of a replay holds some of the driver's memory.
constexpr int64_t most_launches = 1 << 15;

/// Of a thread's unrolled steps.
constexpr double most_unrolled_ops = 2500;

struct Candidate {
  IntList patch;
  IntList patches;
  bool marches = false;
};

std::vector<Candidate> candidates_for(size_t rank) {
  if (rank == 1) return {{{2}, {256}}, {{4}, {128}}, {{4}, {256}}, {{8}, {256}}, {{16}, {256}}};
  if (rank == 2) {
    return {{{2, 1}, {16, 32}}, {{4, 1}, {8, 32}},        {{4, 1}, {16, 32}},
            {{4, 2}, {8, 32}},  {{4, 2}, {16, 32}},       {{4, 4}, {16, 16}},
            {{8, 4}, {8, 32}},  {{1, 2}, {1, 128}, true}, {{1, 4}, {1, 128}, true}};
  }
  if (rank == 3) {
    return {{{4, 1, 1}, {4, 8, 16}},        {{4, 2, 1}, {4, 8, 16}},
            {{1, 2, 1}, {1, 8, 32}, true},  {{1, 2, 2}, {1, 16, 16}, true},
            {{1, 2, 2}, {1, 16, 32}, true}, {{1, 2, 4}, {1, 16, 16}, true},
            {{1, 4, 2}, {1, 8, 32}, true},  {{1, 4, 4}, {1, 8, 16}, true},
            {{1, 3, 4}, {1, 16, 16}, true}};
  }
  return {};
}

/// How far in from a tile's edges the values are spoilt.
class Spoilage {
 public:
  explicit Spoilage(const ByTile& order)
      : all{filled(order.rank(), 0), filled(order.rank(), 0)},
        order_(order),
        fields_(order.fields.size(), all) {}

  void add_iteration() {
    for (const ByTile::Stage& stage : order_.stages) {
      ByTile::Box own = fields_[stage.writes[0]];
      for (const ByTile::Read& read : stage.reads) {
        for (size_t axis = 0; axis < order_.rank(); ++axis) {
          own.low[axis] =
              std::min(own.low[axis], fields_[read.field].low[axis] + read.offset[axis]);
          own.high[axis] =
              std::max(own.high[axis], fields_[read.field].high[axis] + read.offset[axis]);
        }
      }
      for (const int field : stage.writes) fields_[field] = hull(fields_[field], own);
      all = hull(all, own);
    }
  }

  ByTile::Box all;  ///< The offsets of all that a point's values have come from.

 private:
  const ByTile& order_;
  std::vector<ByTile::Box> fields_;
};

/// False if nothing of a tile would be left to store. A marching tile has `planes` of its own.
bool cut_into_tiles(Tiling& tiling, const ByTile& order, const ByTile::Box& reach, int64_t count,
                    int64_t planes) {
  tiling.before = tiling.stored = tiling.tiles = tiling.patch;
  tiling.overlaps = false;
  for (size_t axis = 0; axis < tiling.patch.size(); ++axis) {
    const int64_t length = tiling.grid.high[axis] - tiling.grid.low[axis];
    const int64_t width = tiling.patch[axis];
    // Whole patches keep the rows aligned.
    const int64_t unit = axis + 1 == tiling.patch.size() && axis > 0 ? width : 1;
    const int64_t before = round_up(-reach.low[axis], unit);
    const int64_t edges = before + round_up(reach.high[axis], unit);
    const int64_t size =
        tiling.flow.marches && axis == 0 ? planes + edges : width * tiling.patches[axis];
    tiling.before[axis] = length <= size ? 0 : before;
    tiling.stored[axis] = length <= size ? length : size - edges;
    if (tiling.stored[axis] <= 0) return false;
    tiling.tiles[axis] = ceil_div(length, tiling.stored[axis]);
    tiling.overlaps |= length > size && edges > 0;
  }
  if (!tiling.overlaps && !tiling.flow.marches) tiling.iterations = count;
  tiling.overlaps &= !std::ranges::all_of(order.fields, &ByTile::Field::is_scratch);
  tiling.launches = round_up(ceil_div(count, tiling.iterations), tiling.overlaps ? 2 : 1);
  return tiling.launches <= most_launches;
}

class Model {
 public:
  Model(const KernelLoop& loop, const ByTile& order, const Limits& limits)
      : loop_(loop), order_(order), limits_(limits) {
    for (const ByTile::Field& field : order.fields) {
      if (!field.is_scratch || (field.is_kept && loop.count == 1))
        moved_bytes_ += 2 * size_of(field.dtype);
    }
    for (size_t stage = 0; stage < loop.members.size(); ++stage)
      add(loop.members[stage].kernel, stage);
  }

  double plain_time() const { return plain_ * static_cast<double>(loop_.count); }

  /// Whether a block has room for a tiling. Notes what it needs, for `time`.
  bool admits(Tiling& tiling) {
    words_ = 0;
    for (const int field : tiling.flow.fields)
      words_ += words_of(order_.fields[field].dtype) * tiling.points();
    const double registers = std::min(registers_of_a_unit / tiling.threads(), 255.0);
    const double room = tiling.flow.marches ? registers - marching_registers : registers * 0.56;
    tiling.holds_inputs = !tiling.flow.marches && words_ + input_words_ * tiling.points() <= room;
    if (tiling.holds_inputs) words_ += input_words_ * tiling.points();
    int64_t bytes = 0;
    for (const auto& [dtype, elements] : tiling.shared_elements(order_))
      bytes += round_up(elements * size_of(dtype), 16);
    shared_ops_ = exchanges_ = 0;
    for (const auto steps : tiling.flow.groups()) {
      const Tiling::SharedRows rows = tiling.shared_by(order_, steps);
      for (const auto& [what, row] : rows)
        shared_ops_ += 5 * words_of(order_.fields[tiling.flow.fields[what.first]].dtype);
      exchanges_ += rows.empty() ? 0 : 1;
    }
    return tiling.threads() <= limits_.most_threads && bytes <= limits_.shared_bytes &&
           words_ <= room && work_ * tiling.points() * unrolled(tiling) <= most_unrolled_ops;
  }

  double time(const Tiling& tiling) const {
    const double blocks =
        std::ceil(static_cast<double>(product(tiling.tiles)) / limits_.compute_units);
    const double at_once = std::clamp(
        std::floor(registers_of_a_unit / (tiling.threads() * (1.2 * words_ + 40))), 1.0, blocks);
    const double waves = std::ceil(blocks / at_once);
    const double threads = tiling.threads() * at_once;
    const double ops =
        (busy_work_ + (tiling.holds_inputs ? 0 : load_ops * fixed_loads_)) * unrolled(tiling) +
        static_cast<double>(tiling.flow.shifts.size());
    const double own_ops = ops * tiling.points() + shared_ops_;
    const double marching_ops =
        plane_ops + step_ops * static_cast<double>(tiling.flow.steps.size());
    const double steps =
        threads * (tiling.flow.marches ? (own_ops + marching_ops) / marching_ops_of_a_unit
                                       : own_ops / ops_of_a_unit) +
        (exchanges_ * exchange_ns + work_ * unrolled(tiling) * dependent_op_ns) / at_once;
    const double moving = threads * tiling.points() *
                          (moved_bytes_ + (tiling.holds_inputs ? 4 * input_words_ : 0)) /
                          bytes_of_a_unit;
    const auto launches = static_cast<double>(tiling.launches);
    if (!tiling.flow.marches)
      return static_cast<double>(loop_.count) * waves * steps +
             launches * (launch_ns + waves * (loading_ns + moving) / (at_once > 1 ? 1.5 : 1));
    const auto planes =
        static_cast<double>(tiling.before[0] + tiling.stored[0] + tiling.flow.steps.back().lag);
    return launches *
           (launch_ns + waves * planes * std::max({steps + moving / 4, moving, loading_ns / 2}));
  }

 private:
  static double words_of(DType dtype) { return static_cast<double>(ceil_div(size_of(dtype), 4)); }
  double unrolled(const Tiling& tiling) const {
    return static_cast<double>(tiling.flow.steps.size()) /
           static_cast<double>(order_.stages.size());
  }

  void add(const Kernel& kernel, size_t stage) {
    const OtherInputs inputs(loop_, order_, stage);
    const DType dtype = order_.fields[order_.stages[stage].writes[0]].dtype;
    const double own = cost_of(kernel).arithmetic * std::min(words_of(dtype), 2.0) + 1;
    for (const int value : inputs.fixed) input_words_ += words_of(kernel.instructions[value].dtype);
    work_ += own;
    if (kernel.rank() == order_.rank()) {
      busy_work_ += own + load_ops * static_cast<double>(inputs.moving.size());
      fixed_loads_ += static_cast<double>(inputs.fixed.size());
    }
    const auto arrays =
        static_cast<double>(2 + std::min<size_t>(inputs.fixed.size() + inputs.moving.size(), 3));
    plain_ +=
        launch_ns + static_cast<double>(product(kernel.extents)) *
                        std::max(arrays * size_of(dtype) / bytes_of_a_unit, own / ops_of_a_unit) /
                        limits_.compute_units;
  }

  const KernelLoop& loop_;
  const ByTile& order_;
  const Limits& limits_;
  // For each point and iteration.
  double moved_bytes_ = 0;
  double work_ = 0;
  double busy_work_ = 0;  ///< Less that of the boundaries, which most threads skip.
  double fixed_loads_ = 0;
  double input_words_ = 0;
  double plain_ = 0;  ///< The time of an iteration's own launches.
  // For each thread of the tiling that it last admitted.
  double words_ = 0;
  double shared_ops_ = 0;
  double exchanges_ = 0;
};

bool is_within_reach(const ByTile& order) {
  constexpr int64_t furthest_read = 8;
  const auto is_huge = [](const ByTile::Field& field) {
    return (field.used.high[0] - field.used.low[0]) * field.strides[0] > INT32_MAX;
  };
  const auto is_far = [](const ByTile::Read& read) {
    return std::ranges::any_of(read.offset,
                               [](int64_t by) { return std::abs(by) > furthest_read; });
  };
  return std::ranges::none_of(order.fields, is_huge) &&
         std::ranges::none_of(order.stages, [&](const ByTile::Stage& stage) {
           return std::ranges::any_of(stage.reads, is_far);
         });
}

}  // namespace

std::optional<Tiling> choose_tiling(const KernelLoop& loop, const ByTile& order,
                                    const Limits& limits, bool is_needed) {
  constexpr int most_iterations = 128;
  constexpr int most_marching_iterations = 4;  // With more, too few threads have registers.

  if (limits.is_cpu || !is_within_reach(order)) return std::nullopt;
  ByTile::Box grid;
  for (const ByTile::Field& field : order.fields) grid = hull(grid, field.used);
  const int64_t height = grid.high[0] - grid.low[0];

  Model model(loop, order, limits);
  std::optional<Tiling> best;
  double least = is_needed ? INFINITY : 0.9 * model.plain_time();
  for (const auto& [patch, patches, marches] : candidates_for(order.rank())) {
    Tiling tiling = {patch, patches, Dataflow::in_place(order), grid};
    Spoilage spoilage(order);
    for (int k = 1;
         k <= std::min<int64_t>(loop.count, marches ? most_marching_iterations : most_iterations);
         ++k) {
      if (marches) tiling.flow = Dataflow::marching(order, k);
      if ((marches || k == 1) && !model.admits(tiling)) break;
      spoilage.add_iteration();
      for (int64_t parts = 1; (k <= 16 || k % 8 == 0) && parts <= (marches ? height / 8 : 1);
           parts += 1 + parts / 8) {
        tiling.iterations = k;
        if (!cut_into_tiles(tiling, order, spoilage.all, loop.count, ceil_div(height, parts)))
          break;
        if (const double time = model.time(tiling); time < least) {
          least = time;
          best = tiling;
        }
      }
    }
  }
  return best;
}

}  // namespace strida::detail::codegen
