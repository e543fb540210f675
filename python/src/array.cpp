#include "array.hpp"
#include "masks.hpp"

namespace strida::python {

Array Array::of(const Expr& value) {
  if (!is_recording()) return without_gil([&] { return eval(value); });
  Array array = Tensor();
  // It stands for a tensor, whose dtype is its own.
  array.base_ = std::make_shared<Recorded>(binding::in_own_dtype(value));
  note_recorded(*array.base_);
  return array;
}

Array Array::deferred(const Expr& value) {
  Array array = Tensor();
  array.base_ = std::make_shared<Recorded>(binding::in_own_dtype(value));
  array.base_->thread = {};
  return array;
}

Array Array::tagged(std::shared_ptr<const Mask> mask) const {
  Array array = *this;
  array.tag_ = std::move(mask);
  return array;
}

bool Array::is(const Array& other) const {
  if (is_recorded() || other.is_recorded()) return base_ == other.base_ && view_ == other.view_;
  return detail::are_the_same_view(tensor_, other.tensor_);
}

void Array::take_up_result() const {
  if (base_->failure) std::rethrow_exception(base_->failure);
  const Tensor& whole = base_->result;
  const bool is_read_only = view_ && binding::is_read_only(tensor_);
  tensor_ =
      !view_
          ? whole
          : (whole.dtype() == tensor_.dtype() ? whole : whole.real()).as_strided(tensor_.layout());
  if (is_read_only) tensor_ = tensor_.read_only();
  base_ = nullptr;
}

const Shape& Array::shape() const {
  check_untagged();
  return is_recorded() ? recorded_expr().shape() : tensor_.shape();
}

DType Array::dtype() const { return is_recorded() ? recorded_expr().dtype() : tensor_.dtype(); }
Device Array::device() const { return is_recorded() ? base_->value.device() : tensor_.device(); }

Tensor Array::outline() const {
  check_untagged();
  if (!is_recorded() || view_) return tensor_;
  alignas(16) static std::byte nowhere;
  return detail::untraced([&] { return wrap(static_cast<void*>(&nowhere), dtype(), shape()); });
}

Expr Array::expr() const {
  check_untagged();
  if (is_recorded() && !base_->is_stale) return recorded_expr();
  note_read(base_ ? tensor() : tensor_);
  return tensor_;
}

const Tensor& Array::tensor() const {
  check_untagged();
  while (is_recorded()) {
    if (base_->trace != 0 && base_->trace != detail::active_trace_id())
      detail::refuse_escaped("evaluate");
    base_->thread == std::thread::id() ? flush_only(*base_) : flush(base_->thread);
  }
  return tensor_;
}

const Tensor& Array::target() const {
  flush_readers(tensor());
  Mask::note_write(tensor_);
  return tensor_;
}

Expr Array::source() const {
  Expr value = expr();
  if (base_) note_written();
  return value;
}

std::shared_ptr<const Tensor> Array::lend() const {
  auto lent = std::make_shared<const Tensor>(target());
  note_lent(lent);
  return lent;
}

Array Array::view_of_recorded(const Expr& value, Tensor outline) const {
  Array view = std::move(outline);
  view.base_ = base_;
  view.view_ = base_->views.size();
  base_->views.push_back(value);
  return view;
}

Array Array::mapped(const std::function<Expr(const Expr&)>& map) const {
  const Expr value = map(expr());
  // A map of a tensor is a leaf if it is a view. The outline decides as the tensor itself would.
  const std::optional<Tensor> view = binding::as_view(base_ ? map(outline()) : value);
  if (!view) return of(value);
  return base_ ? view_of_recorded(value, *view) : *view;
}

bool Array::has_view(const std::function<Expr(const Expr&)>& map) const {
  return binding::as_view(map(outline())).has_value();
}

Array Array::real() const {
  if (tag_) return whole().real().tagged(tag_);
  if (!is_recorded()) return tensor_.real();
  return view_of_recorded(functions::real(recorded_expr()), outline().real());
}

Array Array::imag() const {
  if (tag_) return whole().imag().tagged(tag_);
  if (!detail::is_complex(dtype())) return of(functions::imag(expr()));
  if (!is_recorded()) return tensor_.imag();
  return view_of_recorded(functions::imag(recorded_expr()), outline().imag());
}

Array Array::read_only() const {
  check_untagged();
  return is_recorded() ? view_of_recorded(recorded_expr(), outline().read_only())
                       : tensor_.read_only();
}

void Array::update(const char* name, const std::function<Expr(Expr, Expr)>& operation,
                   const std::function<Expr()>& other) {
  const auto checked = [&](const Expr& own, const Expr& operand) {
    Expr value = operation(own, operand);
    if (value.shape() != own.shape()) {
      detail::fail<ShapeError>(name, "a result of shape ", value.shape(),
                               " cannot be written in place of shape ", own.shape());
    }
    return value;
  };
  const auto is_private = [&] {
    return is_recorded() && !view_ && base_.use_count() == 1 && !base_->is_stale &&
           base_->trace == detail::active_trace_id() && base_->thread != std::thread::id() && !tag_;
  };
  // Where nothing else can see a recorded value, it is simply replaced, and goes on fusing.
  if (is_recording() && is_private()) {
    const Expr operand = other();
    if (is_private()) {
      const Expr value = checked(base_->value, operand);
      binding::check_assignable(name, value, shape(), dtype());
      base_->value = value.dtype() == dtype() ? value : astype(value, dtype());
      return note_recorded(*base_);
    }
  }
  const Tensor& tensor = target();
  const Expr operand = other();
  const Expr value = checked(tensor, operand);
  if (binding::has_operands(operand)) note_written();
  without_gil([&] { binding::assign_for(name, tensor, value); });
}

}  // namespace strida::python
