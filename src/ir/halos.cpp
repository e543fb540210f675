#include "ir/halos.hpp"

#include <algorithm>
#include <optional>

#include "ir/rebuilder.hpp"

namespace strida::detail {
namespace {

/// Loads that are further apart share too little.
constexpr int64_t widest_halo = 16;

/// One part of a mask: `0 <= constant + axes . point < bound`.
struct Test {
  friend bool operator==(const Test&, const Test&) = default;

  /// The same test, for one who names each point by that `shift` further along an axis.
  Test shifted(size_t axis, int64_t shift) const {
    return {axes, wrapping_add_product(constant, -shift, axes[axis]), bound};
  }

  bool holds_all_over(const Shape& extents) const {
    const auto [low, high] = bounds_of({constant, axes, {}}, extents);
    return low >= 0 && high < bound;
  }

  IntList axes;
  int64_t constant;
  int64_t bound;
};

struct Member {
  int value;
  std::vector<Test> tests;
  int64_t shift = 0;
};

/// Nothing unless it is a load whose offset and mask are linear in the point.
std::optional<Member> as_member(const Kernel& kernel, int value) {
  const Instruction& load = kernel.instructions[value];
  if (load.type != Instruction::Type::Load || !kernel.offset_of(load.access).terms.empty())
    return std::nullopt;
  Member member = {value, {}};
  for (int mask = load.access.mask; mask != absent; mask = kernel.index_exprs[mask].guard) {
    const IndexExpr& expr = kernel.index_exprs[mask];
    if (!expr.sum.terms.empty()) return std::nullopt;
    member.tests.push_back({expr.sum.axes, expr.sum.constant, expr.bound});
  }
  return member;
}

/// The mask for them all, if there is one. The planner leaves out of each the tests that it passes.
std::optional<std::vector<Test>> common_mask(const Kernel& kernel,
                                             const std::vector<Member>& members, size_t axis) {
  std::vector<Test> all;
  for (const Member& member : members) {
    for (const Test& test : member.tests) {
      const Test common = test.shifted(axis, member.shift);
      if (std::ranges::count(all, common) == 0) all.push_back(common);
    }
  }
  for (const Member& member : members) {
    for (const Test& test : all) {
      const Test own = test.shifted(axis, -member.shift);
      if (std::ranges::count(member.tests, own) == 0 && !own.holds_all_over(kernel.extents))
        return std::nullopt;
    }
  }
  return all;
}

/// Adds a load to a group if it is the first one, shifted.
bool join(const Kernel& kernel, std::vector<Member>& group, Member member, size_t axis) {
  const Access& first = kernel.instructions[group[0].value].access;
  const Access& own = kernel.instructions[member.value].access;
  const AffineExpr& offset = kernel.offset_of(first);
  const int64_t apart = wrapping_add_product(kernel.offset_of(own).constant, -1, offset.constant);
  const int64_t stride = offset.axes[axis];
  if (own.buffer != first.buffer || kernel.offset_of(own).axes != offset.axes || stride == 0 ||
      apart % stride != 0)
    return false;
  member.shift = apart / stride;
  // With no gap between them, every point of the halo is one of some load's own.
  if (std::abs(member.shift) > std::min(widest_halo, kernel.extents[axis])) return false;
  group.push_back(std::move(member));
  if (common_mask(kernel, group, axis)) return true;
  group.pop_back();
  return false;
}

}  // namespace

std::vector<Halo> find_halos(Kernel& kernel, size_t axis, const std::vector<int>& apart) {
  std::vector<std::vector<Member>> groups;
  for (int value = 0; value < std::ssize(kernel.instructions); ++value) {
    const std::optional<Member> member = as_member(kernel, value);
    if (!member || std::ranges::count(apart, value) != 0) continue;
    if (std::ranges::none_of(groups,
                             [&](auto& group) { return join(kernel, group, *member, axis); }))
      groups.push_back({*member});
  }

  std::vector<Halo> halos;
  for (const std::vector<Member>& group : groups) {
    if (group.size() == 1) continue;
    const Member& first = *std::ranges::min_element(group, {}, &Member::shift);
    Halo& halo = halos.emplace_back();
    halo.access = kernel.instructions[first.value].access;
    halo.access.mask = absent;
    for (const Test& common : common_mask(kernel, group, axis).value_or(std::vector<Test>())) {
      const Test test = common.shifted(axis, -first.shift);
      kernel.index_exprs.push_back({IndexExpr::Type::InRange,
                                    {test.constant, test.axes, {}},
                                    test.bound,
                                    halo.access.mask,
                                    {}});
      halo.access.mask = static_cast<int>(kernel.index_exprs.size()) - 1;
    }
    for (const Member& member : group) {
      halo.shifts[member.value] = member.shift - first.shift;
      halo.rows = std::max(halo.rows, member.shift - first.shift);
    }
  }
  return halos;
}

}  // namespace strida::detail
