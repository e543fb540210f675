#include "backends/codegen/schedule/row_groups.hpp"

#include <algorithm>

#include "backends/codegen/emit/adjacent.hpp"
#include "backends/codegen/schedule/row_needs.hpp"
#include "backends/codegen/schedule/schedules.hpp"
#include "core/text.hpp"

namespace strida::detail::codegen {
namespace {

constexpr int usual_threads = 256;
constexpr int warp = 32;

/// The width of vectors along an axis, up to `most`: 1 unless the largest access is dense along it.
int choose_width(const Kernel& kernel, const Analysis& analysis, size_t axis, int most) {
  const Access& largest = analysis.largest_access();
  if (contains(analysis.irregular_axes(largest), axis) ||
      std::abs(kernel.offset_of(largest).axes[axis]) != 1)
    return 1;
  // In a short ragged line too many lanes idle. Elements of a word or more coalesce without
  // vectors.
  const int64_t length = kernel.extents[axis];
  int width = std::min(natural_width(kernel, analysis, axis), most);
  const bool is_wide = size_of(kernel.dtype_of(largest)) >= 4;
  while (length % width != 0 && length < int64_t{8} * width) width = is_wide ? 1 : width / 2;
  // Rows that stay in registers lose a third to loads and stores that are not aligned, on an H100.
  return length % width != 0 && is_wide && revisits_rows(kernel, analysis) ? 1 : width;
}

/// Rounds up to a number with at most three significant bits, so that few kernels serve all sizes.
int size_class(int count) {
  const int step = std::max<int>(std::bit_floor<unsigned>(count) / 4, 1);
  return static_cast<int>(round_up(count, step));
}

/// The most elements that a thread holds at once. A scan keeps each of them as an accumulator.
int most_elements(const RowNeeds& needs) {
  return needs.scans && needs.accumulator_bytes > 4 ? 64 / needs.accumulator_bytes : 32;
}

/// How many vectors a thread takes in an iteration: about 64 bytes in flight, unless the code would
/// be long.
int usual_unroll(const RowGroups& groups, const RowNeeds& needs) {
  int count = power_of_two_for(std::max(64 / (groups.width * needs.point_bytes), 1), 16);
  while (count > 1 &&
         (count * groups.width > most_elements(needs) || count * groups.width * needs.work > 1024))
    count /= 2;
  return count;
}

/// The most vectors that a thread can keep in registers.
int resident_unroll(const RowGroups& groups, const RowNeeds& needs) {
  return std::max(usual_unroll(groups, needs), needs.point_bytes <= 4 && needs.work <= 64
                                                   ? most_elements(needs) / groups.width
                                                   : 1);
}

void group_for_rows(RowGroups& groups, const Kernel& kernel, const Analysis& analysis,
                    const RowNeeds& needs, const Limits& limits) {
  const int64_t length = kernel.extents[groups.axis];
  groups.width = choose_width(kernel, analysis, groups.axis,
                              needs.scans ? 32 / needs.accumulator_bytes : vector_bytes);
  groups.row_tiles = kernel.row_count();
  groups.vectors_per_row = kernel.row_length() / length * ceil_div(length, groups.width);
  groups.unroll = usual_unroll(groups, needs);
  // A few costly terms take as long as one thread does, so each gets a thread of its own.
  const bool is_few =
      groups.row_tiles * groups.vectors_per_row <= int64_t{usual_threads} * limits.compute_units;
  if (is_few && needs.work > 32 && groups.vectors_per_row <= usual_threads) groups.unroll = 1;
  groups.shuffles = limits.has_warp_shuffles;
  groups.joins_adjacent =
      groups.width == 1 && !needs.each_element && !find_adjacent(kernel, analysis.loads()).empty();

  int most = std::min(needs.revisits ? 1024 : usual_threads, limits.most_threads);
  // Costly terms leave a thread few, and joining the threads would then cost as much as they do.
  // So a row has only as many as fill the device.
  if (needs.work > 32 && !needs.each_element && !needs.revisits) {
    const int64_t enough =
        ceil_div(int64_t{8} * usual_threads * limits.compute_units, groups.row_tiles);
    most = power_of_two_for(std::max<int64_t>(enough, warp), most);
  }
  if (needs.scans && !groups.shuffles) most = std::min(most, warp);
  if (needs.revisits && groups.vectors_per_row > int64_t{most} * groups.unroll &&
      groups.vectors_per_row <= int64_t{most} * resident_unroll(groups, needs)) {
    groups.unroll = resident_unroll(groups, needs);
  }
  // Stores need neighbours in the same instruction to fill a sector; loads can meet in the cache.
  const bool is_tiny =
      kernel.row_length() * size_of(kernel.dtype_of(kernel.stores[0].access)) <= vector_bytes;
  const int fewest = needs.each_element && !is_tiny ? 8 : groups.width > 1 ? 2 : 1;
  groups.threads_per_row =
      std::max(power_of_two_for(ceil_div(groups.vectors_per_row, groups.unroll), most),
               power_of_two_for(groups.vectors_per_row, std::min(fewest, most)));
  groups.tiles_per_block =
      std::max(std::min(usual_threads, limits.most_threads) / groups.threads_per_row, 1);
}

/// For long columns whose lines do not start on sectors. A part of a sector costs a read as well as
/// a write, so neighbouring blocks overlap, and each stores the sectors that start within it.
bool overlap_blocks(RowGroups& groups, const Kernel& kernel, const RowNeeds& needs,
                    const Limits& limits) {
  const Access& store = kernel.stores[0].access;
  const int per_sector = sector_bytes / size_of(kernel.dtype_of(store));
  if (per_sector > warp / 4 || kernel.in_place || kernel.stores.size() > 1 ||
      kernel.offset_of(store).axes[groups.axis] != 1 || kernel.extents[groups.axis] < 256 ||
      kernel.row_length() < 128 || limits.most_threads < 2 * warp)
    return false;
  groups.width = 1;
  groups.row_tiles = kernel.row_count();
  // With more elements a thread, too few threads fit to cover the barriers.
  groups.unroll = std::min(6, resident_unroll(groups, needs));
  groups.tiles_per_block = warp;
  groups.threads_per_row = std::min(512, limits.most_threads) / warp;
  groups.overlap = per_sector;
  // Few blocks cannot cover each other's waits, and have the registers to read ahead.
  if (groups.row_blocks() <= int64_t{4} * limits.compute_units && needs.only_scans_loads) {
    groups.unroll = std::min(12, resident_unroll(groups, needs));
    groups.threads_per_row = std::min(groups.threads_per_row, 8);
    groups.reads_ahead = true;
  }
  return true;
}

void group_for_columns(RowGroups& groups, const Kernel& kernel, const Analysis& analysis,
                       const RowNeeds& needs, const Limits& limits) {
  const int threads = std::min(usual_threads, limits.most_threads);
  const int widest = std::min(needs.scans ? std::max(16 / needs.accumulator_bytes, 2)
                                          : std::max(64 / needs.accumulator_bytes, 4),
                              limits.shared_bytes / threads / needs.accumulator_bytes);
  const int64_t length = kernel.extents[groups.axis];
  groups.width = choose_width(kernel, analysis, groups.axis,
                              static_cast<int>(std::bit_floor<unsigned>(widest)));
  groups.row_tiles = kernel.row_count() / length * ceil_div(length, groups.width);
  groups.vectors_per_row = kernel.row_length();
  groups.unroll =
      needs.scans || needs.revisits ? resident_unroll(groups, needs) : usual_unroll(groups, needs);

  const bool is_window =
      groups.vectors_per_row <= 16 && groups.vectors_per_row * groups.width * needs.work <= 1024;
  // All that an iteration loads is in registers at once.
  const int held = 256 / (groups.width * std::max(needs.point_bytes, 4));
  if (is_window) groups.unroll = std::max(groups.unroll, std::min(16, held));

  // A block that must take whole rows is narrow, so that there are more blocks. But where the lines
  // of a scan's result do not start on sectors, narrow blocks would share most of theirs.
  const Access& store = kernel.stores[0].access;
  const bool splits_sectors =
      kernel.offset_of(store).axes.back() * size_of(kernel.dtype_of(store)) % sector_bytes != 0;
  if (needs.scans && splits_sectors && overlap_blocks(groups, kernel, needs, limits)) return;
  const bool is_narrow = needs.revisits || (needs.scans && !splits_sectors);
  const int line = std::max(128 / (groups.width * std::min(needs.point_bytes, 4)), 1);
  const int across = power_of_two_for(
      groups.row_tiles, is_narrow ? std::min(line, limits.lockstep) : limits.lockstep);
  const bool plenty = groups.row_tiles >= int64_t{2048} * limits.compute_units;
  groups.threads_per_row = plenty && !needs.revisits
                               ? 1
                               : power_of_two_for(ceil_div(groups.vectors_per_row, groups.unroll),
                                                  std::max(threads / across, 1));
  groups.tiles_per_block = threads / groups.threads_per_row;
  // Where a block can take whole lines, none of its lanes idles and no other shares its sectors.
  if (needs.scans && splits_sectors && groups.row_tiles > across &&
      groups.row_tiles <= threads / 2) {
    groups.tiles_per_block = static_cast<int>(groups.row_tiles);
    groups.threads_per_row =
        static_cast<int>(std::bit_floor<unsigned>(threads / groups.tiles_per_block));
    if (limits.has_warp_shuffles) groups.prefetch_distance = groups.vectors_per_iteration();
    return;
  }
  // Narrow elements may have to be shifted into place, which waits for them.
  groups.reads_ahead = needs.only_scans_loads && needs.point_bytes >= 4;
}

/// On a CPU the lanes of one vector are all the threads that a row can use, and a column needs
/// only one. Blocks are wide, so that each reads long lines of memory.
void group_on_cpu(RowGroups& groups, const Kernel& kernel, const RowNeeds& needs,
                  const Limits& limits) {
  groups.row_tiles = kernel.row_count();
  groups.vectors_per_row = kernel.row_length();
  groups.unroll = needs.work > 64 ? 1 : 8;
  const bool in_lanes = groups.dense_rows && !needs.scans && groups.vectors_per_row >= 64;
  groups.threads_per_row = in_lanes ? std::min({limits.lockstep, limits.most_threads, 16}) : 1;
  groups.tiles_per_block =
      in_lanes ? 1
               : power_of_two_for(groups.row_tiles,
                                  std::min(groups.dense_rows ? 16 : 1024, limits.most_threads));
}

/// Shares long rows among blocks when there are too few to fill the device.
void split_rows(RowGroups& groups, const RowNeeds& needs, const Limits& limits) {
  constexpr int64_t worth_a_launch =
      256 << 10;  // What one block reads in the time that a launch takes.
  constexpr int64_t least_chunk = 64 << 10;
  // Costly terms keep a block as busy as more bytes would.
  const int weight =
      std::max(needs.point_bytes, needs.scans ? 0 : needs.work * needs.accumulator_bytes / 4);
  const int64_t bytes = groups.vectors_per_row * groups.width * weight *
                        std::min<int64_t>(groups.row_tiles, groups.tiles_per_block);
  if (needs.scans && groups.dense_rows && groups.shuffles && groups.tiles_per_block == 1 &&
      groups.threads_per_row > warp && groups.row_blocks() < int64_t{4} * limits.compute_units &&
      bytes > worth_a_launch) {
    groups.looks_back = true;
    // Each thread adds up all the warps' totals, which is slow in 64 bits.
    groups.threads_per_row =
        std::min(groups.threads_per_row, needs.accumulator_bytes > 4 ? 128 : 256);
    groups.unroll = (32 << 10) / std::max(groups.threads_per_row, 128) /
                    (groups.width * needs.accumulator_bytes);
    groups.chunk = groups.vectors_per_iteration();
    // Memory stays busy while blocks wait for each other, since each asks for a later one's input.
    // From twice as far, on an H100, that was gone again before it was used.
    const int64_t ahead = (int64_t{48} << 10) * limits.compute_units / groups.row_tiles;
    if (needs.point_bytes >= 2)
      groups.prefetch_distance =
          round_up(ahead / (groups.width * std::max(needs.point_bytes, needs.accumulator_bytes)),
                   groups.chunk);
    groups.splits = ceil_div(groups.vectors_per_row, groups.chunk);
    return;
  }
  // Any other split scan reads its input twice, so it waits until most of the device would idle.
  // A search among pairs waits for no memory, and has less to join if it is whole.
  const int64_t blocks_a_unit = needs.searches_pairs && !groups.dense_rows ? 2 : 8;
  const int64_t enough =
      needs.scans ? limits.compute_units * 3 / 4 + 1 : blocks_a_unit * limits.compute_units;
  // A CPU's vector of threads runs all down its columns before the next starts. Only a few rows at
  // a time then leave the lines that the two share in the cache.
  const bool in_bands =
      limits.is_cpu && !groups.dense_rows && !needs.scans && groups.row_tiles >= 64;
  if (needs.revisits || (groups.row_blocks() >= enough && !in_bands) || bytes <= worth_a_launch)
    return;
  const int64_t wanted =
      std::min(int64_t{limits.compute_units} * 16 / groups.row_blocks(), bytes / least_chunk);
  groups.chunk = round_up(ceil_div(groups.vectors_per_row, std::max<int64_t>(wanted, 1)),
                          groups.vectors_per_iteration());
  if (in_bands) groups.chunk = std::min<int64_t>(groups.vectors_per_row, 64);
  groups.splits = ceil_div(groups.vectors_per_row, groups.chunk);
}

/// Moves the row tiles along so that each block stores whole sectors of a view at an odd offset.
/// Two blocks that share a sector write it at different times, which took 2.5 times as long on an
/// H200.
void align_row_tiles(RowGroups& groups, const Kernel& kernel) {
  const Access& store = kernel.stores[0].access;
  const AffineExpr& offset = kernel.offset_of(store);
  const int size = size_of(kernel.dtype_of(store));
  if (offset.axes[groups.axis] != 1 || offset.axes.back() * size % sector_bytes != 0) return;
  const int64_t length = kernel.extents[groups.axis];
  groups.head = floor_mod(kernel.buffers[store.buffer].misalignment / size + offset.constant,
                          known_alignment / size);
  groups.row_tiles = kernel.row_count() / length * ceil_div(length + groups.head, groups.width);
}

}  // namespace

RowGroups::RowGroups(const Kernel& kernel, const Analysis& analysis, const Limits& limits,
                     bool may_split)
    : scans(scan_of(kernel) != absent),
      dense_rows(analysis.rows_are_dense()),
      axis((dense_rows ? kernel.rank() : kernel.outer_rank) - 1) {
  const RowNeeds needs(kernel, analysis);
  if (limits.is_cpu) {
    group_on_cpu(*this, kernel, needs, limits);
  } else {
    (dense_rows ? group_for_rows : group_for_columns)(*this, kernel, analysis, needs, limits);
  }
  // The fewest iterations, evenly filled: idle lanes cost as much arithmetic as busy ones.
  const int64_t iterations = ceil_div(vectors_per_row, vectors_per_iteration());
  const auto even = static_cast<int>(ceil_div(vectors_per_row, iterations * threads_per_row));
  // Small work is not worth a kernel for each size class.
  const bool is_small = product(kernel.extents) < 1 << 18;
  if (iterations <= 4) unroll = is_small ? power_of_two_for(even, unroll) : size_class(even);
  shifts_stores = limits.has_warp_shuffles;
  resident = vectors_per_row <= vectors_per_iteration();
  reads_ahead &= !resident;
  if (may_split) split_rows(*this, needs, limits);
  // Each row's second look has loads of its own, so only a long sweep makes up for it.
  locates_later = needs.searches_pairs && !dense_rows && !limits.is_cpu && !resident &&
                  unroll >= 4 &&
                  (splits > 1 ? chunk : vectors_per_row) >=
                      int64_t{32} * unroll * std::max(needs.shared_loads, 1);
  if (!dense_rows && needs.each_element && threads_per_row > 1 && overlap == 0)
    align_row_tiles(*this, kernel);
  // Ragged vectors have two ways to load, and to read ahead then costs more than it gains.
  reads_ahead &= head == 0;
}

std::string RowGroups::describe() const {
  return text(dense_rows ? "row " : "column ", scans ? "scan" : "reduction", ", ", threads_per_row,
              threads_per_row == 1 ? " thread" : " threads", " a row, ", unroll,
              width == 1 ? " elements" : text(" vectors of ", width), " a thread",
              resident ? ", in registers" : "",
              locates_later ? ", positions found afterwards" : "");
}

}  // namespace strida::detail::codegen
