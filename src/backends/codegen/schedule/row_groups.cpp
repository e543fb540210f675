#include "backends/codegen/schedule/row_groups.hpp"

#include <algorithm>

#include "backends/codegen/schedule/schedules.hpp"
#include "core/text.hpp"

namespace strida::detail::codegen {
namespace {

constexpr int usual_threads = 256;
constexpr int warp = 32;
constexpr int sector_bytes = 32;

/// What the choice needs to know of a kernel.
struct Needs {
  bool scans = false;
  bool revisits = false;      ///< It sweeps a row more than once.
  bool each_element = false;  ///< It stores at every point.
  int point_bytes = 0;        ///< Loaded at one point, by loads that differ from row to row.
  int accumulator_bytes = 0;  ///< Of the largest.
  int work = 0;
};

Needs needs_of(const Kernel& kernel, const Analysis& analysis) {
  Needs needs;
  needs.scans = scan_of(kernel) != absent;
  needs.each_element = stores_each_element(kernel, analysis);
  needs.revisits = revisits_rows(kernel, analysis);
  for (int value = 0; value < std::ssize(kernel.instructions); ++value) {
    const Instruction& step = kernel.instructions[value];
    if (step.is_fold()) {
      const int bytes = size_of(kernel.instructions[step.operands[0]].dtype);
      needs.accumulator_bytes =
          std::max(needs.accumulator_bytes, is_positional(step.fold) ? 16 : bytes);
    } else if (step.type == Instruction::Type::Load && !analysis.is_per_row(value)) {
      const bool shared =
          kernel.outer_rank > 0 && (analysis.value_axes(value) & ~kernel.reduced_axes()) == 0;
      needs.point_bytes += shared ? 0 : size_of(step.dtype);
    } else if (step.type == Instruction::Type::Apply && !analysis.is_per_row(value)) {
      needs.work += info(step.op).cost;
    }
  }
  needs.point_bytes = std::max(needs.point_bytes, 1);
  return needs;
}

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

/// The most elements that a member holds at once. A scan keeps each of them as an accumulator.
int most_elements(const Needs& needs) {
  return needs.scans && needs.accumulator_bytes > 4 ? 64 / needs.accumulator_bytes : 32;
}

/// How many slots a member takes in a turn: about 64 bytes in flight, unless the code would be
/// long.
int usual_count(const Teams& teams, const Needs& needs) {
  int count = power_of_two_for(std::max(64 / (teams.width * needs.point_bytes), 1), 16);
  while (count > 1 &&
         (count * teams.width > most_elements(needs) || count * teams.width * needs.work > 1024))
    count /= 2;
  return count;
}

/// The most slots that a member can keep in registers.
int resident_count(const Teams& teams, const Needs& needs) {
  return std::max(usual_count(teams, needs), needs.point_bytes <= 4 && needs.work <= 64
                                                 ? most_elements(needs) / teams.width
                                                 : 1);
}

void share_rows(Teams& teams, const Kernel& kernel, const Analysis& analysis, const Needs& needs,
                const Limits& limits) {
  const int64_t length = kernel.extents[teams.axis];
  teams.width = choose_width(kernel, analysis, teams.axis,
                             needs.scans ? 32 / needs.accumulator_bytes : vector_bytes);
  teams.seats = kernel.row_count();
  teams.slots = kernel.row_length() / length * ceil_div(length, teams.width);
  teams.count = usual_count(teams, needs);
  teams.shuffles = limits.has_warp_shuffles;

  int most = std::min(needs.revisits ? 1024 : usual_threads, limits.most_threads);
  if (needs.scans && !teams.shuffles) most = std::min(most, warp);
  if (needs.revisits && teams.slots > int64_t{most} * teams.count &&
      teams.slots <= int64_t{most} * resident_count(teams, needs)) {
    teams.count = resident_count(teams, needs);
  }
  // Stores need neighbours in the same instruction to fill a sector; loads can meet in the cache.
  const bool is_tiny =
      kernel.row_length() * size_of(kernel.dtype_of(kernel.stores[0].access)) <= vector_bytes;
  const int fewest = needs.each_element && !is_tiny ? 8 : teams.width > 1 ? 2 : 1;
  teams.members = std::max(power_of_two_for(ceil_div(teams.slots, teams.count), most),
                           power_of_two_for(teams.slots, std::min(fewest, most)));
  teams.seats_in_a_block =
      std::max(std::min(usual_threads, limits.most_threads) / teams.members, 1);
}

void share_columns(Teams& teams, const Kernel& kernel, const Analysis& analysis, const Needs& needs,
                   const Limits& limits) {
  const int threads = std::min(usual_threads, limits.most_threads);
  const int widest = std::min(needs.scans ? std::max(16 / needs.accumulator_bytes, 2)
                                          : std::max(64 / needs.accumulator_bytes, 4),
                              limits.shared_bytes / threads / needs.accumulator_bytes);
  const int64_t length = kernel.extents[teams.axis];
  teams.width = choose_width(kernel, analysis, teams.axis,
                             static_cast<int>(std::bit_floor<unsigned>(widest)));
  teams.seats = kernel.row_count() / length * ceil_div(length, teams.width);
  teams.slots = kernel.row_length();
  teams.count =
      needs.scans || needs.revisits ? resident_count(teams, needs) : usual_count(teams, needs);

  const bool is_window = teams.slots <= 16 && teams.slots * teams.width * needs.work <= 1024;
  if (is_window) teams.count = std::max(teams.count, std::min(16, 64 / teams.width));

  // A block that must take whole rows is narrow, so that there are more blocks. But where the lines
  // of a scan's result do not start on sectors, narrow blocks would share most of theirs.
  const Access& store = kernel.stores[0].access;
  const bool splits_sectors =
      kernel.offset_of(store).axes.back() * size_of(kernel.dtype_of(store)) % sector_bytes != 0;
  const bool is_narrow = needs.revisits || (needs.scans && !splits_sectors);
  const int line = std::max(128 / (teams.width * std::min(needs.point_bytes, 4)), 1);
  const int across =
      power_of_two_for(teams.seats, is_narrow ? std::min(line, limits.lockstep) : limits.lockstep);
  const bool plenty = teams.seats >= int64_t{2048} * limits.compute_units;
  teams.members = plenty && !needs.revisits ? 1
                                            : power_of_two_for(ceil_div(teams.slots, teams.count),
                                                               std::max(threads / across, 1));
  teams.seats_in_a_block = threads / teams.members;
}

/// On a CPU the lanes of one vector are all the threads that a row can use, and a column needs
/// only one. Blocks are wide, so that each reads long lines of memory.
void share_on_cpu(Teams& teams, const Kernel& kernel, const Needs& needs, const Limits& limits) {
  teams.seats = kernel.row_count();
  teams.slots = kernel.row_length();
  teams.count = needs.work > 64 ? 1 : 8;
  const bool in_lanes = teams.dense_rows && !needs.scans && teams.slots >= 64;
  teams.members = in_lanes ? std::min({limits.lockstep, limits.most_threads, 16}) : 1;
  teams.seats_in_a_block =
      in_lanes ? 1
               : power_of_two_for(teams.seats,
                                  std::min(teams.dense_rows ? 16 : 1024, limits.most_threads));
}

/// Shares long rows among blocks when there are too few to fill the device.
void split_rows(Teams& teams, const Needs& needs, const Limits& limits) {
  constexpr int64_t worth_a_launch =
      256 << 10;  // What one block reads in the time that a launch takes.
  constexpr int64_t least_share = 64 << 10;
  const int64_t bytes = teams.slots * teams.width * needs.point_bytes *
                        std::min<int64_t>(teams.seats, teams.seats_in_a_block);
  // A split scan reads its input twice, so it waits until most of the device would idle.
  const int64_t enough =
      needs.scans ? limits.compute_units * 3 / 4 + 1 : int64_t{limits.compute_units} * 8;
  // A CPU's vector of threads runs all down its columns before the next starts. Only a few rows at
  // a time then leave the lines that the two share in the cache.
  const bool in_bands = limits.is_cpu && !teams.dense_rows && !needs.scans && teams.seats >= 64;
  if (needs.revisits || (teams.row_blocks() >= enough && !in_bands) || bytes <= worth_a_launch)
    return;
  const int64_t wanted =
      std::min(int64_t{limits.compute_units} * 16 / teams.row_blocks(), bytes / least_share);
  teams.share = round_up(ceil_div(teams.slots, std::max<int64_t>(wanted, 1)), teams.turn());
  if (in_bands) teams.share = std::min<int64_t>(teams.slots, 64);
  teams.splits = ceil_div(teams.slots, teams.share);
}

/// Moves the seats along so that each block stores whole sectors of a view at an odd offset. Two
/// blocks that share a sector write it at different times, which took 2.5 times as long on an H200.
void align_seats(Teams& teams, const Kernel& kernel) {
  const Access& store = kernel.stores[0].access;
  const Sum& offset = kernel.offset_of(store);
  const int size = size_of(kernel.dtype_of(store));
  if (offset.axes[teams.axis] != 1 || offset.axes.back() * size % sector_bytes != 0) return;
  const int64_t length = kernel.extents[teams.axis];
  teams.head = floor_mod(kernel.buffers[store.buffer].misalignment / size + offset.constant,
                         known_alignment / size);
  teams.seats = kernel.row_count() / length * ceil_div(length + teams.head, teams.width);
}

}  // namespace

Teams::Teams(const Kernel& kernel, const Analysis& analysis, const Limits& limits, bool may_split)
    : scans(scan_of(kernel) != absent),
      dense_rows(analysis.rows_are_dense()),
      axis((dense_rows ? kernel.rank() : kernel.outer_rank) - 1) {
  const Needs needs = needs_of(kernel, analysis);
  if (limits.is_cpu) {
    share_on_cpu(*this, kernel, needs, limits);
  } else {
    (dense_rows ? share_rows : share_columns)(*this, kernel, analysis, needs, limits);
  }
  // The fewest turns, evenly filled: idle lanes cost as much arithmetic as busy ones.
  const int64_t turns = ceil_div(slots, turn());
  const auto even = static_cast<int>(ceil_div(slots, turns * members));
  // Small work is not worth a kernel for each size class.
  const bool is_small = product(kernel.extents) < 1 << 18;
  if (turns <= 4) count = is_small ? power_of_two_for(even, count) : size_class(even);
  shifts_stores = limits.has_warp_shuffles;
  resident = slots <= turn();
  if (may_split) split_rows(*this, needs, limits);
  if (!dense_rows && needs.each_element && members > 1) align_seats(*this, kernel);
}

std::string Teams::describe() const {
  return text(dense_rows ? "row " : "column ", scans ? "scan" : "reduction", " by teams of ",
              members, ", ", count, width == 1 ? " elements" : text(" vectors of ", width),
              " a thread", resident ? ", in registers" : "");
}

}  // namespace strida::detail::codegen
