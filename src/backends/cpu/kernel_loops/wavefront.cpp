// Several steps of a stencil while its rows are in the cache, in place and with no work repeated.
//
// The grid's first axis is cut into bands, one for each thread. In a round, each step stays further
// from a band's ends than the step before, by as much as it reaches, so a band needs nothing new
// from its neighbours. The wedges that this leaves between the bands are filled next. Within a band
// or a wedge the steps follow each other a few rows apart, and in strips along the second axis if
// rows are too long to keep. Only the first steps of such a front meet new memory, so all of them
// ask for that of the next.
#include <algorithm>

#include "backends/cpu/kernel_loops/march_plan.hpp"
#include "backends/cpu/kernel_loops/orders.hpp"
#include "backends/cpu/kernel_loops/pieces.hpp"
#include "backends/cpu/kernel_loops/stencils.hpp"
#include "core/text.hpp"
#include "runtime/interrupt.hpp"
#include "runtime/thread_pool.hpp"

namespace strida::detail::cpu {
namespace {

/// Handing out tasks and waiting for them, and starting one kernel, in nanoseconds.
constexpr double round_ns = 4000;
constexpr double piece_ns = 120;

struct Bands {
  Bands(const KernelLoop& loop, const ByTile& order);

  int64_t iterations = 1;  ///< In a round.
  int64_t count = 1;
  int64_t rows = INT32_MAX;  ///< Of a piece.
  int64_t columns = INT32_MAX;
  bool gains = false;
};

Bands::Bands(const KernelLoop& loop, const ByTile& order) {
  const ByTile::Box grid = order.bounds();
  const int64_t height = grid.high[0] - grid.low[0];
  const int64_t width = order.rank() > 1 ? grid.high[1] - grid.low[1] : 1;
  const int64_t depth = [&] {
    int64_t points = 1;
    for (size_t axis = 2; axis < order.rank(); ++axis) points *= grid.high[axis] - grid.low[axis];
    return points;
  }();
  const auto threads = static_cast<double>(threads_here());
  const auto stages = static_cast<int64_t>(order.stages.size());
  double work = 0;
  double plain = 0;
  for (const KernelLoop::Member& member : loop.members) {
    const double own =
        time_of_a_point(member.kernel) * static_cast<double>(product(member.kernel.extents));
    work += own;
    plain += std::min(own, own / threads + 2 * round_ns) + piece_ns;
  }
  double cell = 0;  // The bytes at one point of the first two axes.
  for (const ByTile::Field& field : order.fields)
    cell += static_cast<double>(depth * size_of(field.dtype));
  const double row = cell * static_cast<double>(width);
  const bool is_large = row * static_cast<double>(height) > kept_bytes * threads;

  // Where memory sets the pace, each iteration more in a round saves some of its trips there.
  const double trip = is_large ? row * static_cast<double>(height) / (4 * threads) : 0;
  const int64_t furthest = !is_large          ? INT32_MAX
                           : order.rank() > 2 ? 6
                           : order.rank() > 1 ? 24
                                              : 128;
  plain += trip * static_cast<double>(stages) / static_cast<double>(order.fields.size());
  double best = work + piece_ns * static_cast<double>(stages) + trip * threads;
  for (int64_t k = 1; k <= loop.count && (k == 1 || k * stages <= most_steps_in_a_round);
       k += 1 + k / 4) {
    const int64_t reach = lags_of(order, 0, k).back();
    if (k > 1 && reach > furthest) break;
    const int64_t bands =
        std::clamp<int64_t>(height / std::max<int64_t>(2 * reach, 1), 1, threads_here());
    const double time =
        work / static_cast<double>(bands) + 2 * piece_ns * static_cast<double>(stages) +
        (2 * round_ns + trip * threads / static_cast<double>(bands)) / static_cast<double>(k);
    if (time >= best) continue;
    best = time;
    iterations = k;
    count = bands;
  }
  gains = best < plain;

  constexpr int64_t points_in_a_piece = 8192;
  const auto reach = static_cast<double>(lags_of(order, 0, iterations).back() + 2);
  if (row * static_cast<double>(ceil_div(height, count)) <= kept_bytes) return;
  rows = ceil_div(points_in_a_piece, width * depth);
  if (order.rank() == 1 || row * (reach + static_cast<double>(rows)) <= kept_bytes) return;
  rows = order.rank() == 2 ? 8 : 1;
  const auto room = static_cast<int64_t>(kept_bytes / (cell * (reach + static_cast<double>(rows))));
  columns = ceil_div(width, ceil_div(width, std::max<int64_t>(room, order.rank() == 2 ? 1024 : 8)));
}

/// Some bytes of one of the loop's buffers.
struct Stretch {
  int buffer = 0;
  int64_t offset = 0;
  int64_t bytes = 0;
};

/// How far ahead of a front its first iteration meets each field.
std::vector<int64_t> leads_of(const ByTile& order, const std::vector<int64_t>& lags) {
  std::vector<int64_t> leads(order.fields.size(), INT32_MIN);
  for (size_t step = 0; step < order.stages.size(); ++step) {
    for (const ByTile::Read& read : order.stages[step].reads)
      leads[read.field] = std::max(leads[read.field], read.offset[0] - lags[step]);
    for (const int field : order.stages[step].writes)
      leads[field] = std::max(leads[field], -lags[step]);
  }
  return leads;
}

/// Of each field, the memory that a front will be the first to meet, where that is nearly dense.
std::vector<Stretch> new_memory(const ByTile& order, const std::vector<int64_t>& leads,
                                const ByTile::Box& front) {
  std::vector<Stretch> stretches;
  for (size_t i = 0; i < order.fields.size(); ++i) {
    const ByTile::Field& field = order.fields[i];
    int64_t first = 0;
    int64_t length = 1;
    int64_t points = 1;
    for (size_t axis = 0; axis < order.rank(); ++axis) {
      const int64_t lead = axis == 0 ? leads[i] : 0;
      const int64_t low = std::max(front.low[axis] + lead, field.used.low[axis]);
      const int64_t count = std::min(front.high[axis] + lead, field.used.high[axis]) - low;
      first += (low - field.written.low[axis]) * field.strides[axis];
      length += (count - 1) * field.strides[axis];
      points *= field.strides[axis] > 0 ? std::max<int64_t>(count, 0) : 0;
    }
    const int size = size_of(field.dtype);
    if (points > 0 && length <= points + points / 4)
      stretches.push_back({field.buffer, first * size, length * size});
  }
  return stretches;
}

class Wavefront final : public LoopThunk {
 public:
  Wavefront(const KernelLoop& loop, const ByTile& order) : bands_(loop, order), count_(loop.count) {
    for (size_t i = 0; i < loop.members.size(); ++i) runners_.emplace_back(loop, i);
    round_ = plan_round(order, bands_.iterations);
    last_round_ = plan_round(order, count_ % bands_.iterations);
  }

  void run(Queue& /*queue*/, std::byte* const* buffers, const uint64_t* arguments) override {
    for (int64_t done = 0; done < count_; done += bands_.iterations) {
      for (const std::vector<Task>& tasks :
           done + bands_.iterations <= count_ ? round_ : last_round_) {
        poll_interrupt();
        run_tasks(std::ssize(tasks), [&](int64_t i) {
          for (const auto& [step, piece, soon] : tasks[i])
            runners_[step % runners_.size()].run(
                piece, done + static_cast<int64_t>(step / runners_.size()), 1, buffers, arguments,
                {.wanted = {buffers[soon.buffer] + soon.offset, static_cast<size_t>(soon.bytes)}});
        });
      }
    }
  }

  size_t bytes() const override {
    size_t total = sizeof(*this);
    for (const Pieces& runner : runners_) total += runner.bytes();
    return total;
  }

  std::string describe() const override {
    return text(bands_.iterations, " iterations at a time on each of ", bands_.count, " bands",
                bands_.rows == INT32_MAX ? "" : text(", as a wavefront of ", bands_.rows, " rows"),
                bands_.columns == INT32_MAX ? "" : text(" by ", bands_.columns));
  }

 private:
  struct Part {
    size_t step;
    Pieces::Piece piece;
    Stretch soon = {};
  };
  using Task = std::vector<Part>;
  using Round = std::array<std::vector<Task>, 2>;  ///< The bands, and then the wedges.

  /// Rows from `low` up to `high`, where each end moves by its slope times a step's lag.
  struct Trapezoid {
    int64_t low, low_slope;
    int64_t high, high_slope;
  };

  Round plan_round(const ByTile& order, int64_t iterations) {
    Round round;
    if (iterations == 0) return round;
    const ByTile::Box grid = order.bounds();
    const auto edge = [&](int64_t band) {
      return grid.low[0] + (grid.high[0] - grid.low[0]) * band / bands_.count;
    };
    for (int64_t band = 0; band < bands_.count; ++band) {
      const Trapezoid own = {edge(band), band > 0 ? 1 : 0, edge(band + 1),
                             band + 1 < bands_.count ? -1 : 0};
      round[0].push_back(plan_task(order, iterations, own));
      if (band > 0) round[1].push_back(plan_task(order, iterations, {own.low, -1, own.low, 1}));
    }
    return round;
  }

  Task plan_task(const ByTile& order, int64_t iterations, const Trapezoid& part) {
    const ByTile::Box grid = order.bounds();
    const size_t across = std::min<size_t>(order.rank() - 1, 1);
    const std::vector<int64_t> down = lags_of(order, 0, iterations);
    const std::vector<int64_t> along = lags_of(order, across, iterations);
    const std::vector<int64_t> leads = leads_of(order, down);
    Task task;
    for (int64_t left = grid.low[across]; left < grid.high[across] + along.back();
         left += bands_.columns) {
      for (int64_t top = part.low; top < part.high + 2 * down.back(); top += bands_.rows) {
        const size_t first = task.size();
        for (size_t step = 0; step + 1 < down.size(); ++step) {
          ByTile::Box box = grid;
          if (across > 0) {
            box.low[1] = left - along[step];
            box.high[1] = box.low[1] + bands_.columns;
          }
          box.low[0] = std::max(top - down[step], part.low + part.low_slope * down[step]);
          box.high[0] =
              std::min(top + bands_.rows - down[step], part.high + part.high_slope * down[step]);
          add_piece(task, step, order.stages[step % order.stages.size()], box);
        }
        if (bands_.rows == INT32_MAX) continue;
        ByTile::Box next = grid;
        if (across > 0) {
          next.low[1] = left - 1;
          next.high[1] = left + bands_.columns + 1;
        }
        next.low[0] = top + bands_.rows;
        next.high[0] = std::min(top + 2 * bands_.rows,
                                part.high + std::max<int64_t>(part.high_slope, 0) * down.back());
        share(new_memory(order, leads, next), std::span(task).subspan(first));
      }
    }
    return task;
  }

  static void share(const std::vector<Stretch>& stretches, std::span<Part> parts) {
    const int64_t each = stretches.empty() ? 0 : std::ssize(parts) / std::ssize(stretches);
    for (int64_t i = 0; i < each * std::ssize(stretches); ++i) {
      const auto [buffer, offset, bytes] = stretches[i / each];
      parts[i].soon = {buffer, offset + bytes / each * (i % each), bytes / each};
    }
  }

  void add_piece(Task& task, size_t step, const ByTile::Stage& stage, const ByTile::Box& box) {
    if (const ByTile::Box own = meet(box, stage.box); !own.is_empty())
      task.push_back({step, runners_[step % runners_.size()].prepare(stage, own)});
  }

  Bands bands_;
  int64_t count_;
  std::vector<Pieces> runners_;
  Round round_;
  Round last_round_;
};

}  // namespace

std::unique_ptr<LoopThunk> prepare_wavefront(const KernelLoop& loop, const ByTile& order) {
  return std::make_unique<Wavefront>(loop, order);
}

bool gains_from_tiles(const KernelLoop& loop, const ByTile& order) {
  return std::ranges::all_of(loop.members, is_movable, &KernelLoop::Member::kernel) &&
         (Bands(loop, order).gains || choose_march(loop, order));
}

}  // namespace strida::detail::cpu
