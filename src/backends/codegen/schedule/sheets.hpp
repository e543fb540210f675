// The sizes of a wide stencil's tiles. A block copies what its tile needs of one plane of an input,
// a sheet, to shared memory, and each thread reads a patch of that. If the taps lie in several
// planes, the block marches through those, and a thread keeps the values that it will need again.
#pragma once

#include <algorithm>
#include <map>
#include <optional>

#include "backends/codegen/emit/lanes.hpp"

namespace strida::detail::codegen {

/// Loads that are one another shifted by a few points.
struct Sheet {
  struct Tap {
    int plane;
    int row;
    int column;
  };

  /// An element of each plane that a thread needs, and from which planes.
  struct Need {
    int first_plane;
    int last_plane;
    int first_point;  ///< Of the patch's points that use it.
  };

  /// A part of the input for the copy engine, whose map starts at some place in the first sheet.
  struct Window {
    Tap origin;
    TileMap map;
  };

  Access access;            ///< Of any of them.
  std::map<int, Tap> taps;  ///< By instruction. They count from the sheet's corner.
  Tap reach = {};           ///< The greatest.
  int64_t corner = 0;       ///< The constant that the offset of tap (0, 0, 0) has, or would have.
  Interval offsets = {};    ///< All that the loads read lies between these.
  int width = 1;            ///< Of the vectors that fill it.
  /// Its columns before a sector starts. Nothing unless it has whole vectors, and its rows agree.
  std::optional<int> lead = {};
  /// Empty unless the copy engine fills it. If there are two, the second is for the end planes.
  std::vector<Window> windows = {};

  std::map<std::pair<int, int>, Need> needs = {};  ///< By row and column, from the patch's first.
  int slots = 1;  ///< How many planes are in shared memory at once.
  int pitch = 0;
  int size = 0;        ///< Of one of them.
  int first_byte = 0;  ///< In the shared memory of all the sheets.
};

struct Sheets {
  /// How many planes an iteration has. The values that a thread keeps are moved once in each.
  static constexpr int unroll = 3;
  static constexpr int most_held_bytes = 512;  ///< In a thread's registers.

  /// Nothing unless it is such a stencil, with rows and columns enough to fill the tiles. The
  /// kernel is element-wise and has two axes or more, and all its indices are linear.
  static std::optional<Sheets> of(const Kernel& kernel, const Limits& limits);

  bool has_tap(int value) const {
    return std::ranges::any_of(sheets,
                               [=](const Sheet& sheet) { return sheet.taps.contains(value); });
  }
  bool uses_copy_engine() const { return !sheets[0].windows.empty(); }
  int points() const { return patch.count * patch.width; }  ///< A thread's, in one plane.
  int columns() const { return static_cast<int>(box.back()); }
  int rows() const { return static_cast<int>(box[box.size() - 2]); }

  std::vector<Sheet> sheets;
  Lanes patch;  ///< A vector for each row.
  /// How many patches a thread does, one below the other. A loop keeps long code in the cache.
  int rounds = 1;
  /// What a thread would carry from plane to plane with the usual patch, even if it has a smaller.
  int kept_bytes = 0;
  int threads = 0;
  int shared_bytes = 0;
  Shape box = {};     ///< A block's points in one plane.
  int64_t depth = 1;  ///< How many planes it has.
  Shape counts = {};  ///< Of blocks.
  int warm_up = 0;    ///< How many planes are read before the first is stored. 0 if none marches.
  /// How many planes are on their way straight to shared memory. If 0, one goes through registers.
  int in_flight = 0;
  bool prefetches = false;  ///< It asks for the plane after the one that it reads.
};

// The steps of `Sheets::of`.

/// For a point's arithmetic, of which a `Term` and its addition are one.
int instructions_of(const Kernel& kernel);
/// Moves the corner back to the start of a vector, if all that the loads read is in whole ones.
void use_vectors(Sheet& sheet, const Kernel& kernel, int64_t head);
void find_needs(Sheet& sheet, const Sheets& all);
/// With windows for each sheet. Nothing unless the copy engine can fill them all.
std::optional<Sheets> with_copy_engine(Sheets all, const Kernel& kernel, const Limits& limits);
/// Given the patch, chooses the rest. Nothing if no tile suits.
std::optional<Sheets> with_tiles(const Sheets& all, const Kernel& kernel, const Limits& limits);

}  // namespace strida::detail::codegen
