#include "backends/cpu/kernel_loops/pieces.hpp"

#include <algorithm>

#include "ir/analysis.hpp"
#include "ir/cost.hpp"
#include "ir/simplify.hpp"
#include "runtime/interrupt.hpp"

namespace strida::detail::cpu {

bool is_movable(const Kernel& kernel) {
  const Analysis analysis(kernel);
  std::map<int, IntList> strides;
  const auto is_plain = [&](const Access& access) {
    const IntList& own = kernel.offset_of(access).axes;
    return strides.emplace(access.buffer, own).first->second == own;
  };
  return std::ranges::all_of(
             kernel.index_exprs,
             [](const IndexExpr& expr) { return expr.type == IndexExpr::Type::Linear; }) &&
         std::ranges::count(kernel.instructions, Instruction::Type::Position, &Instruction::type) ==
             0 &&
         std::ranges::all_of(analysis.accesses(), is_plain);
}

double time_of_a_point(const Kernel& kernel) {
  const Cost cost = cost_of(kernel);
  return (cost.bytes + 4.0 * cost.arithmetic) / 80;
}

Pieces::Pieces(const KernelLoop& loop, size_t member, Kernel own)
    : member_{std::move(own), loop.members[member].first_buffer,
              loop.members[member].first_argument} {
  const Kernel& kernel = member_.kernel;
  const auto first = loop.steps.begin() + member_.first_buffer;
  steps_.assign(first, first + std::ssize(loop.members[member].kernel.buffers));
  if (!is_movable(kernel)) return;
  strides_.resize(kernel.buffers.size());
  const Analysis analysis(kernel);
  for (const Access& access : analysis.accesses()) {
    IntList& strides = strides_[access.buffer] = kernel.offset_of(access).axes;
    for (int64_t& stride : strides) stride *= size_of(kernel.dtype_of(access));
  }
}

Pieces::Piece Pieces::prepare(const IntList& origin, const Shape& extents) {
  std::vector<int64_t> key(extents.begin(), extents.end());
  if (strides_.empty()) key.insert(key.end(), origin.begin(), origin.end());
  std::unique_ptr<CpuThunk>& thunk = thunks_[key];
  if (!thunk) {
    Kernel part = member_.kernel;
    part.extents = extents;
    for (IndexExpr& expr : part.index_exprs) {
      for (size_t axis = 0; strides_.empty() && axis < origin.size(); ++axis)
        expr.sum.constant =
            wrapping_add_product(expr.sum.constant, expr.sum.axes[axis], origin[axis]);
    }
    arrange_axes(part);
    thunk = thunk_for(std::move(part));
  }
  return {thunk.get(), origin};
}

Pieces::Piece Pieces::prepare(const ByTile::Stage& stage, const ByTile::Box& box) {
  IntList origin;
  Shape extents;
  for (const size_t axis : stage.axes) {
    origin.push_back(box.low[axis] - stage.box.low[axis]);
    extents.push_back(box.high[axis] - box.low[axis]);
  }
  return prepare(origin, extents);
}

void Pieces::run(const Piece& piece, int64_t first, int64_t count, std::byte* const* buffers,
                 const uint64_t* arguments, const Errands& errands,
                 std::span<std::byte* const> further) const {
  constexpr int64_t iterations_between_polls = 1024;
  Addresses addresses;
  for (size_t i = 0; i < steps_.size(); ++i) {
    int64_t offset = first * steps_[i];
    for (size_t axis = 0; !strides_.empty() && axis < strides_[i].size(); ++axis)
      offset += piece.origin[axis] * strides_[i][axis];
    addresses.push_back(buffers[member_.first_buffer + i] + offset);
  }
  for (std::byte* address : further) addresses.push_back(address);
  for (int64_t done = 1;; ++done) {
    piece.thunk->run_alone(addresses.data(), arguments + member_.first_argument, errands);
    if (done == count) return;
    if (done % iterations_between_polls == 0) poll_interrupt();
    for (size_t i = 0; i < steps_.size(); ++i) addresses[i] += steps_[i];
  }
}

size_t Pieces::bytes() const {
  size_t total = sizeof(*this);
  for (const auto& [key, thunk] : thunks_) total += thunk->bytes();
  return total;
}

}  // namespace strida::detail::cpu
