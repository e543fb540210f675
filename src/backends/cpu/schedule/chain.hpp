// A chain runs many ops in one pass. It takes a strip of a few vectors through all of them, and
// holds the running value in the CPU's own registers. So loads, arithmetic and stores overlap as
// they do in a loop that was compiled for the whole expression, and choosing each op costs little
// beside doing it for the whole strip.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "ir/cost.hpp"
#include "ir/kernel.hpp"

namespace strida::detail::cpu {

// clang-format off
#define STRIDA_CHAIN_ACTIONS(X)                                                            \
  X(Load) X(LoadFloat16) X(LoadBFloat16) X(LoadUInt8) X(LoadInt8)                          \
  X(Store) X(StoreFloat16) X(StoreBFloat16) X(Prefetch) X(Sum) X(AddProduct)               \
  X(Add) X(Subtract) X(SubtractFrom) X(Multiply) X(Divide) X(DivideInto)                   \
  X(Maximum) X(MaximumSwapped) X(Minimum) X(MinimumSwapped) X(And) X(Or) X(Xor)            \
  X(Less) X(Greater) X(LessEqual) X(GreaterEqual) X(Equal) X(NotEqual) X(Select)           \
  X(Square) X(Negative) X(Abs) X(Sqrt) X(Exp) X(Tanh)
// clang-format on

/// What a link does. A binary one combines the running value with the link's operand.
/// `AddProduct` adds its operand times the single value of the next link, which it then skips. A
/// comparison gives a wide mask. By that, `Select` takes its own operand or the next link's, and
/// skips too.
enum class Action : std::uint8_t {
#define STRIDA_ENUMERATOR(name) name,
  STRIDA_CHAIN_ACTIONS(STRIDA_ENUMERATOR)
#undef STRIDA_ENUMERATOR
};

/// Whether its operand may be a single value.
constexpr bool takes_uniform(Action action) {
  return action == Action::Load || (action >= Action::Add && action < Action::Square);
}

/// Whether it loads a narrower dtype as float32.
constexpr bool widens(Action action) { return action > Action::Load && action < Action::Store; }

constexpr bool takes_two_links(Action action) {
  return action == Action::AddProduct || action == Action::Select;
}

/// A link as the loop runs it. Element `i` of the operand is at `address + i * pace`.
struct Link {
  Link() = default;
  Link(Action what, bool is_uniform, int bytes)
      : code(2 * static_cast<int>(what) + (is_uniform ? 1 : 0)), pace(bytes) {}

  Action action() const { return static_cast<Action>(code / 2); }

  bool is_uniform() const { return code % 2 != 0; }

  std::uint8_t code;
  bool streams = false;        ///< A store that bypasses the cache, wherever it fills whole lines.
  bool may_repeat = false;     ///< On the last link: computing an element twice does no harm.
  std::uint8_t followers = 0;  ///< How many links right after it have its code and its pace.
  int pace;
  std::byte* address = nullptr;
};

/// The room for one strip, where a value that is needed again waits.
inline constexpr size_t strip_bytes = 512;
/// The room for the partial sums of a `Sum`, which start as zeros.
inline constexpr size_t sums_bytes = strip_bytes / 2;

using ChainLoop = void (*)(const Link* first, const Link* last, int64_t count);

/// The loop for running values of a dtype, and whether it has an action; null if there is none.
ChainLoop find_chain_loop(DType dtype);
bool chain_loop_has(DType dtype, Action action);

/// The dtype of the running value in a chain that can do this instruction, if any can.
std::optional<DType> chain_type_of(const Kernel& kernel, int value);

/// A chain whose operands have no addresses yet.
struct Chain {
  struct Operand {
    /// The instruction whose elements it reads or writes, or `absent` for a spare strip or nothing.
    int value = absent;
    int strip = absent;
  };

  Chain() = default;
  /// Computes these instructions, and stores those that are `outputs`. An output that the
  /// chain does not compute is copied. A `Reduce` among them adds to the partial sums that are its
  /// operand.
  /// `uniform` marks the instructions that are single values.
  Chain(const Kernel& kernel, DType dtype, std::span<const int> values,
        std::span<const int> outputs, const std::vector<bool>& uniform);

  ChainLoop loop = nullptr;
  std::vector<Link> links;
  std::vector<Operand> operands;  ///< For each link.
  int strips = 0;
  Cost cost;
};

constexpr bool is_store(Action action) {
  return action >= Action::Store && action <= Action::StoreBFloat16;
}

}  // namespace strida::detail::cpu
