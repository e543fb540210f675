// What a Python `Tensor` holds: a tensor, or under `fuse` a recorded value or a view of one.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include <strida/strida.hpp>

#include "recording.hpp"

namespace strida::python {

class Mask;

[[noreturn]] void refuse_selection();

class Array {
 public:
  Array(Tensor tensor) : tensor_(std::move(tensor)) {}

  /// A new row-major array of these values: computed now, or under `fuse` recorded.
  static Array of(const Expr& value);

  /// The same, but computed only if its memory is needed.
  static Array deferred(const Expr& value);

  /// In a trace, `x[m]` is all of `x`, tagged with the mask. Only `dtype`, `device` and `whole`
  /// take such an array; any other use throws `TraceError`.
  const std::shared_ptr<const Mask>& tag() const { return tag_; }
  Array tagged(std::shared_ptr<const Mask> mask) const;
  Array whole() const { return tagged(nullptr); }
  /// Whether the two are one view, or one recorded value.
  bool is(const Array& other) const;
  bool has_memory() const { return !is_recorded(); }

  // Facts, which compute nothing.
  const Shape& shape() const;
  DType dtype() const;
  Device device() const;
  int rank() const { return static_cast<int>(shape().size()); }
  /// A tensor with this layout, whose memory may not exist.
  Tensor outline() const;

  /// For an operation that may fuse with the one that gave it.
  Expr expr() const;
  /// Computes it if need be.
  const Tensor& tensor() const;
  /// For a write. Take the value to write only afterwards, since this may change its graph.
  const Tensor& target() const;
  /// For the value of a write.
  Expr source() const;
  /// For another library, which may write to it for as long as it keeps the handle.
  std::shared_ptr<const Tensor> lend() const;

  /// What an index map gives: a view where strides can express it, else a new array.
  Array mapped(const std::function<Expr(const Expr&)>& map) const;
  bool has_view(const std::function<Expr(const Expr&)>& map) const;
  Array real() const;
  Array imag() const;
  Array read_only() const;

  /// `x = operation(x, other)` in place.
  void update(const char* name, const std::function<Expr(Expr, Expr)>& operation,
              const std::function<Expr()>& other);

 private:
  /// Whether it is still only recorded. If its value has been computed, it takes that up.
  bool is_recorded() const {
    if (base_ && base_->state != Recorded::State::Waiting) take_up_result();
    return base_ != nullptr;
  }
  [[gnu::noinline]] void take_up_result() const;
  void check_untagged() const {
    if (tag_) refuse_selection();
  }
  Array view_of_recorded(const Expr& value, Tensor outline) const;
  const Expr& recorded_expr() const { return view_ ? base_->views[*view_] : base_->value; }

  mutable Tensor tensor_;  ///< For a view of a recorded value, its outline.
  mutable std::shared_ptr<Recorded> base_;
  std::optional<size_t> view_;
  std::shared_ptr<const Mask> tag_;
};

}  // namespace strida::python
