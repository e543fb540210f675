// Runs the rounds of a stencil's marching tiles. See march_plan.hpp.
#include <algorithm>
#include <atomic>

#include "backends/cpu/kernel_loops/march_plan.hpp"
#include "backends/cpu/kernel_loops/orders.hpp"
#include "backends/cpu/simd/loops.hpp"
#include "core/text.hpp"
#include "runtime/interrupt.hpp"
#include "runtime/thread_pool.hpp"

namespace strida::detail::cpu {
namespace {

using Box = ByTile::Box;
using Action = MarchPlan::Action;

/// The bytes from the first point of a field's `used` box to another.
int64_t offset_in(const ByTile::Field& field, int64_t plane, int64_t row, int64_t column) {
  const IntList& low = field.used.low;
  return ((plane - low[0]) * field.strides[0] + (row - low[1]) * field.strides[1] + column -
          low[2]) *
         size_of(field.dtype);
}

/// The few points at the ends of a field's rows that the loop reads and never writes. Where they
/// lie, each would cost a line of memory in every round, so they are gathered once.
class Sides {
 public:
  explicit Sides(const ByTile::Field& field)
      : field_(field),
        left_(field.written.low[2] - field.used.low[2]),
        right_(field.used.high[2] - field.written.high[2]) {}

  int64_t width() const {
    return (left_ + right_) * size_of(field_.dtype) <= line_bytes ? left_ + right_ : 0;
  }
  int64_t bytes() const {
    return offset(field_.used.high[0], field_.used.low[1], field_.used.low[2]);
  }

  bool holds(const Box& box) const {
    return width() > 0 &&
           (box.high[2] <= field_.written.low[2] || box.low[2] >= field_.written.high[2]);
  }

  int64_t offset(int64_t plane, int64_t row, int64_t column) const {
    const Box& used = field_.used;
    const int64_t line = (plane - used.low[0]) * (used.high[1] - used.low[1]) + row - used.low[1];
    const int64_t within =
        column < field_.written.high[2] ? column - used.low[2] : width() + column - used.high[2];
    return (line * width() + within) * size_of(field_.dtype);
  }

  void gather(std::byte* sides, const std::byte* field) const {
    if (width() == 0) return;
    const Box& used = field_.used;
    run_tasks(used.high[0] - used.low[0], [&](int64_t i) {
      const int64_t plane = used.low[0] + i;
      for (const auto& [column, count] :
           {std::pair(used.low[2], left_), {field_.written.high[2], right_}}) {
        if (count == 0) continue;
        find_plane_loop(size_of(field_.dtype))(
            sides + offset(plane, used.low[1], column),
            field + offset_in(field_, plane, used.low[1], column),
            {used.high[1] - used.low[1], count, width(), 1, field_.strides[1], 1});
      }
    });
  }

 private:
  const ByTile::Field& field_;
  int64_t left_;
  int64_t right_;
};

/// What is particular to one round of one run.
struct Round {
  const ByTile& order;
  const MarchPlan& plan;
  std::byte* const* buffers;
  const uint64_t* arguments;
  /// Where the fields are, and where they go.
  const SmallVector<std::byte*, 8>& from;
  const SmallVector<std::byte*, 8>& to;
  const SmallVector<std::byte*, 8>& sides;
  int64_t first_iteration;
  bool goes_back;
  bool is_last;
};

/// One tile on its way through the planes.
class March {
 public:
  March(const Round& round, const MarchPlan::Tile& tile, std::byte* rings)
      : round_(round), plan_(round.plan), tile_(tile), rings_(rings) {}

  void run() {
    if (tile_.frame.is_empty()) return;
    for (int64_t front = tile_.frame.low[0]; front <= tile_.frame.high[0] + plan_.lags.back();
         ++front) {
      ask_for_planes(front + 1);
      points_left_ = tile_.points;
      for (const Action& action : tile_.actions) {
        const int64_t plane = front - plan_.lags[action.step];
        if (plane < action.box.low[0] || plane >= action.box.high[0]) continue;
        switch (action.kind) {
          case Action::Kind::Compute: compute(action, plane); break;
          case Action::Kind::Fill: fill(action.field, action.box, plane); break;
          case Action::Kind::Store: store(action.field, action.box, plane); break;
        }
      }
      for (const Errands& rest : errands_) rest.copy();
      errands_ = std::exchange(later_, {});
    }
    finish_streaming();
  }

 private:
  const ByTile::Field& field(int number) const { return round_.order.fields[number]; }

  std::byte* in_ring(int number, int64_t plane, int64_t row, int64_t column) const {
    const MarchPlan::Ring& ring = plan_.rings[number];
    const IntList& low = tile_.frame.low;
    return rings_ + ring.start +
           ((plane - low[0]) % ring.planes * plan_.plane_pitch + (row - low[1]) * plan_.row_pitch +
            column - low[2]) *
               size_of(field(number).dtype);
  }

  std::byte* in_source(int number, int64_t plane, int64_t row, int64_t column) const {
    return round_.from[number] + offset_in(field(number), plane, row, column);
  }

  void fill(int number, const Box& box, int64_t plane) const {
    const ByTile::Field& own = field(number);
    const Sides sides(own);
    const bool is_side = sides.holds(box);
    find_plane_loop(size_of(own.dtype))(
        in_ring(number, plane, box.low[1], box.low[2]),
        is_side ? round_.sides[number] + sides.offset(plane, box.low[1], box.low[2])
                : in_source(number, plane, box.low[1], box.low[2]),
        {box.high[1] - box.low[1], box.high[2] - box.low[2], plan_.row_pitch, 1,
         is_side ? sides.width() : own.strides[1], 1});
  }

  /// Adds what a front will be the first to read to the errands, where that is nearly dense.
  void ask_for_planes(int64_t front) {
    for (size_t asked = 0, i = 0; i < plan_.rings.size(); ++i) {
      const auto number = static_cast<int>(i);
      const Box& box = tile_.needs[i];
      const std::optional<int64_t> lead = plan_.rings[i].lead;
      if (!lead || box.is_empty() || 4 * field(number).strides[1] > 5 * (box.high[2] - box.low[2]))
        continue;
      const int64_t plane = front + *lead;
      if (plane < box.low[0] || plane >= box.high[0]) continue;
      if (asked == errands_.size()) errands_.push_back({});
      errands_[asked++].wanted = {in_source(number, plane, box.low[1], box.low[2]),
                                  in_source(number, plane, box.high[1] - 1, box.high[2])};
    }
  }

  /// A step's share of the front's errands, as far as one field has it.
  Errands take_errands(int64_t points) {
    while (!errands_.empty() && errands_.back().is_empty()) errands_.pop_back();
    const int64_t left = std::exchange(points_left_, points_left_ - points);
    if (errands_.empty()) return {};
    size_t wanted = 0;
    size_t leaving = 0;
    for (const Errands& each : errands_) {
      wanted += each.wanted.size();
      leaving += each.leaving.size();
    }
    return errands_.back().take(wanted * points / left, leaving * points / left);
  }

  void compute(const Action& action, int64_t plane) {
    const MarchPlan::Stage& stage = plan_.stages[plan_.stage_of(action.step)];
    const ByTile::Stage& whole = round_.order.stages[action.step % plan_.steps_in_an_iteration];
    Pieces::Piece piece = action.piece;
    if (!whole.axes.empty() && whole.axes[0] == 0) piece.origin[0] = plane - whole.box.low[0];
    Pieces::Addresses taps;
    for (const auto& [number, offset, is_in_ring] : stage.taps) {
      taps.push_back((this->*(is_in_ring ? &March::in_ring : &March::in_source))(
          number, plane + offset[0], action.box.low[1] + offset[1], action.box.low[2] + offset[2]));
    }
    const auto iteration = static_cast<int64_t>(action.step / plan_.steps_in_an_iteration);
    stage.pieces.run(piece, round_.first_iteration + iteration, 1, round_.buffers, round_.arguments,
                     take_errands(action.points), {taps.data(), taps.size()});
  }

  /// The second copy takes all that is used, and the field itself what is written. No tile reads
  /// those points of a scratch field, so it needs no copy, and only its last values matter.
  void store(int number, const Box& used, int64_t plane) {
    const ByTile::Field& own = field(number);
    if (own.is_scratch && !round_.is_last) return;
    const Box box = round_.goes_back || own.is_scratch ? meet(used, own.written) : used;
    if (box.is_empty() || plane < box.low[0] || plane >= box.high[0]) return;
    // A part of a cache line cannot be streamed, so where it can, it writes the rows as one.
    // What lies between them in a scratch field, other tiles are reading.
    const int64_t length = own.is_scratch ? box.high[2] - box.low[2] : used.high[2] - used.low[2];
    const bool is_one = own.strides[1] == plan_.row_pitch && own.strides[1] == length;
    const int64_t rows = is_one ? box.high[1] - box.low[1] : 1;
    const int64_t count = (rows - 1) * own.strides[1] + box.high[2] - box.low[2];
    for (int64_t row = box.low[1]; row < box.high[1]; row += rows) {
      const Errands copy = {.leaving = {in_ring(number, plane, row, box.low[2]),
                                        static_cast<size_t>(count * size_of(own.dtype))},
                            .target = round_.to[number] + offset_in(own, plane, row, box.low[2])};
      if (is_one) return later_.push_back(copy);
      copy.copy();
    }
  }

  const Round& round_;
  const MarchPlan& plan_;
  const MarchPlan::Tile& tile_;
  std::byte* rings_;
  SmallVector<Errands, 8> errands_;  ///< Of this front,
  SmallVector<Errands, 8> later_;    ///< and of the next.
  int64_t points_left_ = 0;
};

/// A multiple of `unit`. None is empty, so one may have to take an iteration more than `most`.
int64_t rounds_for(int64_t count, int64_t most, int64_t unit) {
  return unit * std::min(ceil_div(count, most * unit), count / unit);
}

class Marching final : public LoopThunk {
 public:
  Marching(const KernelLoop& loop, const ByTile& order, const MarchCuts& cuts)
      : order_(order),
        cuts_(cuts.tiles),
        count_(loop.count),
        rounds_(rounds_for(count_, cuts.iterations, fewest_rounds(order))),
        threads_(std::min<int64_t>(threads_here(), product(cuts_))),
        workspace_(loop.steps.size()) {
    plans_.emplace_back(loop, order, cuts_, count_ / rounds_);
    if (count_ % rounds_ != 0) plans_.emplace_back(loop, order, cuts_, count_ / rounds_ + 1);
  }

  /// The rings, and then for each field its sides and its second copy.
  std::vector<size_t> workspace_bytes() const override {
    std::vector<size_t> sizes = {static_cast<size_t>(threads_ * plans_.back().ring_bytes)};
    for (const ByTile::Field& field : order_.fields) {
      const IntList& high = field.used.high;
      sizes.push_back(std::max<int64_t>(Sides(field).bytes(), 1));
      if (!field.is_scratch) sizes.push_back(offset_in(field, high[0] - 1, high[1] - 1, high[2]));
    }
    return sizes;
  }

  void run(Queue& /*queue*/, std::byte* const* buffers, const uint64_t* arguments) override {
    SmallVector<std::byte*, 8> from;
    SmallVector<std::byte*, 8> to;
    SmallVector<std::byte*, 8> sides;
    for (size_t next = workspace_; const ByTile::Field& field : order_.fields) {
      const IntList& low = field.written.low;
      from.push_back(buffers[field.buffer] - offset_in(field, low[0], low[1], low[2]));
      sides.push_back(buffers[++next]);
      Sides(field).gather(sides.back(), from.back());
      to.push_back(field.is_scratch ? from.back() : buffers[++next]);
    }
    for (int64_t i = 0, done = 0; i < rounds_; ++i, std::swap(from, to)) {
      const int64_t more = i < count_ % rounds_ ? 1 : 0;
      const Round round = {order_, plans_[more], buffers, arguments,  from,
                           to,     sides,        done,    i % 2 != 0, i + 1 == rounds_};
      std::atomic<size_t> taken = 0;
      run_tasks(threads_, [&](int64_t thread) {
        std::byte* rings = buffers[workspace_] + thread * round.plan.ring_bytes;
        for (size_t tile = taken++; tile < round.plan.tiles.size(); tile = taken++) {
          poll_interrupt();
          March(round, round.plan.tiles[tile], rings).run();
        }
      });
      done += count_ / rounds_ + more;
    }
  }

  size_t bytes() const override {
    size_t total = sizeof(*this);
    for (const MarchPlan& plan : plans_) total += plan.bytes();
    return total;
  }

  std::string describe() const override {
    return text(ceil_div(count_, rounds_), " iterations at a time on each of ", cuts_,
                " overlapping tiles");
  }

 private:
  ByTile order_;
  Shape cuts_;
  int64_t count_;
  int64_t rounds_;
  int64_t threads_;
  size_t workspace_;
  std::vector<MarchPlan> plans_;  ///< For the shorter rounds, and for any that have one more.
};

}  // namespace

std::unique_ptr<LoopThunk> prepare_marching(const KernelLoop& loop, const ByTile& order) {
  const std::optional<MarchCuts> cuts = choose_march(loop, order);
  return cuts ? std::make_unique<Marching>(loop, order, *cuts) : nullptr;
}

}  // namespace strida::detail::cpu
