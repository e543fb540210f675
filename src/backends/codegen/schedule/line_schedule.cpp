// On a CPU, a block's threads are vector lanes. The compiler makes vector accesses of them only if
// it can see that they are neighbours, so here a thread's number is just a step along the last axis
// and every other coordinate is the same for the whole block.
#include <algorithm>

#include "backends/codegen/emit/lanes.hpp"
#include "backends/codegen/schedule/schedules.hpp"
#include "ir/cost.hpp"
#include "ir/transposed_loads.hpp"

namespace strida::detail::codegen {
namespace {

constexpr int shortest_line = 8;

/// The rectangle that one block takes.
struct Patch {
  int down = absent;  ///< The axis from one of its lines to the next.
  int lines = 1;
  int columns = 1;
  bool transposes = false;  ///< A load runs down it, rather than along.
  bool serial = false;      ///< One thread takes all its columns.
};

Patch choose_patch(const Kernel& kernel, const Analysis& analysis, const Limits& limits) {
  constexpr int points = 1024;
  const size_t last = kernel.rank() - 1;
  Patch patch{.down = static_cast<int>(last) - 1};
  int irregular = 0;
  for (const Access& access : analysis.accesses()) {
    irregular += contains(analysis.irregular_axes(access), last) ? 1 : 0;
    const int contiguous = transposed_axis(kernel, analysis, access);
    if (patch.transposes || contiguous == absent) continue;
    patch.down = contiguous;
    patch.transposes = true;
  }
  // A vector's masked gather takes longer than plain loads, unless there is arithmetic to win it
  // back: inflating took four times as long with it on Zen 3.
  patch.serial = cost_of(kernel).arithmetic < 8 * irregular;

  const int64_t length = kernel.extents[last];
  // Few widths, so that few kernels serve all lengths: the widest that repeats little.
  patch.columns = std::min(patch.transposes ? 32 : 512, limits.most_threads);
  while (patch.columns > length ||
         (patch.columns > shortest_line && round_up(length, patch.columns) > length + length / 4)) {
    patch.columns = std::max(patch.columns / 4, shortest_line);
  }
  if (patch.serial && !patch.transposes) patch.columns = points;
  if (patch.down != absent) {
    patch.lines = power_of_two_for(kernel.extents[patch.down],
                                   patch.serial && !patch.transposes ? 16 : points / patch.columns);
  }
  return patch;
}

}  // namespace

std::optional<Generated> generate_lines(const Kernel& kernel, const Limits& limits) {
  if (kernel.rank() == 0 || kernel.extents.back() < shortest_line) return std::nullopt;
  ScalarCode code(kernel);
  Writer& out = code.out;
  const Patch patch = choose_patch(kernel, code.analysis, limits);
  const size_t last = kernel.rank() - 1;
  const int64_t length = kernel.extents[last];
  const int64_t across = ceil_div(length, patch.columns);
  const int64_t strips =
      patch.down == absent ? 1 : ceil_div(kernel.extents[patch.down], patch.lines);
  std::vector<size_t> batch = axes_between(0, last);
  std::erase(batch, patch.down);

  out.line("const ix strip = ", out.quotient("BLOCK", "across", across),
           ", batch = ", out.quotient("strip", "strips", strips), ";");
  out.line("const ix left = (BLOCK - strip * ", out.index("across", across), ") * ", patch.columns,
           ";");
  out.unflatten("batch", batch, kernel.extents);
  const std::string column = text("a", last);
  const auto up_to = [&](const std::string& name, const char* start, int count, size_t axis) {
    const std::string end = out.extent(axis, kernel.extents);
    return text("for (ix ", name, " = ", start, ", end = ", start, " + ", count, " < ", end, " ? ",
                start, " + ", count, " : ", end, "; ", name, " < end; ++", name, ")");
  };
  // Masked stores are slow, so a line's last block overlaps the one before rather than hanging over
  // the end. In place, that would apply the work twice.
  if (!patch.serial && !kernel.in_place) {
    out.line("const ix ", column, " = (left < ", out.index("last_left", length - patch.columns),
             " ? left : last_left) + THREAD;");
  } else if (!patch.serial) {
    out.line("const ix ", column, " = left + THREAD;");
    if (length % patch.columns != 0)
      out.line("if (", column, " >= ", out.extent(last, kernel.extents), ") return;");
  }
  if (patch.down != absent)
    out.line("const ix top = (strip - batch * ", out.index("strips", strips), ") * ", patch.lines,
             ";");

  LaneCode lane_code(code, {}, [&] { out.line("const bool live = true;"); });
  const std::vector<int> values = all_values(kernel);
  out.block(patch.down == absent
                ? ""
                : "ROLLED " + up_to(text("a", patch.down), "top", patch.lines, patch.down),
            [&] {
              out.block(patch.serial
                            ? "_Pragma(\"unroll 8\") " + up_to(column, "left", patch.columns, last)
                            : "",
                        [&] {
                          lane_code.fetch(values);
                          lane_code.store([&] { code.declare_values(values); });
                        });
            });

  const std::string schedule = text(patch.transposes ? "tiles of " : "lines, in blocks of ",
                                    patch.lines, " x ", patch.columns);
  int64_t blocks = across * strips;
  for (const size_t axis : batch) blocks *= kernel.extents[axis];
  return Generated{{out.finish(schedule, blocks, patch.serial ? 1 : patch.columns)}, {}, schedule};
}

}  // namespace strida::detail::codegen
