#include "backends/cpu/schedule/chain.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace strida::detail::cpu {
namespace {

/// `swapped` says that the running value is the right-hand operand.
std::optional<Action> action_of(const Kernel& kernel, const Instruction& step, bool swapped) {
  const DType from = kernel.instructions[step.operands[0]].dtype;
  switch (step.op) {
    case ScalarOp::Add: return Action::Add;
    case ScalarOp::Subtract: return swapped ? Action::SubtractFrom : Action::Subtract;
    case ScalarOp::Multiply: return Action::Multiply;
    case ScalarOp::Divide: return swapped ? Action::DivideInto : Action::Divide;
    case ScalarOp::Maximum: return swapped ? Action::MaximumSwapped : Action::Maximum;
    case ScalarOp::Minimum: return swapped ? Action::MinimumSwapped : Action::Minimum;
    case ScalarOp::And: return Action::And;
    case ScalarOp::Or: return Action::Or;
    case ScalarOp::Xor: return Action::Xor;
    case ScalarOp::Less: return swapped ? Action::Greater : Action::Less;
    case ScalarOp::LessEqual: return swapped ? Action::GreaterEqual : Action::LessEqual;
    case ScalarOp::Equal: return Action::Equal;
    case ScalarOp::NotEqual: return Action::NotEqual;
    case ScalarOp::Where: return from == step.dtype ? std::optional(Action::Select) : std::nullopt;
    case ScalarOp::Negative: return Action::Negative;
    case ScalarOp::Abs: return Action::Abs;
    case ScalarOp::Sqrt: return Action::Sqrt;
    case ScalarOp::Exp: return Action::Exp;
    case ScalarOp::Tanh: return Action::Tanh;
    case ScalarOp::Cast:
      if (is_half(from)) return from == DType::Float16 ? Action::LoadFloat16 : Action::LoadBFloat16;
      if (size_of(from) == 1 && step.dtype == DType::Float32)
        return from == DType::Int8 ? Action::LoadInt8 : Action::LoadUInt8;
      if (!is_half(step.dtype)) return std::nullopt;
      return step.dtype == DType::Float16 ? Action::StoreFloat16 : Action::StoreBFloat16;
    default: return std::nullopt;
  }
}

class Linker {
 public:
  Linker(Chain& chain, const Kernel& kernel, std::span<const int> values,
         const std::vector<bool>& uniform)
      : chain_(chain), kernel_(kernel), uniform_(uniform) {
    for (const int value : values) {
      for (const int operand : kernel.instructions[value].operands) ++uses_left_[operand];
    }
  }

  void compute(int value) {
    const Instruction& step = kernel_.instructions[value];
    const auto [first, second, third] = step.operands;
    if (step.has_reducer()) {
      fetch(first);
      done_with(first);
      return add(Action::Sum, {value});
    }
    const bool swapped = second != absent && third == absent && first != running_ &&
                         (second == running_ || uniform_[first]);
    Action action = *action_of(kernel_, step, swapped);
    int operand = swapped ? first : second;
    if (widens(action)) {
      set_aside(running_);
      operand = first;
    } else {
      fetch(swapped ? second : first);
    }
    if (is_store(action)) {  // Its result goes straight to memory, and the running value stays.
      done_with(first);
      return add(action, {value});
    }
    if (action == Action::Multiply && first == second) {
      action = Action::Square;
      done_with(std::exchange(operand, absent));
    }
    if (!widens(action)) {
      done_with(running_);
      set_aside(running_);
    }
    add(action, place_of(operand));
    if (third != absent) add(Action::Load, place_of(third));
    done_with(operand);
    if (third != absent) done_with(third);
    running_ = value;
    is_only_running_ = true;
  }

  /// Computes both if they add a multiple of something in memory to the running value.
  bool add_product(int product, int sum) {
    const Instruction& first = kernel_.instructions[product];
    const Instruction& second = kernel_.instructions[sum];
    auto [term, factor, unused] = first.operands;
    if (first.has_reducer() || second.has_reducer() || first.op != ScalarOp::Multiply ||
        second.op != ScalarOp::Add)
      return false;
    if (uniform_[term]) std::swap(term, factor);
    const int other = second.operands[second.operands[0] == product ? 1 : 0];
    if (!uniform_[factor] || uniform_[term] || term == running_ || other != running_ ||
        uses_left_[product] != 1 || std::ranges::count(second.operands, product) == 0) {
      return false;
    }
    done_with(running_);
    set_aside(running_);
    add(Action::AddProduct, place_of(term));
    add(Action::Multiply, place_of(factor));
    done_with(term);
    running_ = sum;
    is_only_running_ = true;
    return true;
  }

  void store(int value) {
    fetch(value);
    add(Action::Store, {value});
  }

 private:
  void add(Action action, Chain::Operand operand) {
    const bool in_memory = operand.value != absent;
    const bool is_uniform = in_memory && takes_uniform(action) && uniform_[operand.value];
    const int pace =
        in_memory && !is_uniform ? size_of(kernel_.instructions[operand.value].dtype) : 0;
    chain_.links.emplace_back(action, is_uniform, action == Action::Sum ? 0 : pace);
    chain_.operands.push_back(operand);
  }

  Chain::Operand place_of(int value) const {
    const auto waiting = strips_.find(value);
    return waiting == strips_.end() ? Chain::Operand{value}
                                    : Chain::Operand{absent, waiting->second};
  }

  /// Keeps the running value in a strip, if it is about to be lost and is needed again.
  void set_aside(int value) {
    if (!std::exchange(is_only_running_, false) || uses_left_[value] <= 0) return;
    if (free_strips_.empty()) free_strips_.push_back(chain_.strips++);
    strips_[value] = free_strips_.back();
    free_strips_.pop_back();
    add(Action::Store, place_of(value));
  }

  void fetch(int value) {
    if (value == running_) return;
    set_aside(running_);
    add(Action::Load, place_of(value));
    running_ = value;
  }

  void done_with(int value) {
    if (--uses_left_[value] > 0 || !strips_.contains(value)) return;
    free_strips_.push_back(strips_.extract(value).mapped());
  }

  Chain& chain_;
  const Kernel& kernel_;
  const std::vector<bool>& uniform_;
  std::map<int, int> uses_left_;
  std::map<int, int> strips_;
  std::vector<int> free_strips_;
  int running_ = absent;
  bool is_only_running_ = false;  ///< The running value is nowhere else.
};

void add_links(Chain& chain, const Kernel& kernel, std::span<const int> values,
               std::span<const int> outputs, const std::vector<bool>& uniform) {
  Linker linker(chain, kernel, values, uniform);
  for (size_t i = 0; i < values.size(); ++i) {
    if (i + 1 < values.size() && std::ranges::count(outputs, values[i]) == 0 &&
        linker.add_product(values[i], values[i + 1])) {
      ++i;
    } else {
      linker.compute(values[i]);
    }
    const int value = values[i];
    chain.cost += kernel.instructions[value];
    if (std::ranges::count(outputs, value) != 0 && !is_half(kernel.instructions[value].dtype))
      linker.store(value);
  }
  for (const int value : outputs) {
    if (std::ranges::count(values, value) == 0) linker.store(value);
  }
}

/// The same values, each right before the first that needs it. The last stays last.
std::vector<int> depth_first(const Kernel& kernel, std::span<const int> values) {
  std::vector<bool> is_left(kernel.instructions.size());
  std::vector<bool> is_read(kernel.instructions.size());
  for (const int value : values) {
    is_left[value] = true;
    for (const int operand : kernel.instructions[value].operands) {
      if (operand != absent) is_read[operand] = true;
    }
  }
  std::vector<int> order;
  for (const int result : values) {
    if (is_read[result]) continue;
    for (std::vector<int> path = {result}; !path.empty();) {
      const auto& operands = kernel.instructions[path.back()].operands;
      const auto* next = std::ranges::find_if(
          operands, [&](int operand) { return operand != absent && is_left[operand]; });
      if (next != operands.end()) {
        path.push_back(*next);
        continue;
      }
      is_left[order.emplace_back(path.back())] = false;
      path.pop_back();
    }
  }
  return order;
}

void count_followers(std::vector<Link>& links) {
  for (size_t i = 0, length = 1; i < links.size(); i += length) {
    Link& link = links[i];
    length = takes_two_links(link.action()) ? 2 : 1;
    for (size_t next = i + length; next < links.size() && links[next].code == link.code &&
                                   links[next].pace == link.pace && link.followers < UINT8_MAX;
         next += length)
      ++link.followers;
  }
}

}  // namespace

std::optional<DType> chain_type_of(const Kernel& kernel, int value) {
  const Instruction& step = kernel.instructions[value];
  if (step.type != Instruction::Type::Apply || is_complex(step.dtype)) return std::nullopt;
  // Integers are taken as unsigned, and only a minimum would notice.
  if (step.op == ScalarOp::Minimum && is_signed(step.dtype)) return std::nullopt;
  const DType dtype =
      is_floating(step.dtype) ? compute_type(step.dtype) : integer_type(size_of(step.dtype), false);
  const std::optional<Action> action = action_of(kernel, step, false);
  return action && chain_loop_has(dtype, *action) ? std::optional(dtype) : std::nullopt;
}

Chain::Chain(const Kernel& kernel, DType dtype, std::span<const int> values,
             std::span<const int> outputs, const std::vector<bool>& uniform) {
  add_links(*this, kernel, values, outputs, uniform);
  // An unrolled kernel takes its copies in turn at each instruction, and would set all values
  // aside.
  if (strips > 0) {
    Chain other;
    add_links(other, kernel, depth_first(kernel, values), outputs, uniform);
    if (other.links.size() < links.size()) *this = std::move(other);
  }
  loop = find_chain_loop(dtype);
  count_followers(links);
}

}  // namespace strida::detail::cpu
