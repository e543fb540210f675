// The choice of a wide stencil's tiles, and of how they are filled.
#include "backends/codegen/schedule/boxes.hpp"
#include "backends/codegen/schedule/sheets.hpp"

namespace strida::detail::codegen {
namespace {

constexpr int many_kept_bytes = Sheets::most_held_bytes / 2;

/// Gives its bytes of shared memory.
int lay_out(Sheet& sheet, const Sheets& all, const Kernel& kernel) {
  // More planes are being filled while some threads still read the others.
  sheet.slots = 1;
  for (const auto& [place, need] : sheet.needs) {
    if (all.warm_up > 0)
      sheet.slots = std::max(sheet.slots,
                             sheet.reach.plane - need.last_plane + 1 + std::max(all.in_flight, 1));
  }
  sheet.pitch = static_cast<int>(
      round_up(all.columns() + sheet.reach.column, std::max(all.patch.width, sheet.width)));
  sheet.size = sheet.pitch * (all.rows() + sheet.reach.row);
  const int size = size_of(kernel.dtype_of(sheet.access));
  if (all.uses_copy_engine()) sheet.size = static_cast<int>(round_up(sheet.size, 128 / size));
  const int64_t elements = sheet.lead.value_or(0) + sheet.slots * sheet.size;
  return static_cast<int>(round_up(elements * size, sector_bytes));
}

void lay_out(Sheets& all, const Kernel& kernel) {
  all.shared_bytes = 0;
  for (Sheet& sheet : all.sheets) {
    sheet.first_byte = all.shared_bytes;
    all.shared_bytes += lay_out(sheet, all, kernel);
  }
}

bool fits_boxes(const Sheets& all) {
  return !all.uses_copy_engine() || std::ranges::all_of(all.sheets, [&](const Sheet& sheet) {
    return std::max(sheet.pitch, all.rows() + sheet.reach.row) <= TileMap::longest_side;
  });
}

class SheetTiles {
 public:
  /// A tile may cost so many times the work of its points.
  SheetTiles(const Kernel& kernel, const Limits& limits, double most_work)
      : kernel_(kernel), limits_(limits), most_work_(most_work) {}

  /// For taps in one plane. A block that has several rounds fills its tile by asynchronous copies.
  std::optional<Sheets> flat(Sheets all) const {
    if (all.rounds == 1) return best_tile(all, 256, limits_.shared_bytes);
    if (can_copy_async(all)) all.in_flight = 1;
    std::optional<Sheets> best = with_copy_engine(all, kernel_, limits_);
    if (best) best = best_tile(*best, 128, limits_.shared_bytes);
    return best ? best : best_tile(all, 128, limits_.shared_bytes);
  }

  std::optional<Sheets> marching(const Sheets& all) const {
    std::optional<Sheets> best = with_long_marches(all);
    if (best) return best;
    best = with_planes_in_flight(all);
    if (!best) best = best_tile(all, 128, limits_.shared_bytes);
    if (!best) return std::nullopt;

    // Asynchronous copies fill shared memory, which then says how many blocks fit on a unit. There
    // are three whole waves of those.
    const int64_t wave =
        int64_t{limits_.compute_units} *
        (best->in_flight > 0 ? std::clamp(limits_.most_shared_bytes / best->shared_bytes, 1, 4)
                             : 4);
    const int64_t tiles = product(best->counts) / planes();
    const int64_t chunks =
        best->in_flight > 0 ? std::max<int64_t>(3 * wave / tiles, 1) : ceil_div(4 * wave, tiles);
    set_depth(*best, std::max(ceil_div(planes(), chunks), int64_t{4} * best->warm_up));
    best->prefetches = best->in_flight == 0 && limits_.has_warp_shuffles &&
                       size_of(kernel_.dtype_of(best->sheets[0].access)) <= 4;
    // A few blocks still beat patches whose loads would not fit in registers.
    const int64_t fewest_blocks =
        all.kept_bytes > many_kept_bytes ? limits_.compute_units / 4 : wave;
    return product(best->counts) < fewest_blocks ? std::nullopt : best;
  }

 private:
  static constexpr int reserved_bytes = 512;  ///< Of shared memory, beside a block's sheets.

  int64_t planes() const { return kernel_.extents[-3]; }

  bool can_copy_async(const Sheets& all) const {
    return limits_.has_async_copies && std::ranges::all_of(all.sheets, [&](const Sheet& sheet) {
             const DType dtype = kernel_.dtype_of(sheet.access);
             return sheet.width > 1 || (size_of(dtype) >= 4 && !is_complex(dtype));
           });
  }

  /// Of the tiles that fit in shared memory, the one that wastes least, unless all waste much. It
  /// has so many threads, or fewer if it must.
  std::optional<Sheets> best_tile(Sheets all, int threads, int room) const {
    const size_t last = kernel_.rank() - 1;
    Shape extents = kernel_.extents;
    extents[last] += all.patch.head.constant;
    std::optional<Sheets> best;
    double least_work = most_work_ * static_cast<double>(product(kernel_.extents));
    for (all.threads = std::min(threads, limits_.most_threads); all.threads >= 64 && !best;
         all.threads /= 2) {
      const int points = all.threads * all.points() * all.rounds;
      for (int columns = all.threads; columns >= 32; columns /= 2) {
        all.box = filled(kernel_.rank(), 1);
        all.box[last] = columns;
        all.box[last - 1] = points / columns;
        all.counts = box_counts(extents, all.box, kernel_.rank());
        lay_out(all, kernel_);
        // Idle threads count in full, and a sheet's edges in part. The ends of a row cost as much
        // as 16 points do.
        const double work = static_cast<double>(product(all.counts)) *
                            (0.75 * points + 0.25 * all.sheets[0].size + 16.0 * all.rows());
        if (all.shared_bytes > room || !fits_boxes(all) || work >= least_work ||
            (all.warm_up == 0 && all.rows() < 32))
          continue;
        least_work = work;
        best = all;
      }
    }
    return best;
  }

  /// Where registers leave room for few blocks on a unit, each needs more planes on their way. With
  /// more blocks, that was slower. They ask for more shared memory only as far as they must.
  std::optional<Sheets> with_planes_in_flight(Sheets all) const {
    if (all.kept_bytes < many_kept_bytes || !can_copy_async(all)) return std::nullopt;
    all.in_flight = 2;
    for (const int room : {limits_.shared_bytes, limits_.most_shared_bytes / 2 - reserved_bytes,
                           limits_.most_shared_bytes}) {
      std::optional<Sheets> best = best_tile(all, 128, room);
      if (best && best->threads == 128) return best;
    }
    return std::nullopt;
  }

  /// Where instructions set the pace, the copy engine spares those for addresses; where memory
  /// does, it was slower. One large block fills a unit, and marches as far as it can, since a plane
  /// of its warm-up costs as much as any other.
  std::optional<Sheets> with_long_marches(const Sheets& plain) const {
    constexpr int many_instructions = 40;
    constexpr int threads = 256;
    if (instructions_of(kernel_) < many_instructions || plain.kept_bytes < many_kept_bytes)
      return std::nullopt;
    std::optional<Sheets> all = with_copy_engine(plain, kernel_, limits_);
    if (!all) return std::nullopt;
    for (all->in_flight = Sheets::unroll; all->in_flight > 1; --all->in_flight) {
      std::optional<Sheets> best =
          best_tile(*all, threads, limits_.most_shared_bytes - reserved_bytes);
      if (!best || best->threads < threads) continue;
      set_quickest_depth(*best);
      return product(best->counts) < limits_.compute_units / 2 ? std::nullopt : best;
    }
    return std::nullopt;
  }

  /// Gives each block so many planes, or as many more as end an iteration.
  void set_depth(Sheets& all, int64_t depth) const {
    all.depth = round_up(depth + all.warm_up, Sheets::unroll) - all.warm_up;
    all.counts[kernel_.rank() - 3] = ceil_div(planes(), all.depth);
  }

  /// With one block at a time on each unit.
  void set_quickest_depth(Sheets& all) const {
    std::pair<int64_t, int64_t> best = {INT64_MAX, 0};
    for (int chunks = 1; chunks <= limits_.compute_units; ++chunks) {
      set_depth(all, ceil_div(planes(), chunks));
      const int64_t waves = ceil_div(product(all.counts), limits_.compute_units);
      best = std::min(best, {waves * (all.depth + all.warm_up + all.in_flight), all.depth});
    }
    set_depth(all, best.second);
  }

  const Kernel& kernel_;
  const Limits& limits_;
  double most_work_;
};

}  // namespace

std::optional<Sheets> with_tiles(const Sheets& all, const Kernel& kernel, const Limits& limits) {
  const SheetTiles thrifty(kernel, limits, 1.8);
  if (all.warm_up == 0) return thrifty.flat(all);
  std::optional<Sheets> best = thrifty.marching(all);
  // For a stencil that keeps much, even a wasteful tile beats any other schedule.
  return best || all.kept_bytes <= many_kept_bytes ? best
                                                   : SheetTiles(kernel, limits, 3.5).marching(all);
}

}  // namespace strida::detail::codegen
