// What a Python `Tensor` holds: a tensor, or under `fuse` a recorded value or a view of one.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include <strida/strida.hpp>

#include "recording.hpp"

namespace strida::python {

class Array {
 public:
  Array(Tensor tensor) : tensor_(std::move(tensor)) {}

  /// A new row-major array of these values: computed now, or under `fuse` recorded.
  static Array of(const Expr& value);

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

  /// `x = operation(x, other)` in place.
  void update(const char* name, Expr (*operation)(Expr, Expr), const std::function<Expr()>& other);

 private:
  /// Whether it is still only recorded. If its value has been computed, it takes that up.
  bool is_recorded() const;
  Array view_of_recorded(const Expr& value, Tensor outline) const;
  const Expr& recorded_expr() const { return view_ ? base_->views[*view_] : base_->value; }

  mutable Tensor tensor_;  ///< For a view of a recorded value, its outline.
  mutable std::shared_ptr<Recorded> base_;
  std::optional<size_t> view_;
};

}  // namespace strida::python
