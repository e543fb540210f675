#include "masks.hpp"

#include <algorithm>
#include <tuple>

namespace strida::python {
namespace {

/// The GIL guards it.
std::list<Mask*>& living_masks() {
  static auto* const list = new std::list<Mask*>;
  return *list;
}

}  // namespace

Mask::Mask(const Array& flags)
    : flags_(flags),
      first_value_(flags.expr()),
      place_(living_masks().insert(living_masks().end(), this)) {}

Mask::~Mask() { living_masks().erase(place_); }

void Mask::check_unchanged() const {
  if (!has_changed_) return;
  detail::fail<TraceError>("compile",
                           "a mask was written, or a loop began, after it selected these "
                           "elements: use them before that, or select them again");
}

Expr Mask::value() const {
  check_unchanged();
  return flags_.expr();
}

void Mask::check_same(const Mask& other) const {
  if (this == &other) return;
  check_unchanged();
  other.check_unchanged();
  if (flags_.is(other.flags_) || detail::are_the_same_value(first_value_, other.first_value_))
    return;
  detail::fail<TraceError>("compile",
                           "these elements were selected by different masks, whose counts are not "
                           "known in a trace: use one mask for both, or where, or fuse");
}

void Mask::note_write(const Tensor& target) {
  for (Mask* mask : living_masks())
    mask->has_changed_ |=
        mask->flags_.has_memory() && binding::may_overlap(mask->flags_.tensor(), target);
}

void Mask::note_loop() {
  for (Mask* mask : living_masks()) mask->has_changed_ |= mask->trace_ == detail::active_trace_id();
}

void refuse_selection() {
  detail::fail<TraceError>(
      "compile",
      "the length of x[mask] depends on data. A trace can do element-wise work on it, reduce it, "
      "or "
      "assign it through the same mask; for anything else use where, or plain calls or fuse");
}

Array select(const Array& x, const Array& mask) {
  auto tag = std::make_shared<const Mask>(mask);
  std::ignore = detail::spread_mask(tag->value(), x.shape());  // It checks their shapes.
  return Array::of(x.expr()).tagged(std::move(tag));
}

Array take_selected(const Array& table, const Array& indices) {
  const Expr all = indices.whole().expr();
  if (all.dtype() == DType::Bool) refuse_selection();
  const detail::Subscript entries[] = {
      detail::Subscript(where(detail::spread_mask(indices.tag()->value(), all.shape()), all, 0))};
  return Array::of(detail::subscript(table.expr(), entries)).tagged(indices.tag());
}

void assign_selected(const Array& target, const Array& mask, const Array& values) {
  const Array whole = values.whole();
  if (whole.rank() != target.rank()) refuse_selection();
  const Tensor& tensor = target.target();
  const Expr value = whole.source();
  binding::check_assignable("assign", value, tensor.shape(), tensor.dtype());
  const Expr merged = where(detail::spread_mask(mask.source(), tensor.shape()),
                            astype(value, tensor.dtype()), tensor);
  without_gil([&] { tensor.assign(merged); });
}

std::optional<Array> reduce_if_selected(const char* reduction, const Value& x,
                                        const MaybeAxes& axes, bool keeps_axes, double correction,
                                        std::optional<DType> dtype) {
  if (!is_tagged(x)) return std::nullopt;
  const Array& array = *as_array(x.object);
  const Mask& mask = *array.tag();
  const Expr whole = array.whole().expr();
  const int rank = whole.rank() - mask.rank() + 1;
  const detail::AxisMask all = detail::axis_bit(rank) - 1;
  const detail::AxisMask reduced_axes = axes ? detail::normalize_axes(reduction, *axes, rank) : all;
  if (keeps_axes || (reduced_axes != all && reduced_axes != 1)) refuse_selection();
  const Expr reduced = detail::reduce_selected(reduction, dtype ? astype(whole, *dtype) : whole,
                                               mask.value(), reduced_axes == all, correction);
  return Array::of(dtype ? astype(reduced, *dtype) : reduced);
}

Array Untagger::operator()(const Array& operand) {
  Array whole = operand.whole();
  if (!is_tagged(operand)) {
    const Shape& shape = whole.shape();
    padded_rank_ = std::max(padded_rank_, whole.rank());
    plain_rank_ = std::max(
        plain_rank_, static_cast<int>(shape.end() - std::ranges::find_if(shape, [](int64_t length) {
                                        return length != 1;
                                      })));
  } else if (!mask_) {
    mask_ = operand.tag();
    rank_ = whole.rank();
  } else {
    mask_->check_same(*operand.tag());
    if (whole.rank() != rank_) refuse_selection();
  }
  return whole;
}

Value Untagger::operator()(const Value& operand) {
  return operand.is_number() ? operand : Value{nb::cast((*this)(operand.array()))};
}

std::shared_ptr<const Mask> Untagger::tag() const {
  const int after_the_mask = rank_ - mask_->rank();
  if (plain_rank_ > after_the_mask || padded_rank_ > after_the_mask + 1) refuse_selection();
  return mask_;
}

}  // namespace strida::python
