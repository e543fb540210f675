// Reading and writing at places that a tensor names.
//
// Indices have any integer dtype, and count from the end if negative. One that is out of range
// throws `IndexError`: on the CPU from the call that evaluates it, and on another device by the
// next wait. The destination is then unspecified, and nothing outside it has been touched.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <strida/expr.hpp>
#include <strida/tensor.hpp>

namespace strida {
namespace detail {

/// A tensor to write to. An `Expr` does not convert to it, since the write would be lost.
struct Target {
  Target(const Tensor& given) : tensor(given) {}
  const Tensor& tensor;
};

Expr repeat_evenly(const Expr& x, std::int64_t count, std::optional<std::int64_t> axis);

}  // namespace detail

namespace functions {

/// The slices of `x` at these indices along an axis, which the indices' own axes replace. With no
/// axis, `x` is taken as flat. It fuses as a load does.
Expr take(const Expr& x, const Expr& indices, std::optional<std::int64_t> axis = {});
/// For each index, the element of `x` that has it along an axis, and its own position along the
/// others. The two have one rank, and the other axes broadcast.
Expr take_along_axis(const Expr& x, const Expr& indices, std::int64_t axis = -1);

// These write in place, as if the values and indices were computed first. The values broadcast and
// convert as in `Tensor::assign`. Where several go to one place the last stays, on every device.

/// Writes to the elements that `take(target, indices, axis)` reads.
void put(detail::Target target, const Expr& indices, const Expr& values,
         std::optional<std::int64_t> axis = {});
/// Writes to the elements that `take_along_axis(target, indices, axis)` reads.
void scatter(detail::Target target, const Expr& indices, const Expr& values,
             std::int64_t axis = -1);
/// Adds every value to its element. The CPU adds in order. Other devices add in any order, so the
/// last bits of a floating sum may differ from run to run.
void scatter_add(detail::Target target, const Expr& indices, const Expr& values,
                 std::int64_t axis = -1);

// A mask is bool, and has the shape of the first axes of what it selects from; else these throw
// `DTypeError` or `ShapeError`.

/// NumPy's `x[mask]`: one axis for the true elements, then the axes that the mask lacks. It waits.
Tensor masked_select(const Expr& x, const Expr& mask);
/// NumPy's `target[mask] = values`. It waits only if the values differ along the selected axis.
void masked_assign(detail::Target target, const Expr& mask, const Expr& values);

/// For each axis, the int64 indices of the elements that are not zero, in row-major order. It
/// waits. Throws `ShapeError` for a 0-d operand.
std::vector<Tensor> nonzero(const Expr& x);

/// Repeats each slice along an axis, or with no axis each element. Throws `ShapeError` for a
/// negative count. With a count for each slice, or one for all in a tensor, it waits.
template <detail::Integer T>
Expr repeat(const Expr& x, T count, std::optional<std::int64_t> axis = {}) {
  return detail::repeat_evenly(x, detail::AnyInteger(count).value, axis);
}
Tensor repeat(const Expr& x, const Expr& counts, std::optional<std::int64_t> axis = {});

/// How often each of 0, 1, ... `max(x)` occurs in a 1-D tensor of integers or bools, as int64 and
/// in at least `least_length` bins. It waits. Throws `IndexError` for a negative element.
Tensor bincount(const Expr& x, std::int64_t least_length = 0);
/// The sum of the weights in each bin instead, in the dtype of `sum(weights)`.
Tensor bincount(const Expr& x, const Expr& weights, std::int64_t least_length = 0);

}  // namespace functions
}  // namespace strida
