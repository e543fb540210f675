#include "backends/cpu/schedule/bytecode.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "backends/cpu/schedule/registers.hpp"
#include "core/heap_bytes.hpp"
#include "ir/halos.hpp"

namespace strida::detail::cpu {
namespace {

using Type = Instruction::Type;

bool commutes(ScalarOp op) {
  return op == ScalarOp::Add || op == ScalarOp::Multiply || op == ScalarOp::And ||
         op == ScalarOp::Or || op == ScalarOp::Xor || op == ScalarOp::Equal ||
         op == ScalarOp::NotEqual;
}

class Compiler {
 public:
  Compiler(const Kernel& kernel, const std::vector<Halo>& halos, Bytecode& code)
      : kernel_(kernel), analysis_(kernel), halos_(halos), code_(code) {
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
    const auto stores_a_load = [&](const Store& store) {
      return at(store.value).type == Type::Load;
    };
    code_.copies_loads =
        kernel_.in_place && kernel_.stores.size() > 1 &&
        (kernel_.has_reduced_axes() || std::ranges::any_of(kernel_.stores, stores_a_load));
    compile_setup();
    const std::vector<Stage> stages = stages_of(kernel_, analysis_);

    std::vector<std::pair<int, int>> totals;
    std::set<int> swept;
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
      if (is_last) emit_stores(Level::Row);
      pass.rows.end = pass.sweep.begin = code_.steps.size();

      const auto before = results_;
      stage_ = &stage;
      for (const int value : stage.element_values) {
        if (code_.blocking.blocks_in_a_row > 1 || !swept.contains(value)) emit(value);
        swept.insert(value);
      }
      for (const int value : stage.reductions) {
        if (is_summed_in_chain(value)) chained_.push_back(value);
      }
      flush_chain();
      for (const int value : stage.reductions) totals.emplace_back(value, emit_reducer(value).item);
      if (is_last) emit_stores(Level::Element);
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

  Step& define(int value, const Step& step) {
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
    Route route{buffer, Addressing(kernel_, analysis_, offset, mask),
                Lookups(kernel_, analysis_, offset, mask)};
    route.irregular = route.addressing.irregular_axes() & block_axes_;
    code_.routes.push_back(std::move(route));
    return static_cast<int>(code_.routes.size()) - 1;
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

  bool is_chained(int value) const {
    return level_of(value) == Level::Element &&
           (!kernel_.has_reduced_axes() || !analysis_.is_per_row(value)) &&
           chain_type_of(kernel_, value);
  }

  bool is_summed_in_chain(int value) const {
    return at(value).reducer == Reducer::Sum && is_floating(at(value).dtype) &&
           (code_.level_axes[1].empty() || code_.blocking.sums_rows) &&
           std::ranges::count(chained_, at(value).operands[0]) != 0;
  }

  /// Whether an `Apply` can read this operand as a single value.
  bool takes_uniform(int value, size_t which) const {
    const Instruction& step = at(value);
    if (step.operands[1] == absent) return false;
    if (is_chained(value) || step.operands[2] != absent) return is_chained(value);
    return (which == 1 || commutes(step.op)) &&
           find_uniform_loop(step.op, at(step.operands[0]).dtype) != nullptr;
  }

  void emit(int value) {
    const Level level = level_of(value);
    if (results_.contains({value, level})) return;
    const Instruction& source = at(value);
    if (is_chained(value)) {
      if (chain_type_of(kernel_, value) != chain_type_) flush_chain();
      chain_type_ = *chain_type_of(kernel_, value);
      chained_.push_back(value);
      return;
    }
    const auto is_put_off = [&](int operand) { return std::ranges::count(chained_, operand) != 0; };
    if (std::ranges::any_of(source.operands, is_put_off)) flush_chain();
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
      case Type::Scan: emit_reducer(value); return;
      default: return emit_apply(value);
    }
  }

  void emit_load(int value) {
    for (const Halo& halo : halos_) {
      if (halo.shifts.contains(value)) return emit_halo(halo);
    }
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

  void emit_halo(const Halo& halo) {
    Step step = {Step::Type::Load, Level::Element, size(halo.shifts.begin()->first)};
    step.item = add_route(halo.access.buffer, halo.access.offset, halo.access.mask);
    step.keeps = true;
    step.rows = halo.rows;
    add(step);
    step = {Step::Type::Shift, step.level, step.size, {last_step(), absent, absent}};
    for (const auto& [value, shift] : halo.shifts) define(value, step).rows = shift;
  }

  void emit_position(int value) {
    const Level level = level_of(value);
    const int expr = at(value).item;
    if (kernel_.index_exprs[expr].type == IndexExpr::Type::InRange) {
      define(value, {.type = Step::Type::Load,
                     .level = level,
                     .size = 1,
                     .item = add_route(absent, absent, expr)});
      return;
    }
    define(value, {.type = Step::Type::Position,
                   .level = level,
                   .size = 8,
                   .item = add_route(absent, expr, absent)});
    if (at(value).dtype == DType::Int64) return;
    define(value, {Step::Type::Apply, level, size(value), {last_step(), absent, absent}}).loop =
        find_loop(ScalarOp::Cast, DType::Int64, at(value).dtype);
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
    const DType from = at(operands[source.op == ScalarOp::Where ? 1 : 0]).dtype;
    for (size_t i = 0; i < operands.size() && operands[i] != absent; ++i) {
      operands[i] = result(operands[i], uniform && i == 1 ? Level::Uniform : level);
    }
    define(value, {Step::Type::Apply, level, size(value), operands}).loop =
        uniform ? find_uniform_loop(source.op, from) : find_loop(source.op, from, source.dtype);
  }

  void emit_call(int value) {
    Step step = {Step::Type::Call, level_of(value), size(value)};
    for (int load = 0; load < value; ++load) step.inputs.push_back(result(load, step.level));

    define(value, step);
  }

  /// Emits the chain of the values that have been put off.
  void flush_chain() {
    if (chained_.empty()) return;
    const std::vector<int> values = std::exchange(chained_, {});
    std::vector<int> uses = uses_;
    for (const int value : values) {
      for (const int operand : at(value).operands) {
        if (operand != absent) --uses[operand];
      }
    }
    std::vector<int> outputs = values;
    // Where a row is several blocks, a later sweep computes again what it needs.
    const bool is_alone = code_.blocking.blocks_in_a_row > 1;
    std::erase_if(outputs, [&](int value) {
      if (at(value).has_reducer()) return true;
      return !is_half(at(value).dtype) &&
             (uses[value] == 0 || (is_alone && !is_used_in_sweep(value, values)));
    });
    std::vector<bool> uniform(uses.size());
    for (int value = 0; value < std::ssize(uniform); ++value)
      uniform[value] = level_of(value) == Level::Uniform;

    const Chain& chain = code_.chains.emplace_back(kernel_, chain_type_, values, outputs, uniform);
    Step step = {.type = Step::Type::Chain,
                 .level = Level::Element,
                 .size = 0,
                 .item = static_cast<int>(code_.chains.size()) - 1};
    for (const int value : outputs)
      define(value, {Step::Type::Output, Level::Element, size(value)});
    for (const Chain::Operand operand : chain.operands) {
      if (operand.value != absent && at(operand.value).type == Type::Reduce &&
          std::ranges::count(values, operand.value) != 0) {
        add({Step::Type::Sums, Level::Element, size(operand.value)});
        step.inputs.push_back(sums_[operand.value] = last_step());
        continue;
      }
      const bool is_single = operand.value != absent && uniform[operand.value];
      step.inputs.push_back(
          operand.value == absent
              ? absent
              : result(operand.value, is_single ? Level::Uniform : Level::Element));
    }
    code_.steps.push_back(std::move(step));
  }

  /// Whether the present sweep needs a value outside these.
  bool is_used_in_sweep(int value, const std::vector<int>& inside) const {
    const auto reads_it = [&](int other) {
      return std::ranges::count(at(other).operands, value) != 0 &&
             std::ranges::count(inside, other) == 0;
    };
    return std::ranges::any_of(stage_->element_values, reads_it) ||
           std::ranges::any_of(stage_->reductions, reads_it) ||
           (stage_->reductions.empty() &&
            std::ranges::count(kernel_.stores, value, &Store::value) != 0);
  }

  Step& emit_reducer(int value) {
    const Instruction& source = at(value);
    const DType dtype = at(source.operands[0]).dtype;
    const bool scans = source.type == Type::Scan;
    const bool dense_rows = code_.blocking.dense_rows;
    const Step step = {
        scans ? Step::Type::Scan : Step::Type::Accumulate,
        Level::Element,
        size_of(dtype),
        {sums_.contains(value) ? sums_[value] : result(source.operands[0], level_for(~AxisMask{0})),
         absent, absent},
        static_cast<int>(code_.accumulators.size())};
    const bool widens = source.reducer == Reducer::Sum && source.dtype != dtype;
    const DType state = widens ? source.dtype : dtype;
    code_.accumulators.push_back(
        {source.reducer, size_of(state),
         widens ? find_widening_sum_loop(dtype, dense_rows)
                : (scans ? find_scan_loop : find_fold_loop)(source.reducer, dtype, dense_rows),
         scans ? nullptr : find_loop(combiner(source.reducer), state, state),
         source.reducer == Reducer::Sum && is_floating(dtype), widens,
         code_.blocking.relays ? find_fold_loop(source.reducer, dtype, true) : nullptr});
    return scans ? define(value, step) : add(step);
  }

  /// Emits the stores that go to each row, or else those that go to each element.
  void emit_stores(Level which) {
    for (const Store& store : kernel_.stores) {
      if (analysis_.is_per_row(store) != (which == Level::Row)) continue;
      const Level level = level_for(analysis_.access_axes(store.access));
      const int value = result(store.value, level);
      const int item = add_route(store.access.buffer, store.access.offset, absent);
      Step& producer = code_.steps[value];
      const bool is_linked = producer.type == Step::Type::Output;
      // In place, only the very last step may write to the target: others may still read it.
      const bool is_last = is_linked ? code_.steps.back().type == Step::Type::Chain &&
                                           code_.steps.back().inputs.back() == value
                                     : value == last_step();
      const bool can_stream =
          is_linked || (producer.type == Step::Type::Scan && code_.blocking.relays &&
                        is_floating(at(store.value).dtype));
      // What is streamed must not be read back.
      if (static_cast<size_t>(value) >= code_.setup.end && producer.destination == absent &&
          (!code_.blocking.streams || only_gathers(kernel_) ||
           (can_stream && uses_[store.value] == 1)) &&
          (!kernel_.in_place || (kernel_.stores.size() == 1 && is_last))) {
        producer.destination = item;
      }
      add({Step::Type::Store, level, size(store.value), {value, absent, absent}, item});
    }
  }

  const Kernel& kernel_;
  const Analysis analysis_;
  const std::vector<Halo>& halos_;
  Bytecode& code_;
  AxisMask block_axes_ = 0;
  std::vector<int> uses_;
  const Stage* stage_ = nullptr;
  std::vector<int> chained_;
  std::map<int, int> sums_;  ///< The `Sums` step of each reduction that a chain adds up.
  DType chain_type_ = DType::Bool;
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

/// A row that is swept several times is read from memory only in the first sweep, and the hardware
/// fetches nothing during the others. So the costliest chain asks for the next row as it goes,
/// which took a fifth off a softmax and a layer norm on Zen 3.
void plan_prefetch(const Kernel& kernel, Bytecode& code) {
  constexpr double cached_bytes = 1 << 20;
  const Analysis analysis(kernel);
  const int axis = stepping_axis(kernel, code.blocking);
  if (code.passes.size() < 2 || code.chains.empty() || code.blocking.blocks_in_a_row > 1 ||
      axis == absent || !revisits_rows(kernel, analysis) ||
      analysis.bytes(analysis.largest_access()) <= cached_bytes) {
    return;
  }
  const auto load = std::ranges::find_if(code.steps, [&](const Step& step) {
    return step.type == Step::Type::Load &&
           code.routes[step.item].buffer == analysis.largest_access().buffer;
  });
  if (load == code.steps.end()) return;
  const auto weight = [&](const Step& candidate) {
    return candidate.type == Step::Type::Chain && &candidate > &*load
               ? code.chains[candidate.item].cost.arithmetic
               : -1;
  };
  Step& step = *std::ranges::max_element(code.steps, {}, weight);
  if (weight(step) < 0) return;
  Chain& chain = code.chains[step.item];
  chain.links.insert(chain.links.begin(), {Action::Prefetch, false, load->size});
  chain.operands.insert(chain.operands.begin(), Chain::Operand{});
  step.inputs.insert(step.inputs.begin(), static_cast<int>(load - code.steps.begin()));
  code.prefetch_ahead =
      code.routes[load->item].addressing.strides()[axis] * code.blocking.block[axis] * load->size;
}

}  // namespace

Bytecode::Bytecode(Kernel kernel)
    : extents(kernel.extents),
      outer_rank(kernel.outer_rank),
      blocking(kernel, Analysis(kernel)),
      setup{} {
  std::vector<Halo> halos;
  if (!kernel.has_reduced_axes() && !blocking.block_axes.empty())
    halos = find_halos(kernel, blocking.block_axes[0], blocking.staged_loads);
  Compiler(kernel, halos, *this).compile();
  plan_prefetch(kernel, *this);
  allocate_registers(*this);
}

size_t Bytecode::bytes() const {
  size_t total = heap_bytes(steps, routes, accumulators, chains, passes, blocking.block_axes,
                            level_axes[1], level_axes[2]);
  for (const Step& step : steps) total += heap_bytes(step.inputs);
  for (const Route& route : routes) total += route.addressing.bytes() + route.lookups.bytes();
  for (const Chain& chain : chains) total += heap_bytes(chain.links, chain.operands);
  return total;
}

}  // namespace strida::detail::cpu
