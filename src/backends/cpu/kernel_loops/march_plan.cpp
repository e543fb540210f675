#include "backends/cpu/kernel_loops/march_plan.hpp"

#include <algorithm>

#include "backends/cpu/kernel_loops/stencils.hpp"
#include "backends/cpu/simd/loops.hpp"
#include "core/heap_bytes.hpp"
#include "ir/analysis.hpp"

namespace strida::detail::cpu {
namespace {

using Box = ByTile::Box;
using Action = MarchPlan::Action;

/// The points of one box that are not in another, as boxes.
std::vector<Box> outside(Box whole, const Box& hole) {
  if (whole.is_empty()) return {};
  if (meet(whole, hole).is_empty()) return {whole};
  std::vector<Box> parts;
  for (size_t axis = 0; axis < whole.low.size(); ++axis) {
    if (whole.low[axis] < hole.low[axis])
      whole.low[axis] = parts.emplace_back(whole).high[axis] = hole.low[axis];
    if (whole.high[axis] > hole.high[axis])
      whole.high[axis] = parts.emplace_back(whole).low[axis] = hole.high[axis];
  }
  return parts;
}

/// The outer tiles reach on for ever, to take what the stages only read.
Box tile_of(const Box& grid, const Shape& cuts, int64_t number) {
  const IntList place = Layout(cuts).indices_of(number);
  Box tile = grid;
  for (size_t axis = 0; axis < cuts.size(); ++axis) {
    const auto edge = [&](int64_t cut) {
      return grid.low[axis] + grid.extents()[axis] * cut / cuts[axis];
    };
    tile.low[axis] = place[axis] == 0 ? INT64_MIN : edge(place[axis]);
    tile.high[axis] = place[axis] + 1 == cuts[axis] ? INT64_MAX : edge(place[axis] + 1);
  }
  return tile;
}

/// Works back from what a tile stores to what each step must compute.
MarchPlan::Tile plan_tile(const MarchPlan& plan, const ByTile& order, const Box& box) {
  MarchPlan::Tile tile;
  for (const ByTile::Field& field : order.fields)
    tile.needs.push_back(field.is_kept ? meet(box, field.used) : Box{});
  const std::vector<Box> stored = tile.needs;
  const auto add = [&](Action::Kind kind, size_t step, const Box& points, int field) {
    if (!points.is_empty()) tile.actions.push_back({kind, step, points, field});
  };
  for (size_t step = plan.lags.size() - 1; step-- > 0;) {
    const ByTile::Stage& stage = order.stages[step % order.stages.size()];
    Box computed;
    for (const int field : stage.writes) {
      computed = hull(computed, meet(tile.needs[field], stage.box));
      if (step == plan.rings[field].last_step) add(Action::Kind::Store, step, stored[field], field);
    }
    for (const int field : stage.writes) {
      Box left = tile.needs[field];
      tile.frame = hull(tile.frame, hull(left, computed));
      if (step != plan.rings[field].first_step) {
        if (computed.is_empty() || !plan.stages[plan.stage_of(step)].joins_rows) continue;
        Box rows = computed;
        rows.low[2] = INT64_MIN;
        rows.high[2] = INT64_MAX;
        left = meet(left, rows);
      }
      for (const Box& part : outside(left, stage.box)) add(Action::Kind::Fill, step, part, field);
    }
    add(Action::Kind::Compute, step, computed, absent);
    for (const ByTile::Read& read : stage.reads)
      tile.needs[read.field] = hull(tile.needs[read.field], computed.moved(read.offset));
  }
  std::ranges::reverse(tile.actions);
  return tile;
}

void find_lives_of_rings(MarchPlan& plan, const ByTile& order) {
  for (size_t step = 0; step + 1 < plan.lags.size(); ++step) {
    const ByTile::Stage& stage = order.stages[step % order.stages.size()];
    const auto keep = [&](MarchPlan::Ring& ring, int64_t lag) {
      ring.planes = std::max(ring.planes, lag - plan.lags[ring.first_step] + 1);
    };
    for (const ByTile::Read& read : stage.reads) {
      MarchPlan::Ring& ring = plan.rings[read.field];
      const int64_t lag = plan.lags[step] - read.offset[0];
      if (ring.first_step < step) {
        keep(ring, lag);
      } else {
        ring.lead = std::max(ring.lead.value_or(-lag), -lag);
      }
    }
    for (const int field : stage.writes) {
      MarchPlan::Ring& ring = plan.rings[field];
      ring.first_step = std::min(ring.first_step, step);
      ring.last_step = step;
      // The next front streams it out.
      keep(ring, plan.lags[step] + (order.fields[field].is_kept ? 1 : 0));
    }
  }
}

/// No tile's rows are longer.
int64_t ring_pitch(const MarchPlan& plan, const ByTile& order, int64_t cuts) {
  Box used;
  for (const ByTile::Field& field : order.fields) used = hull(used, field.used);
  const int64_t length = order.bounds().extents()[2];
  const auto iterations = static_cast<int64_t>((plan.lags.size() - 1) / order.stages.size());
  if (cuts == 1) return used.extents()[2];
  return round_up(ceil_div(length, cuts) + used.extents()[2] - length +
                      2 * lags_of(order, 2, iterations).back(),
                  16);
}

void lay_out_rings(MarchPlan& plan, const ByTile& order) {
  int64_t rows = 1;
  for (const MarchPlan::Tile& tile : plan.tiles)
    rows = std::max(rows, tile.frame.is_empty() ? 0 : tile.frame.extents()[1]);
  plan.plane_pitch = round_up(rows * plan.row_pitch, line_bytes);
  for (size_t i = 0; i < plan.rings.size(); ++i) {
    plan.rings[i].start = plan.ring_bytes;
    plan.ring_bytes += plan.rings[i].planes * plan.plane_pitch * size_of(order.fields[i].dtype);
  }
}

/// Whether all that a kernel reads and writes has the rings' pitch, and the few points between its
/// rows are ones that the loop never changes.
bool may_join_rows(const Kernel& kernel, const ByTile& order, const ByTile::Stage& stage,
                   int64_t pitch) {
  const int64_t length = stage.box.extents()[2];
  const auto has_pitch = [&](const Access& access) {
    const IntList& strides = kernel.offset_of(access).axes;
    return strides[1] == pitch * strides[2] && (strides[2] == 0 || strides[2] == 1);
  };
  const auto is_covered = [&](int field) {
    return order.fields[field].written.extents()[2] == length;
  };
  return kernel.rank() == 3 && pitch <= length + length / 4 + 2 &&
         std::ranges::all_of(Analysis(kernel).accesses(), has_pitch) &&
         std::ranges::all_of(stage.writes, is_covered);
}

MarchPlan::Stage stage_for(const MarchPlan& plan, const KernelLoop& loop, const ByTile& order,
                           size_t step, bool has_whole_rows) {
  const ByTile::Stage& stage = order.stages[step % order.stages.size()];
  const KernelLoop::Member& member = loop.members[step % order.stages.size()];
  Kernel kernel = member.kernel;
  std::vector<MarchPlan::Tap> taps;
  const auto redirect = [&](Access& access, const MarchPlan::Tap& tap) {
    // A piece is one plane, whose address the tap gives.
    const IntList strides = {
        0, tap.is_in_ring ? plan.row_pitch : order.fields[tap.field].strides[1], 1};
    IndexExpr offset;
    for (size_t i = 0; i < stage.axes.size(); ++i) {
      offset.sum.axes.push_back(strides[stage.axes[i]]);
      offset.range.high += offset.sum.axes[i] * (kernel.extents[i] - 1);
    }
    kernel.buffers.push_back({kernel.dtype_of(access)});
    kernel.index_exprs.push_back(offset);
    access = {static_cast<int>(kernel.buffers.size()) - 1,
              static_cast<int>(kernel.index_exprs.size()) - 1};
    taps.push_back(tap);
  };
  for (const auto& [load, field, offset] : stage.reads)
    redirect(kernel.instructions[load].access,
             {field, offset, plan.rings[field].first_step < step});
  for (size_t i = 0; i < stage.writes.size(); ++i)
    redirect(kernel.stores[i].access, {stage.writes[i], {0, 0, 0}, true});
  const bool joins = has_whole_rows && may_join_rows(kernel, order, stage, plan.row_pitch);
  return {Pieces(loop, step % order.stages.size(), std::move(kernel)), std::move(taps), joins};
}

}  // namespace

MarchPlan::MarchPlan(const KernelLoop& loop, const ByTile& order, const Shape& cuts,
                     int64_t iterations)
    : steps_in_an_iteration(order.stages.size()),
      lags(lags_of(order, 0, iterations)),
      rings(order.fields.size()) {
  find_lives_of_rings(*this, order);
  row_pitch = ring_pitch(*this, order, cuts[2]);
  for (size_t step = 0; step < std::min<int64_t>(iterations, 2) * steps_in_an_iteration; ++step)
    stages.push_back(stage_for(*this, loop, order, step, cuts[2] == 1));
  for (int64_t i = 0; i < product(cuts); ++i)
    tiles.push_back(plan_tile(*this, order, tile_of(order.bounds(), cuts, i)));
  lay_out_rings(*this, order);
  for (Tile& tile : tiles) {
    for (Action& action : tile.actions) {
      if (action.kind != Action::Kind::Compute) continue;
      Stage& stage = stages[stage_of(action.step)];
      Box plane = action.box;
      plane.high[0] = plane.low[0] + 1;
      tile.points += action.points = product(plane.extents());
      if (stage.joins_rows) {
        plane.high[2] += (plane.extents()[1] - 1) * row_pitch;
        plane.high[1] = plane.low[1] + 1;
      }
      action.piece = stage.pieces.prepare(order.stages[action.step % steps_in_an_iteration], plane);
    }
  }
}

size_t MarchPlan::bytes() const {
  size_t total = heap_bytes(lags, rings, tiles);
  for (const Stage& stage : stages) total += stage.pieces.bytes() + heap_bytes(stage.taps);
  for (const Tile& tile : tiles) total += heap_bytes(tile.needs, tile.actions);
  return total;
}

}  // namespace strida::detail::cpu
