#include "backends/cpu/interpreter/bordered.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "ir/analysis.hpp"
#include "ir/interior.hpp"
#include "ir/simplify.hpp"

namespace strida::detail::cpu {
namespace {

class Bordered final : public DescribedThunk {
 public:
  Bordered(const Kernel& kernel, const Region& interior) {
    std::vector<Region> regions = border_around(interior, kernel.extents);
    regions.insert(regions.begin(), interior);
    for (const Region& region : regions) {
      Kernel part = restricted(kernel, region);
      arrange_axes(part);
      parts_.push_back(thunk_for(std::move(part)));
    }
  }

  void run(Queue& queue, std::byte* const* buffers, const uint64_t* arguments) override {
    for (const auto& part : parts_) part->run(queue, buffers, arguments);
  }

  size_t bytes() const override {
    size_t total = sizeof(*this);
    for (const auto& part : parts_) total += part->bytes();
    return total;
  }

  std::string describe(const Kernel& kernel) const override {
    return text(parts_[0]->describe(kernel), ", and a border in ", parts_.size() - 1,
                parts_.size() == 2 ? " part" : " parts");
  }

 private:
  std::vector<std::unique_ptr<CpuThunk>> parts_;
};

}  // namespace

std::unique_ptr<DescribedThunk> prepare_bordered(const Kernel& kernel) {
  constexpr int64_t fewest_points = 1 << 14;
  constexpr int64_t fewest_irregular_loads = 2;
  // The ends of shorter rows cost more than copying the rows does.
  constexpr int64_t shortest_row = 192;
  if (product(kernel.extents) < fewest_points ||
      kernel.instructions.back().type == Instruction::Type::Call)
    return nullptr;
  const Analysis analysis(kernel);
  const auto is_irregular = [&](const Access& load) { return analysis.irregular_axes(load) != 0; };
  if (std::ranges::count_if(analysis.loads(), is_irregular) < fewest_irregular_loads)
    return nullptr;
  const std::optional<Region> interior = interior_of(kernel);
  if (!interior || interior->extents == kernel.extents ||
      interior->extents.back() < std::min(shortest_row, kernel.extents.back()))
    return nullptr;
  return std::make_unique<Bordered>(kernel, *interior);
}

}  // namespace strida::detail::cpu
