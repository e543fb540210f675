#include "backends/cpu/bytecode.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "backends/cpu/registers.hpp"

namespace strida::detail::cpu {
namespace {

using Type = Instruction::Type;

bool commutes(Op op) {
  return op == Op::Add || op == Op::Multiply || op == Op::And || op == Op::Or || op == Op::Xor ||
         op == Op::Equal || op == Op::NotEqual;
}

class Compiler {
 public:
  Compiler(const Kernel& kernel, Bytecode& code) : kernel_(kernel), analysis_(kernel), code_(code) {
    for (const size_t axis : code.blocking.block_axes) {
      block_axes_ |= axis_bit(axis);
      if (axis < kernel.outer_rank) code.level_axes[1].push_back(axis);
    }
    code.level_axes[2] = code.blocking.block_axes;
    uses_.resize(kernel.instructions.size());
    for (const Instruction& instruction : kernel.instructions) {
      for (const int operand : instruction.operands) {
        if (operand != absent) ++uses_[operand];
      }
    }
    for (const Store& store : kernel.stores) ++uses_[store.value];
  }

  void compile() {
    code_.copies_loads = kernel_.in_place && kernel_.stores.size() > 1;
    find_chains();
    compile_setup();
    const std::vector<Stage> stages = stages_of(kernel_, analysis_);
    const bool each_element = stores_each_element(kernel_, analysis_);
    std::vector<std::pair<int, int>> totals;
    for (const Stage& stage : stages) {
      const bool is_last = &stage == &stages.back();
      Pass pass{};
      pass.rows.begin = code_.steps.size();
      for (const auto& [value, item] : std::exchange(totals, {})) {
        define(value, {.type = Step::Type::Total,
                       .level = level_of(value),
                       .size = size(value),
                       .item = item});
      }
      for (const int value : stage.row_values) emit(value);
      if (is_last && !each_element) emit_stores();
      pass.rows.end = pass.sweep.begin = code_.steps.size();

      const auto before = results_;
      for (const int value : stage.element_values) emit(value);
      for (const int value : stage.reductions) totals.emplace_back(value, emit_fold(value).item);
      if (is_last && each_element) emit_stores();
      pass.sweep.end = code_.steps.size();
      // When a row is one block, what a sweep computed is still there for the next.
      if (code_.blocking.blocks_in_a_row > 1) results_ = before;
      code_.passes.push_back(pass);
    }
  }

 private:
  const Instruction& at(int value) const { return kernel_.instructions[value]; }
  int size(int value) const { return size_of(at(value).dtype); }

  Level level_for(AxisMask axes) const {
    if ((axes & block_axes_) == 0) return Level::Uniform;
    const AxisMask along_rows = block_axes_ & kernel_.reduced_axes();
    return along_rows != 0 && (axes & along_rows) == 0 ? Level::Row : Level::Element;
  }
  Level level_of(int value) const { return level_for(analysis_.value_axes(value)); }

  Step& define(int value, Step step) {
    results_[{value, step.level}] = static_cast<int>(code_.steps.size());
    return add(step);
  }
  Step& add(Step step) {
    if (step.type != Step::Type::Apply) step.mover = Mover(step.size);
    return code_.steps.emplace_back(step);
  }
  int last_step() const { return static_cast<int>(code_.steps.size()) - 1; }

  /// The step that has a value at a level, which is its own or a higher one.
  int result(int value, Level level) {
    if (!results_.contains({value, level})) {
      const int own = results_.at({value, level_of(value)});
      define(value, {Step::Type::Spread, level, size(value), {own, absent, absent}});
    }
    return results_.at({value, level});
  }

  int add_route(int buffer, int offset, int mask) {
    Route route{buffer, Addressing(kernel_, analysis_, offset, mask)};
    route.irregular = route.addressing.irregular_axes() & block_axes_;
    code_.routes.push_back(std::move(route));
    return static_cast<int>(code_.routes.size()) - 1;
  }

  bool is_arithmetic(int value) const {
    const Instruction& step = at(value);
    return step.type == Type::Apply && is_floating(step.dtype) &&
           level_of(value) == Level::Element &&
           (step.op == Op::Add || step.op == Op::Subtract || step.op == Op::Multiply);
  }

  /// Pairs each arithmetic op with an operand that is one too, and that nothing else needs.
  void find_chains() {
    absorbed_.resize(kernel_.instructions.size(), false);
    for (int value = static_cast<int>(absorbed_.size()); value-- > 0;) {
      if (absorbed_[value] || !is_arithmetic(value)) continue;
      for (const int operand : {at(value).operands[0], at(value).operands[1]}) {
        if (uses_[operand] != 1 || !is_arithmetic(operand) ||
            analysis_.is_per_row(operand) != analysis_.is_per_row(value)) {
          continue;
        }
        absorbed_[operand] = true;
        break;
      }
    }
  }

  /// Numbers, and all that follows from numbers alone, are computed once for a whole task.
  void compile_setup() {
    std::vector<bool> fixed(kernel_.instructions.size(), false);
    for (int value = 0; value < std::ssize(fixed); ++value) {
      const Instruction& step = at(value);
      fixed[value] =
          step.type == Type::Argument || step.type == Type::Literal ||
          (step.type == Type::Apply && std::ranges::all_of(step.operands, [&](int operand) {
             return operand == absent || fixed[operand];
           }));
      if (fixed[value]) emit(value);
    }
    for (int value = 0; value < std::ssize(fixed); ++value) {
      const Instruction& step = at(value);
      if (fixed[value] || step.type != Type::Apply) continue;
      for (size_t i = 0; i < step.operands.size(); ++i) {
        const int operand = step.operands[i];
        if (operand != absent && fixed[operand] && !takes_uniform(value, i)) {
          result(operand, level_of(value));
        }
      }
    }
    for (const Store& store : kernel_.stores) {
      if (fixed[store.value]) result(store.value, level_for(analysis_.access_axes(store.access)));
    }
    code_.setup = {0, code_.steps.size()};
  }

  int absorbed_operand(int value) const {
    for (const int operand : at(value).operands) {
      if (operand != absent && absorbed_[operand]) return operand;
    }
    return absent;
  }

  /// Whether an `Apply` can read this operand as a single value.
  bool takes_uniform(int value, size_t which) const {
    const Instruction& step = at(value);
    if (step.operands[1] == absent || step.operands[2] != absent) return false;
    if (absorbed_[value] || absorbed_operand(value) != absent) return true;
    return (which == 1 || commutes(step.op)) &&
           find_uniform_loop(step.op, at(step.operands[0]).dtype) != nullptr;
  }

  void emit(int value) {
    const Level level = level_of(value);
    if (absorbed_[value] || results_.contains({value, level})) return;
    const Instruction& source = at(value);
    switch (source.type) {
      case Type::Argument:
      case Type::Literal:
        define(value, {.type = Step::Type::Number,
                       .level = level,
                       .size = size(value),
                       .item = source.item,
                       .bits = source.bits});
        return;
      case Type::Load: return emit_load(value);
      case Type::Position: return emit_position(value);
      case Type::Call: return emit_call(value);
      case Type::Scan: emit_fold(value); return;
      default: return absorbed_operand(value) != absent ? emit_chain(value) : emit_apply(value);
    }
  }

  void emit_load(int value) {
    const Access& access = at(value).access;
    const int item = add_route(access.buffer, access.offset, access.mask);
    Route& route = code_.routes[item];
    route.staged = std::ranges::count(code_.blocking.staged_loads, value) != 0;
    Step& step = define(
        value,
        {.type = Step::Type::Load, .level = level_of(value), .size = size(value), .item = item});
    const AxisMask unused = ~analysis_.access_axes(access) & (axis_bit(kernel_.rank()) - 1);
    step.keeps = !route.staged && route.irregular == 0 && (unused & block_axes_) != 0;
  }

  void emit_position(int value) {
    const Level level = level_of(value);
    const int formula = at(value).item;
    if (kernel_.formulas[formula].type == Formula::Type::Within) {
      define(value, {.type = Step::Type::Load,
                     .level = level,
                     .size = 1,
                     .item = add_route(absent, absent, formula)});
      return;
    }
    define(value, {.type = Step::Type::Position,
                   .level = level,
                   .size = 8,
                   .item = add_route(absent, formula, absent)});
    if (at(value).dtype == DType::Int64) return;
    define(value, {Step::Type::Apply, level, size(value), {last_step(), absent, absent}}).loop =
        find_loop(Op::Cast, DType::Int64, at(value).dtype);
  }

  void emit_apply(int value) {
    const Instruction& source = at(value);
    const Level level = level_of(value);
    std::array<int, 3> operands = source.operands;
    const auto is_uniform = [&](size_t i) {
      return takes_uniform(value, i) && level_of(operands[i]) == Level::Uniform;
    };
    if (is_uniform(0)) std::swap(operands[0], operands[1]);
    const bool uniform = is_uniform(1);
    const DType from = at(operands[source.op == Op::Where ? 1 : 0]).dtype;
    for (size_t i = 0; i < operands.size() && operands[i] != absent; ++i) {
      operands[i] = result(operands[i], uniform && i == 1 ? Level::Uniform : level);
    }
    define(value, {Step::Type::Apply, level, size(value), operands}).loop =
        uniform ? find_uniform_loop(source.op, from) : find_loop(source.op, from, source.dtype);
  }

  void emit_call(int value) {
    for (int load = 0; load < value; ++load)
      code_.call_operands.push_back(result(load, level_of(value)));
    code_.has_call = true;
    define(value, {Step::Type::Call, level_of(value), size(value)});
  }

  void emit_chain(int value) {
    const int inner = absorbed_operand(value);
    std::array<int, 3> operands{};
    const auto link = [&](int step, bool swapped, int& other_step) {
      const int other = at(step).operands[swapped ? 0 : 1];
      const bool uniform = level_of(other) == Level::Uniform;
      other_step = result(other, uniform ? Level::Uniform : Level::Element);
      return Link{at(step).op, swapped, uniform};
    };
    const bool swapped = level_of(at(inner).operands[0]) == Level::Uniform;
    operands[0] = result(at(inner).operands[swapped ? 1 : 0], Level::Element);
    const Link first = link(inner, swapped, operands[1]);
    const Link second = link(value, at(value).operands[1] == inner, operands[2]);
    define(value, {Step::Type::Apply, Level::Element, size(value), operands}).loop =
        find_chain_loop(at(value).dtype, first, second);
  }

  Step& emit_fold(int value) {
    const Instruction& source = at(value);
    const DType dtype = at(source.operands[0]).dtype;
    const bool scans = source.type == Type::Scan;
    const bool dense_rows = code_.blocking.dense_rows;
    const Step step = {scans ? Step::Type::Scan : Step::Type::Accumulate,
                       Level::Element,
                       size_of(dtype),
                       {result(source.operands[0], level_for(~AxisMask{0})), absent, absent},
                       static_cast<int>(code_.accumulators.size())};
    code_.accumulators.push_back(
        {source.fold, size_of(dtype),
         (scans ? find_scan_loop : find_fold_loop)(source.fold, dtype, dense_rows),
         scans ? nullptr : find_loop(combiner(source.fold), dtype, dtype),
         source.fold == Fold::Sum && is_floating(dtype)});
    return scans ? define(value, step) : add(step);
  }

  void emit_stores() {
    for (const Store& store : kernel_.stores) {
      const Level level = level_for(analysis_.access_axes(store.access));
      const int value = result(store.value, level);
      const int item = add_route(store.access.buffer, store.access.offset, absent);
      Step& producer = code_.steps[value];
      // In place, only the very last step may write to the target: others may still read it.
      if (static_cast<size_t>(value) >= code_.setup.end && !code_.blocking.streams &&
          (!kernel_.in_place || (kernel_.stores.size() == 1 && value == last_step()))) {
        producer.destination = item;
      }
      add({Step::Type::Store, level, size(store.value), {value, absent, absent}, item});
    }
  }

  const Kernel& kernel_;
  const Analysis analysis_;
  Bytecode& code_;
  AxisMask block_axes_ = 0;
  std::vector<int> uses_;
  std::vector<bool> absorbed_;
  std::map<std::pair<int, Level>, int> results_;
};

/// The axis along which one block usually follows another, or `absent` if there is only one.
int stepping_axis(const Kernel& kernel, const Blocking& blocking) {
  for (const IntList* whole : {&blocking.tile, &kernel.extents}) {
    for (size_t axis = kernel.rank(); axis-- > 0;) {
      if (blocking.block[axis] != (*whole)[axis]) return static_cast<int>(axis);
    }
  }
  return absent;
}

/// While a block goes through several steps in the cache, the hardware fetches nothing new. So each
/// step asks for a share of the next block. That took a quarter off a layer norm on Zen 3, but with
/// several large inputs the requests stall the steps: a stencil took twice as long.
void plan_prefetch(const Kernel& kernel, Bytecode& code) {
  constexpr double cached_bytes = 1 << 20;
  const Analysis analysis(kernel);
  std::vector<int> large;
  for (const Instruction& load : kernel.instructions) {
    if (load.type == Type::Load && analysis.bytes(load.access) > cached_bytes)
      large.push_back(load.access.buffer);
  }
  const auto steps = std::ranges::count_if(code.steps, [](const Step& step) {
    return step.level == Level::Element &&
           (step.type == Step::Type::Apply || step.type == Step::Type::Accumulate);
  });
  const int axis = stepping_axis(kernel, code.blocking);
  if (large.size() != 1 || steps < 3 || axis == absent) return;
  for (const Step& step : code.steps) {
    if (step.type != Step::Type::Load) continue;
    Route& route = code.routes[step.item];
    if (route.staged || route.buffer != large[0]) continue;
    route.ahead = route.addressing.strides()[axis] * code.blocking.block[axis] * step.size;
    code.prefetch_bytes = ceil_div(product(code.blocking.block) * step.size, steps);
  }
}

}  // namespace

Bytecode::Bytecode(const Kernel& kernel)
    : extents(kernel.extents),
      outer_rank(kernel.outer_rank),
      blocking(kernel, Analysis(kernel)),
      setup{} {
  Compiler(kernel, *this).compile();
  allocate_registers(*this);
  plan_prefetch(kernel, *this);
}

}  // namespace strida::detail::cpu
