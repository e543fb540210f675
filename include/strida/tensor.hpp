#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <span>
#include <type_traits>
#include <vector>

#include <strida/detail/member.hpp>
#include <strida/detail/readable.hpp>
#include <strida/detail/ref.hpp>
#include <strida/device.hpp>
#include <strida/expr.hpp>
#include <strida/index.hpp>
#include <strida/layout.hpp>
#include <strida/span.hpp>

namespace strida {
namespace detail {
template <class T>
concept ExactlyExpr = std::is_same_v<T, Expr>;
template <class T>
concept BareNumber = Number<T> || std::is_same_v<T, Scalar>;

template <int Rank, class T>
Span<T, Rank> span_over(T* first, const Layout& layout, Fault* fault) {
  typename Span<T, Rank>::Indices extents{};
  typename Span<T, Rank>::Indices strides{};
  for (int axis = 0; axis < Rank; ++axis) {
    extents[axis] = layout.shape()[axis];
    strides[axis] = layout.strides()[axis];
  }
  return {first, extents, strides, fault};
}
}  // namespace detail

/// A handle on memory: shared storage, a dtype, a layout and a device. Copying it copies no data.
/// As on `std::span`, `const` applies to the handle and not to the elements.
class Tensor : public operators::Readable<Tensor> {
 public:
  /// No tensor. Any use but assignment throws `Error`.
  Tensor() = default;
  /// Computes the expression into new row-major memory.
  Tensor(const Expr& expr);
  Tensor(const Selection& selection);
  template <detail::BareNumber T>
  Tensor(T number) = delete;  // A shape or a value? Say `zeros({5})` or `full({}, 5)`.
  explicit Tensor(detail::Ref<const detail::View> view)
      : view_(static_cast<decltype(view)&&>(view)) {}

  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) = default;
  ~Tensor() = default;

  /// Assigning to a named handle rebinds it, and leaves its old elements as they were.
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & = default;
  template <detail::ExactlyExpr E>
  Tensor& operator=(const E& expr) & {
    *this = Tensor(expr);
    return *this;
  }
  template <detail::BareNumber T>
  Tensor& operator=(T number) & = delete;  // To fill, say `t.assign(0)`.

  /// Assigning to a temporary view writes through it: `t(0) = 1`.
  // NOLINTBEGIN(misc-unconventional-assign-operator)
  void operator=(const Tensor& value) const&& { assign(value); }
  void operator=(const Expr& value) const&& { assign(value); }
  void operator=(const Selection& value) const&& { assign(value); }
  template <detail::BareNumber T>
  void operator=(T value) const&& {
    assign(value);
  }
  // NOLINTEND(misc-unconventional-assign-operator)

  // Facts.
  const Layout& layout() const;
  const Shape& shape() const { return layout().shape(); }
  const Strides& strides() const { return layout().strides(); }
  int rank() const { return layout().rank(); }
  std::int64_t size() const { return layout().size(); }
  DType dtype() const;
  std::size_t element_size() const { return strida::element_size(dtype()); }
  Device device() const;
  Memory memory() const;
  /// False for a view of `const` memory, and for one whose elements overlap, such as a broadcast.
  bool is_writable() const;

  // For your own code. `T` is the exact element type, else these throw `DTypeError`; for read-only
  // memory it must be `const`. Kernels that you queue on the current stream see the elements, and
  // count as users of them. Memory that the host can address is ready for it too: the call waits.

  /// The address of element (0, 0, ...) on the tensor's device. `T` may also be `void`.
  template <class T>
  T* data() const {
    if constexpr (!std::is_void_v<T>) require_dtype("data", detail::named_dtype<T>());
    return static_cast<T*>(address("data", !std::is_const_v<T>, true));
  }
  /// The elements, for as long as some handle keeps them. Throws `ShapeError` for a wrong rank.
  template <class T, int Rank>
  Span<T, Rank> span() const {
    return make_span<T, Rank>(true);
  }
  /// As `span`, for the device's kernels alone: it does not wait, even in shared memory.
  template <class T, int Rank>
  Span<T, Rank> device_span() const {
    return make_span<T, Rank>(false);
  }

  // Views. None copies; each throws `ShapeError` or `IndexError` for arguments that do not fit.

  /// NumPy's basic indexing: `t(0, range(1, -1), ellipsis, newaxis)`.
  Tensor operator()(std::span<const Index> indices) const;
  template <class... I>
  requires detail::Indices<I...> Tensor operator()(const I&... indices) const {
    const Index list[] = {Index(indices)..., ellipsis};
    return (*this)(std::span<const Index>(list, sizeof...(I)));
  }
  /// NumPy's advanced indexing, where some entries are tensors of integers or of bools: `t(rows)`,
  /// `t(t > 0)`, `t(i, range(1, none), j)`. It is no view, but it can be written to.
  template <class... I>
  requires detail::AdvancedIndices<I...> Selection operator()(const I&... indices) const;
  /// Indexes one axis and keeps the rest.
  [[nodiscard]] Tensor slice(std::int64_t axis, const Index& index) const;
  /// Axis `i` of the result is axis `axes[i]` of this tensor.
  [[nodiscard]] Tensor permute(const Axes& axes) const;
  /// Reverses the order of the axes, or swaps two.
  [[nodiscard]] Tensor transpose() const;
  [[nodiscard]] Tensor transpose(std::int64_t axis1, std::int64_t axis2) const;
  /// Reverses the elements along the axes.
  [[nodiscard]] Tensor flip(const detail::AxisSet& axes = detail::AxisSet::all()) const;
  /// The same elements in row-major order; one length may be -1. Throws where strides cannot
  /// express the result: the free function `reshape` takes any layout.
  [[nodiscard]] Tensor reshape(const Shape& shape) const;
  /// Repeats axes of length 1, and adds leading ones.
  [[nodiscard]] Tensor broadcast_to(const Shape& shape) const;
  /// Drops axes of length 1: those named, or all.
  [[nodiscard]] Tensor squeeze(const detail::AxisSet& axes = detail::AxisSet::all()) const;
  /// Adds axes of length 1 at these positions of the result.
  [[nodiscard]] Tensor expand_dims(const detail::AxisSet& axes) const;
  /// Replaces two axes with their diagonal, as the last axis. A positive offset lies above it.
  [[nodiscard]] Tensor diagonal(std::int64_t offset = 0, std::int64_t axis1 = 0,
                                std::int64_t axis2 = 1) const;
  /// Slides a window over the last `sizes.size()` axes, which become its positions; the window's
  /// own axes are appended. Steps default to 1.
  [[nodiscard]] Tensor windows(const Shape& sizes, const IntList& steps = {}) const;
  /// The real parts of a complex tensor; any other tensor itself.
  [[nodiscard]] Tensor real() const;
  /// The imaginary parts. Throws `DTypeError` unless the tensor is complex.
  [[nodiscard]] Tensor imag() const;
  /// One member of each record: `cells.field(&Cell::density)`. An array member adds its axes. For
  /// an inherited member, name the record: `field<Cell>(&Cell::id)`. Throws `DTypeError` for
  /// another record type, or where the size of the member's elements does not divide the record's.
  template <class Record = void, class M, class Owner>
  requires std::is_object_v<M> Tensor field(M Owner::*pointer)
  const {
    using Whole = std::conditional_t<std::is_void_v<Record>, Owner, Record>;
    using Member = detail::Member<std::remove_cv_t<M>>;
    using Pointer = M Whole::*;
    const Pointer own = pointer;
    Shape array;
    Member::add_axes(array);
    // On Linux a pointer to a data member is its offset.
    return member(detail::named_dtype<Whole>(), detail::bits_as<std::ptrdiff_t>(own),
                  detail::named_dtype<typename Member::Element>(), array);
  }
  /// Any layout over the same storage. Its offset counts from where `layout().offset()` does.
  /// Throws `IndexError` if it reaches outside the storage.
  [[nodiscard]] Tensor as_strided(const Layout& layout) const;
  /// The same elements, which cannot be written through it or through any view of it.
  [[nodiscard]] Tensor read_only() const;

  // Data.

  /// Writes the value, broadcast to this shape, as if all of it were computed first. It converts
  /// within a kind or to a higher one (bool, integer, floating, complex), else throws `DTypeError`.
  const Tensor& assign(const Expr& value) const;
  const Tensor& operator+=(const Expr& value) const;
  const Tensor& operator-=(const Expr& value) const;
  const Tensor& operator*=(const Expr& value) const;
  const Tensor& operator/=(const Expr& value) const;
  const Tensor& operator%=(const Expr& value) const;
  const Tensor& operator&=(const Expr& value) const;
  const Tensor& operator|=(const Expr& value) const;
  const Tensor& operator^=(const Expr& value) const;
  const Tensor& operator<<=(const Expr& value) const;
  const Tensor& operator>>=(const Expr& value) const;
  /// As `assign`, from a tensor on any device.
  const Tensor& copy_from(const Tensor& source) const;
  /// This handle if nothing differs, else a copy that keeps row- or column-major order. A dtype
  /// converts as `astype` does.
  [[nodiscard]] Tensor to(const Options& options) const;
  [[nodiscard]] Tensor to(Device device) const;
  [[nodiscard]] Tensor to(DType dtype) const;
  /// A dense copy in the same kind of memory, column-major if this is, else row-major.
  [[nodiscard]] Tensor copy() const;

  /// The storage and layout, for the library's own use.
  const detail::View& view() const;

 private:
  void require_dtype(const char* operation, DType dtype) const;
  void* address(const char* operation, bool for_writing, bool for_host) const;
  detail::Fault* prepare_span(DType dtype, int rank) const;
  Tensor member(DType record, std::ptrdiff_t first_byte, DType part, const Shape& array) const;

  template <class T, int Rank>
  Span<T, Rank> make_span(bool for_host) const {
    detail::Fault* fault = prepare_span(detail::named_dtype<T>(), Rank);
    T* first = static_cast<T*>(address("span", !std::is_const_v<T>, for_host));
    return detail::span_over<Rank>(first, layout(), fault);
  }

  detail::Ref<const detail::View> view_;
};

/// Elements of a tensor that tensors of indices or masks name. Used as a value it is an `Expr`, and
/// assigned to it writes them: `Tensor b = a(i, j)`, `a(a < 0) = 0`.
///
/// As in NumPy, the arrays broadcast together, and a mask stands for its `nonzero`. Their axes take
/// the place of those that they index if these are neighbours, and else come first. A use throws
/// `IndexError` where they do not fit. A mask makes it wait, but for a write of one value through a
/// mask alone.
class Selection : public operators::Readable<Selection> {
 public:
  Selection(const Selection&) = default;

  Shape shape() const { return Expr(*this).shape(); }
  int rank() const { return Expr(*this).rank(); }
  std::int64_t size() const { return Expr(*this).size(); }
  DType dtype() const { return target_.dtype(); }
  Device device() const { return target_.device(); }

  /// Writes the value, which broadcasts and converts as in `Tensor::assign`. Where several go to
  /// one element the last stays.
  void assign(const Expr& value) const;
  // NOLINTBEGIN(misc-unconventional-assign-operator)
  void operator=(const Expr& value) const&& { assign(value); }
  void operator=(const Selection& value) const&& { assign(value); }
  // NOLINTEND(misc-unconventional-assign-operator)
  /// These change an element once, however often it is named. `scatter_add` adds every time.
  void operator+=(const Expr& value) const;
  void operator-=(const Expr& value) const;
  void operator*=(const Expr& value) const;
  void operator/=(const Expr& value) const;
  void operator%=(const Expr& value) const;
  void operator&=(const Expr& value) const;
  void operator|=(const Expr& value) const;
  void operator^=(const Expr& value) const;
  void operator<<=(const Expr& value) const;
  void operator>>=(const Expr& value) const;

 private:
  friend class Expr;
  friend class Tensor;

  Selection(const Tensor& target, std::span<const detail::Subscript> entries);

  std::span<const detail::Subscript> entries() const;

  Tensor target_;
  Expr elements_;  ///< The target's, as they were when it was indexed.
  detail::Ref<const detail::Attachment> entries_;  ///< A vector would slow each user's build.
};

template <class... I>
requires detail::AdvancedIndices<I...> Selection Tensor::operator()(const I&... indices) const {
  const detail::Subscript list[] = {detail::Subscript::of(indices)...};
  return {*this, list};
}

/// Prints as NumPy does, with `...` in place of the middle of a large tensor. Floats have at most 8
/// decimals, or as many as the stream's precision if that is not its usual 6.
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);
std::ostream& operator<<(std::ostream& out, const Selection& selection);

/// One output of `assign`.
struct Assignment {
  Assignment(Tensor to, Expr from)
      : target(static_cast<Tensor&&>(to)), value(static_cast<Expr&&>(from)) {}
  template <detail::ExactlyExpr E>
  Assignment(E to, Expr from) = delete;  // The write would go to a temporary.
  Assignment(const Selection& to, Expr from) = delete;

  Tensor target;
  Expr value;
};

namespace functions {

/// Several assignments at once: all reads see the old values, and shared work is done once.
/// Throws `Error` if two targets overlap.
void assign(std::span<const Assignment> assignments);
void assign(std::initializer_list<Assignment> assignments);

}  // namespace functions

// Argument-dependent look-up ignores a using-directive, so a user's own `softmax(Expr)` does not
// clash with Strida's.
using namespace functions;

}  // namespace strida
