#include "backends/cpu/schedule/registers.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "backends/cpu/interpreter/accumulation.hpp"

namespace strida::detail::cpu {
namespace {

/// The steps that one reads, each once.
std::set<int> operands_of(const Step& step) {
  std::set<int> all(step.inputs.begin(), step.inputs.end());
  all.insert(step.operands.begin(), step.operands.end());
  all.erase(absent);
  return all;
}

/// For each step, the last one that reads it. A result that a sweep reads over and over from
/// outside it, or that a load keeps, is never dead.
std::vector<size_t> last_uses(const Bytecode& code) {
  std::vector<size_t> last(code.steps.size(), 0);
  const auto scan = [&](Section section, bool repeats) {
    for (size_t i = section.begin; i < section.end; ++i) {
      if (code.steps[i].keeps) last[i] = SIZE_MAX;
      for (const int operand : operands_of(code.steps[i])) {
        const auto source = static_cast<size_t>(operand);
        const bool lasts = source < code.setup.end || (repeats && source < section.begin);
        last[source] = std::max(last[source], lasts ? SIZE_MAX : i);
      }
    }
  };
  scan(code.setup, false);
  for (const Pass& pass : code.passes) {
    scan(pass.rows, false);
    scan(pass.sweep, code.blocking.blocks_in_a_row > 1);
  }
  return last;
}

}  // namespace

void allocate_registers(Bytecode& code) {
  const auto reserve = [&](int64_t bytes) {
    return std::exchange(code.scratch_bytes, code.scratch_bytes + round_up(bytes, line_bytes));
  };
  std::array<int64_t, 3> counts = {1, 1, 1};
  for (size_t level = 0; level < counts.size(); ++level) {
    for (const size_t axis : code.level_axes[level]) counts[level] *= code.blocking.block[axis];
  }

  const std::vector<size_t> last = last_uses(code);
  // By level and element size, so that a result shares with an operand only element for element.
  std::map<std::pair<Level, int>, std::vector<size_t>> spare;
  for (size_t i = 0; i < code.steps.size(); ++i) {
    Step& step = code.steps[i];
    for (const int operand : operands_of(step)) {
      const Step& dead = code.steps[operand];
      if (last[operand] != i || dead.type == Step::Type::Sums || dead.type == Step::Type::Shift)
        continue;
      spare[{dead.level, dead.size}].push_back(dead.place);
    }
    if (step.type == Step::Type::Store || step.type == Step::Type::Accumulate ||
        step.type == Step::Type::Chain || step.type == Step::Type::Shift)
      continue;
    if (step.type == Step::Type::Sums) {
      step.place = reserve(counts[1] * int64_t{sums_bytes});
      continue;
    }
    std::vector<size_t>& places = spare[{step.level, step.size}];
    if (places.empty() || step.keeps) {
      int64_t count = counts[static_cast<size_t>(step.level)];
      if (step.rows > 0) count += count / code.blocking.block[code.level_axes[2][0]] * step.rows;
      step.place = reserve(count * step.size);
    } else {
      step.place = places.back();
      places.pop_back();
    }
    if (step.type == Step::Type::Load && code.routes[step.item].staged) {
      code.routes[step.item].place = reserve(product(code.blocking.tile) * step.size);
    }
  }
  int strips = 0;
  for (const Chain& chain : code.chains) strips = std::max(strips, chain.strips);
  code.strips_place = reserve(strips * int64_t{strip_bytes});
  for (Accumulator& accumulator : code.accumulators) {
    accumulator.row_bytes = round_up(counts[1] * std::max(accumulator.size, 8), line_bytes);
    accumulator.place = reserve(Accumulation::bytes(accumulator, counts[2], code.blocking));
  }
}

}  // namespace strida::detail::cpu
