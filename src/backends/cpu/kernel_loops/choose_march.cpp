// A rough model of a core's time for one point of one iteration, in nanoseconds.
#include <algorithm>

#include "backends/cpu/kernel_loops/march_plan.hpp"
#include "backends/cpu/kernel_loops/stencils.hpp"
#include "runtime/thread_pool.hpp"

namespace strida::detail::cpu {
namespace {

/// What it costs to start a row.
constexpr double points_for_a_row = 48;
constexpr int64_t widest_halo = 12;
constexpr int64_t shortest_cut_row = 512;
constexpr int64_t most_rows = 512;

class MarchModel {
 public:
  MarchModel(const KernelLoop& loop, const ByTile& order)
      : grid_(order.bounds().extents()),
        threads_(threads_here()),
        bytes_in_a_ns_(std::clamp(64 / static_cast<double>(threads_), 4.0, 24.0)) {
    for (const KernelLoop::Member& member : loop.members) {
      work_ += time_of_a_point(member.kernel) *
               static_cast<double>(product(member.kernel.extents)) /
               static_cast<double>(product(grid_));
    }
    for (const ByTile::Field& field : order.fields) {
      held_ += size_of(field.dtype);
      moved_ += field.is_scratch ? 0 : size_of(field.dtype);
    }
  }

  /// Whether a wavefront keeps whole planes in the cache, or all of its band.
  bool fits_in_place() const {
    const int64_t planes = std::min<int64_t>(ceil_div(grid_[0], threads_), 9);
    return held_ * static_cast<double>(planes * grid_[1] * grid_[2]) <= kept_bytes;
  }

  /// A wavefront in strips reads and writes every field about twice for each six steps.
  double in_place(int64_t reach) const {
    const auto steps = static_cast<double>(std::clamp<int64_t>(reach, 1, 6));
    return work_ * (1 + points_for_a_row / static_cast<double>(grid_[2])) +
           4 * held_ * steps / 6 / bytes_in_a_ns_;
  }

  /// Nothing if the rings would not fit in the cache.
  std::optional<double> marching(const MarchCuts& cuts, const IntList& halo) const {
    double plane = held_;
    double read = 1;
    double computed = 1;  // The halo narrows from step to step.
    for (size_t axis = 0; axis < grid_.size(); ++axis) {
      const auto side = static_cast<double>(ceil_div(grid_[axis], cuts.tiles[axis]));
      const auto extra = static_cast<double>(cuts.tiles[axis] > 1 ? halo[axis] : 0);
      if (axis > 0) plane *= side + 2 * extra;
      read *= 1 + 2 * extra / side;
      computed *= 1 + (extra + (axis == 2 ? points_for_a_row : 0)) / side;
    }
    if (plane * static_cast<double>(halo[0] + 1) > kept_bytes) return std::nullopt;
    // The last tile is waited for, and a core that something else shares is slow.
    const int64_t tiles = product(cuts.tiles);
    const double turns =
        static_cast<double>(round_up(tiles, threads_)) + static_cast<double>(threads_ - 1) / 4;
    return (work_ * computed +
            moved_ * (read + 1) / bytes_in_a_ns_ / static_cast<double>(cuts.iterations)) *
           turns / static_cast<double>(tiles);
  }

  std::vector<Shape> ways_to_cut() const {
    std::vector<Shape> ways;
    for (int64_t across = 1; across == 1 || grid_[2] / across >= shortest_cut_row;
         across += 1 + across / 4) {
      for (int64_t rows = 1; rows <= std::min(grid_[1], most_rows); ++rows) {
        for (int64_t down = 1; down <= std::min(threads_, grid_[0]); down *= 2)
          ways.push_back({down, ceil_div(grid_[1], rows), across});
      }
    }
    return ways;
  }

 private:
  Shape grid_;
  int64_t threads_;
  double bytes_in_a_ns_;  ///< What a core draws from memory, alone or as its share.
  double work_ = 0;
  double held_ = 0;   ///< The bytes at a point of all the fields,
  double moved_ = 0;  ///< and of those that go from one round to the next.
};

}  // namespace

std::optional<MarchCuts> choose_march(const KernelLoop& loop, const ByTile& order) {
  const auto is_dense = [](const ByTile::Field& field) { return field.strides.back() == 1; };
  if (order.rank() != 3 || !std::ranges::all_of(order.fields, is_dense)) return std::nullopt;
  const MarchModel model(loop, order);
  if (model.fits_in_place()) return std::nullopt;

  std::optional<MarchCuts> best;
  double least = model.in_place(lags_of(order, 0, 1).back());
  const std::vector<Shape> ways = model.ways_to_cut();
  for (int64_t k = 1; fewest_rounds(order) * k <= loop.count &&
                      k * std::ssize(order.stages) <= most_steps_in_a_round;
       ++k) {
    const IntList halo = {lags_of(order, 0, k).back(), lags_of(order, 1, k).back(),
                          lags_of(order, 2, k).back()};
    if (k > 1 && std::ranges::max(halo) > widest_halo) break;
    for (const Shape& tiles : ways) {
      const std::optional<double> time = model.marching({k, tiles}, halo);
      if (!time || *time >= least) continue;
      least = *time;
      best = {k, tiles};
    }
  }
  return best;
}

}  // namespace strida::detail::cpu
