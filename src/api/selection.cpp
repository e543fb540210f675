// Reading and writing through an advanced index.
#include <strida/creation.hpp>

#include "api/assign.hpp"
#include "api/compile/function.hpp"
#include "api/indexing.hpp"
#include "ops/index/advanced_index.hpp"
#include "ops/index/selected.hpp"

namespace strida {
namespace detail {
namespace {

struct HeldEntries : Attachment {
  explicit HeldEntries(std::span<const Subscript> all) : entries(all.begin(), all.end()) {}
  std::vector<Subscript> entries;
};

std::vector<Expr> find_indices(const Expr& mask, const Expr& x) {
  const std::vector<Tensor> found =
      nonzero(asarray(mask, {.device = (mask.node().backend != nullptr ? mask : x).device()}));
  return {found.begin(), found.end()};
}

/// The mask, if that is the whole index.
std::optional<Expr> only_mask(const Shape& shape, std::span<const Subscript> entries) {
  if (entries.size() != 1 || !is_mask(entries[0])) return std::nullopt;
  check_mask(entries[0].array->shape, shape, 0);
  return Expr(entries[0].array);
}

/// Where the only array is a mask, writes one value through it without counting what it selects.
bool fill_through_mask(const Tensor& target, std::span<const Subscript> entries,
                       const Expr& value) {
  const auto has_array = [](const Subscript& entry) { return static_cast<bool>(entry.array); };
  const auto found = std::ranges::find_if(entries, has_array);
  if (value.rank() != 0 || std::ranges::count_if(entries, has_array) != 1 || !is_mask(*found))
    return false;
  const Expr mask(found->array);
  // Index arrays of no elements lead to the same view, with the mask's axes together.
  const AdvancedIndex index(target, entries, [](const Expr& flags, const Expr& /*x*/) {
    return std::vector<Expr>(flags.rank(), arange(0));
  });
  const Tensor view(index.view().node().view);
  Axes masked, front;
  for (int axis = 0; axis < index.axes().count; ++axis) {
    masked.push_back(index.axes().first + axis);
    front.push_back(axis);
  }
  masked_assign(Tensor(moveaxis(view, masked, front).node().view),
                mask.rank() == 0 ? mask(newaxis) : mask, value);
  return true;
}

void put_through(const AdvancedIndex& index, const Expr& values) {
  put_along(index.axes(), Tensor(index.view().node().view), index.positions(), values);
}

void update(Expr (*operation)(Expr, Expr), const Tensor& target, std::span<const Subscript> entries,
            const Expr& operand) {
  const std::optional<Expr> mask = only_mask(target.shape(), entries);
  if (!mask || operand.rank() > target.rank() - mask->rank()) {
    const AdvancedIndex index(target, entries, find_indices);
    return put_through(index, operation(index.elements(), operand));
  }
  // The operand is the same for all that the mask selects, so there is no need to count those.
  const Expr changed = operation(target, operand);
  check_value("assign", changed.node(), target.shape(), target.dtype());
  if (mask->size() == 0) return;
  target.assign(where(spread_mask(*mask, target.shape()), astype(changed, target.dtype()), target));
}

}  // namespace

Expr subscript(const Expr& x, std::span<const Subscript> entries) {
  if (const std::optional<Expr> mask = only_mask(x.shape(), entries))
    return masked_select(x, *mask);
  return AdvancedIndex(x, entries, find_indices).elements();
}

void assign_subscript(const Tensor& target, std::span<const Subscript> entries,
                      const Expr& values) {
  if (const std::optional<Expr> mask = only_mask(target.shape(), entries))
    return masked_assign(target, *mask, values);
  if (fill_through_mask(target, entries, values)) return;
  put_through(AdvancedIndex(target, entries, find_indices), values);
}

}  // namespace detail

using namespace detail;

Expr::Expr(const Selection& selection)
    : Expr(subscript(selection.elements_, selection.entries())) {}

// What a mask alone selects is in new memory already.
Tensor::Tensor(const Selection& selection) : Tensor(asarray(selection)) {}

Selection::Selection(const Tensor& target, std::span<const Subscript> entries)
    : target_(target), elements_(target), entries_(new HeldEntries(entries)) {}

std::span<const Subscript> Selection::entries() const {
  return static_cast<const HeldEntries&>(*entries_).entries;
}

void Selection::assign(const Expr& value) const { assign_subscript(target_, entries(), value); }
void Selection::operator+=(const Expr& value) const { update(add, target_, entries(), value); }
void Selection::operator-=(const Expr& value) const { update(subtract, target_, entries(), value); }
void Selection::operator*=(const Expr& value) const { update(multiply, target_, entries(), value); }
void Selection::operator/=(const Expr& value) const { update(divide, target_, entries(), value); }
void Selection::operator%=(const Expr& value) const {
  update(functions::remainder, target_, entries(), value);
}
void Selection::operator&=(const Expr& value) const {
  update(bitwise_and, target_, entries(), value);
}
void Selection::operator|=(const Expr& value) const {
  update(bitwise_or, target_, entries(), value);
}
void Selection::operator^=(const Expr& value) const {
  update(bitwise_xor, target_, entries(), value);
}
void Selection::operator<<=(const Expr& value) const {
  update(bitwise_left_shift, target_, entries(), value);
}
void Selection::operator>>=(const Expr& value) const {
  update(bitwise_right_shift, target_, entries(), value);
}

}  // namespace strida
