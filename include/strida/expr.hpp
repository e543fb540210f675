#pragma once

#include <cstdint>
#include <iosfwd>
#include <span>

#include <strida/detail/readable.hpp>
#include <strida/detail/ref.hpp>
#include <strida/detail/subscript.hpp>
#include <strida/device.hpp>
#include <strida/index.hpp>
#include <strida/scalar.hpp>

namespace strida {

/// A value not yet computed. Its shape, dtype and device are known and checked at once; kernels
/// run when it is assigned, converted to a `Tensor` or read. It owns the tensors that it reads.
class Expr : public operators::Readable<Expr> {
 public:
  /// No value. Any use but assignment throws `Error`.
  Expr() = default;
  /// The tensor's present values. Evaluation throws if Strida has overwritten them since.
  Expr(const Tensor& tensor);
  /// The selected elements. It waits if a mask selects them.
  Expr(const Selection& selection);
  /// A number, which takes the dtype and the device of whatever it meets.
  Expr(Scalar number);
  template <detail::Number T>
  Expr(T number) : Expr(Scalar(number)) {}
  explicit Expr(detail::Ref<const detail::Node> node)
      : node_(static_cast<decltype(node)&&>(node)) {}

  Expr(const Expr&) = default;
  Expr(Expr&&) = default;
  // Only a named Expr can be assigned to: `flip(t) = a` would write nothing.
  Expr& operator=(const Expr&) & = default;
  Expr& operator=(Expr&&) & = default;
  ~Expr() = default;

  const Shape& shape() const;
  int rank() const { return static_cast<int>(shape().size()); }
  std::int64_t size() const;
  DType dtype() const;
  /// Where it will be computed: the default device if it is made of numbers and generators alone.
  Device device() const;

  /// Indexes as `Tensor::operator()` does. Element-wise work is done only on the selected elements.
  Expr operator()(std::span<const Index> indices) const;
  template <class... I>
  requires detail::Indices<I...> Expr operator()(const I&... indices) const {
    const Index list[] = {Index(indices)..., ellipsis};
    return (*this)(std::span<const Index>(list, sizeof...(I)));
  }

  /// NumPy's advanced indexing: see `Selection`. It waits if there is a mask.
  template <class... I>
  requires detail::AdvancedIndices<I...> Expr operator()(const I&... indices) const {
    const detail::Subscript list[] = {detail::Subscript::of(indices)...};
    return detail::subscript(*this, list);
  }

  /// As the views of a `Tensor`, but `reshape` takes any layout, and a real value has an `imag` of
  /// 0.
  Expr slice(std::int64_t axis, const Index& index) const;
  Expr permute(const Axes& axes) const;
  Expr transpose() const;
  Expr transpose(std::int64_t axis1, std::int64_t axis2) const;
  Expr flip(const detail::AxisSet& axes = detail::AxisSet::all()) const;
  Expr reshape(const Shape& shape) const;
  Expr broadcast_to(const Shape& shape) const;
  Expr squeeze(const detail::AxisSet& axes = detail::AxisSet::all()) const;
  Expr expand_dims(const detail::AxisSet& axes) const;
  Expr diagonal(std::int64_t offset = 0, std::int64_t axis1 = 0, std::int64_t axis2 = 1) const;
  Expr windows(const Shape& sizes, const IntList& steps = {}) const;
  Expr real() const;
  Expr imag() const;
  /// As `astype`.
  Expr to(DType dtype) const;

  /// The graph's root, for the library's own use.
  const detail::Node& node() const;
  detail::Ref<const detail::Node> take_node() &&;

 private:
  detail::Ref<const detail::Node> node_;
};

/// Evaluates the expression and prints it as NumPy does.
std::ostream& operator<<(std::ostream& out, const Expr& expr);

}  // namespace strida
