// Several steps of a stencil on a large grid of three axes, in overlapping tiles.
//
// A tile marches along the first axis, and its steps follow each other a few planes apart. They
// work in place in a ring of planes for each field, which is the thread's own and stays in its
// cache. So a round reads only the fields that it starts from, and streams out only those that it
// ends with: to a second copy, since other tiles still read the first. The next round goes back.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "backends/cpu/kernel_loops/pieces.hpp"

namespace strida::detail::cpu {

struct MarchCuts {
  int64_t iterations;  ///< The most in a round.
  Shape tiles;
};

/// The number of rounds is a multiple of this, so that the fields end where they began.
inline int64_t fewest_rounds(const ByTile& order) {
  return std::ranges::all_of(order.fields, &ByTile::Field::is_scratch) ? 1 : 2;
}

/// The fastest by a rough model, if any should beat the steps in place.
std::optional<MarchCuts> choose_march(const KernelLoop& loop, const ByTile& order);

/// One round.
struct MarchPlan {
  MarchPlan(const KernelLoop& loop, const ByTile& order, const Shape& cuts, int64_t iterations);

  /// A field lives in its ring from the first step that writes it.
  struct Ring {
    size_t first_step = SIZE_MAX;
    size_t last_step = 0;
    int64_t planes = 1;
    int64_t start = 0;  ///< In bytes.
    /// How far ahead of the front the steps before that read it, if any does.
    std::optional<int64_t> lead = std::nullopt;
  };

  /// A load or a store of a field.
  struct Tap {
    int field;
    IntList offset;
    bool is_in_ring;
  };

  /// A stage's kernel, with a buffer for each tap after its own.
  struct Stage {
    Pieces pieces;
    std::vector<Tap> taps;
    /// It takes a plane's rows and what lies between them as one, and a `Fill` then mends that.
    bool joins_rows;
  };

  /// What is done to the plane of a box that a step has come to.
  struct Action {
    enum class Kind : std::uint8_t {
      Compute,
      Fill,  ///< A ring takes points that no step has written yet.
      Store,
    };

    Kind kind;
    size_t step;
    ByTile::Box box;
    int field = absent;
    Pieces::Piece piece = {};
    int64_t points = 0;
  };

  struct Tile {
    ByTile::Box frame;               ///< Around all that its rings hold.
    std::vector<ByTile::Box> needs;  ///< Of each field.
    std::vector<Action> actions;
    int64_t points = 0;  ///< That a front computes.
  };

  /// The first iteration has stages of its own, which read some fields where they lie.
  size_t stage_of(size_t step) const {
    return step < steps_in_an_iteration ? step
                                        : steps_in_an_iteration + step % steps_in_an_iteration;
  }
  size_t bytes() const;

  size_t steps_in_an_iteration;
  std::vector<int64_t> lags;
  std::vector<Ring> rings;
  // Of every ring, in elements.
  int64_t plane_pitch = 0;
  int64_t row_pitch = 0;
  int64_t ring_bytes = 0;  ///< Of all the rings of a thread.
  std::vector<Stage> stages;
  std::vector<Tile> tiles;
};

}  // namespace strida::detail::cpu
