#include "program/optimize.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/text.hpp"
#include "ir/verify.hpp"
#include "program/passes/passes.hpp"

namespace strida::detail {
namespace {

using namespace passes;

struct Switches {
  Switches() {
    const std::pair<std::string_view, bool*> all[] = {
        {"roll", &roll},   {"batch", &batch},   {"sweep", &sweep},
        {"merge", &merge}, {"tile", &tile},     {"recompute", &recompute},
        {"join", &join},   {"rotate", &rotate}, {"fix", &fix}};
    const char* setting = std::getenv("STRIDA_PASSES_OFF");
    for (std::string_view rest = setting == nullptr ? "" : setting; !rest.empty();) {
      const std::string_view name = rest.substr(0, rest.find(','));
      rest.remove_prefix(std::min(name.size() + 1, rest.size()));
      bool is_known = false;
      for (const auto& [pass, is_on] : all) {
        if (name != pass && name != "all") continue;
        *is_on = false;
        is_known = true;
      }
      if (!is_known)
        fail<Error>(
            "STRIDA_PASSES_OFF", "'", name,
            "' is not all, roll, batch, sweep, merge, tile, recompute, join, rotate or fix");
    }
  }

  bool roll = true, batch = true, sweep = true, merge = true, tile = true, recompute = true,
       join = true, rotate = true, fix = true;
};

/// The passes tell memory apart by its buffer, so they cannot take two that share what is written.
bool has_aliased_buffers(const Program& program) {
  std::vector<std::pair<Interval, bool>> ranges;
  for (const ProgramBuffer& buffer : program.buffers) {
    if (buffer.type < ProgramBuffer::Type::Own && buffer.used != no_bytes)
      ranges.emplace_back(shifted(buffer.used, buffer.start), !buffer.written.empty());
  }
  std::ranges::sort(ranges);
  int64_t used_to = INT64_MIN;
  int64_t written_to = INT64_MIN;
  for (const auto& [bytes, is_written] : ranges) {
    if (bytes.low <= (is_written ? used_to : written_to)) return true;
    used_to = std::max(used_to, bytes.high);
    if (is_written) written_to = std::max(written_to, bytes.high);
  }
  return false;
}

template <class Pass>
void run_on_blocks(Outline& outline, const Pass& pass) {
  find_lifetimes(outline);
  for_each_block(outline.items,
                 [&](Block& block, const Counts& counts) { pass(outline, block, counts); });
}

using LoopPass = std::function<bool(Item& loop, const Counts& counts)>;

/// Offers each innermost loop of a block to a pass, once. Gives whether any was replaced.
bool offer_loops(Outline& outline, Block& block, const Counts& outer, const LoopPass& pass) {
  bool has_changed = false;
  for (Item& loop : block) {
    if (!loop.is_loop()) continue;
    const Counts counts = within(loop, outer);
    if (!is_innermost(loop)) {
      has_changed |= offer_loops(outline, loop.body, counts, pass);
    } else if (loop.count > 1 && !std::exchange(loop.is_settled, true)) {
      std::optional<Item> plain = without_counter(outline, loop);
      if (!pass(plain ? *plain : loop, counts)) continue;
      if (plain) loop = std::move(*plain);
      has_changed = true;
    }
  }
  return has_changed;
}

/// What a counter indexes is then read and written in place, and so may be merged. But each
/// iteration has commands of its own, so there must not be too many.
void write_out_counters(Outline& outline, Block& block, const Counts& counts) {
  constexpr int64_t most_written_out = 1 << 14;
  for (Item& loop : block) {
    if (!is_innermost(loop) || loop.count < 2) continue;
    Int128 commands = std::min<Int128>(Int128{loop.count} * std::ssize(loop.body), INT64_MAX);
    for (const int64_t count : counts) commands = std::min<Int128>(commands * count, INT64_MAX);
    if (commands > most_written_out) continue;
    std::optional<Item> plain = without_counter(outline, loop);
    if (plain && std::ranges::none_of(plain->body, &Item::has_own_numbers))
      loop = std::move(*plain);
  }
}

/// A loop may become innermost when those inside it have been replaced.
void run_on_loops(Outline& outline, const LoopPass& pass) {
  for_each_block(outline.items, [](Block& block, const Counts& /*counts*/) {
    for (Item& item : block) item.is_settled = false;
  });
  do {
    find_lifetimes(outline);
  } while (offer_loops(outline, outline.items, {}, pass));
}

}  // namespace

Program optimize(const Program& traced) {
  const Switches on;
  if (traced.backend == nullptr) return traced;
  if (has_aliased_buffers(traced)) {
    Program same = traced;
    same.notes = {"none: a captured tensor shares memory with another, and one of them is written"};
    return same;
  }
  Outline outline(traced);
  if (on.roll) {
    share_buffers(outline);
    roll(outline);
  }
  run_on_loops(outline, [&](Item& loop, const Counts& counts) {
    return (on.batch && batch(outline, loop, counts)) || (on.sweep && sweep(outline, loop, counts));
  });
  if (on.tile) {
    // The stencil's steps must still have one place on the grid each.
    run_on_loops(outline, [&](Item& loop, const Counts& counts) {
      if (on.merge) merge(outline, loop.body, counts, true);
      return tile(outline, loop, counts);
    });
  }
  if (on.merge) run_on_blocks(outline, write_out_counters);
  if (on.rotate) run_on_blocks(outline, rotate);
  if (on.merge) {
    run_on_blocks(outline, [](Outline& whole, Block& block, const Counts& counts) {
      merge(whole, block, counts, false);
    });
  }
  if (on.tile) run_on_blocks(outline, tile_assignments);
  if (on.recompute) run_on_blocks(outline, recompute);
  if (on.join && !traced.backend->info().is_host) {
    run_on_blocks(outline, join_loops);
    run_on_blocks(outline, join);
  }
  find_lifetimes(outline);
  Program program = to_program(outline, traced);
  if (on.fix) fix_numbers(program);
  if (is_verifying()) verify(program);
  return program;
}

}  // namespace strida::detail
