// Reductions and scans. Each fuses with the element-wise work and index maps around it.
//
// A reduction takes its axes as a braced list or one integer, and then `keepdims`. Without axes it
// reduces all of them; an empty list reduces none. A bad or repeated axis throws `ShapeError`.
#pragma once

#include <cstdint>
#include <optional>

#include <strida/elementwise.hpp>
#include <strida/expr.hpp>
#include <strida/shape.hpp>
#include <strida/tensor.hpp>

namespace strida {

/// The type of `keepdims`. It is not made from a bool, which would make `sum(t, {0})` ambiguous.
class KeepDims {
 public:
  /// Chooses at run time: `sum(t, {0}, keepdims(flag))`.
  constexpr KeepDims operator()(bool keep) const { return {keep, nullptr}; }
  constexpr explicit operator bool() const { return keep_; }
  static constexpr KeepDims make() { return {true, nullptr}; }

 private:
  constexpr KeepDims(bool keep, const KeepDims* /*tag*/) : keep_(keep) {}
  bool keep_;
};

/// Keeps the reduced axes with length 1, so that the result broadcasts against the operand.
inline constexpr KeepDims keepdims = KeepDims::make();

namespace functions {

/// The sum, with pairwise accuracy, and the product. Bools and integers give 64-bit integers.
Expr sum(const Expr& x, const detail::AxisSet& axes = detail::AxisSet::all(),
         KeepDims keep = keepdims(false));
Expr sum(const Expr& x, KeepDims keep);
Expr prod(const Expr& x, const detail::AxisSet& axes = detail::AxisSet::all(),
          KeepDims keep = keepdims(false));
Expr prod(const Expr& x, KeepDims keep);
/// The same of the elements converted to a dtype, which the result has too.
Expr sum(const Expr& x, const detail::AxisSet& axes, KeepDims keep, DType dtype);
Expr prod(const Expr& x, const detail::AxisSet& axes, KeepDims keep, DType dtype);

/// The extreme value; NaN if there is one. An empty axis throws `ShapeError`.
Expr max(const Expr& x, const detail::AxisSet& axes = detail::AxisSet::all(),
         KeepDims keep = keepdims(false));
Expr max(const Expr& x, KeepDims keep);
Expr min(const Expr& x, const detail::AxisSet& axes = detail::AxisSet::all(),
         KeepDims keep = keepdims(false));
Expr min(const Expr& x, KeepDims keep);

/// The int64 position of the first extreme value or the first NaN, counted in row-major order over
/// the reduced axes. An empty axis throws `ShapeError`.
Expr argmax(const Expr& x, const detail::AxisSet& axes = detail::AxisSet::all(),
            KeepDims keep = keepdims(false));
Expr argmax(const Expr& x, KeepDims keep);
Expr argmin(const Expr& x, const detail::AxisSet& axes = detail::AxisSet::all(),
            KeepDims keep = keepdims(false));
Expr argmin(const Expr& x, KeepDims keep);

/// The arithmetic mean; NaN over an empty axis.
Expr mean(const Expr& x, const detail::AxisSet& axes = detail::AxisSet::all(),
          KeepDims keep = keepdims(false));
Expr mean(const Expr& x, KeepDims keep);

/// The variance about the mean, and its root. The divisor is the count less `correction`.
Expr var(const Expr& x, const detail::AxisSet& axes = detail::AxisSet::all(),
         KeepDims keep = keepdims(false), double correction = 0);
Expr var(const Expr& x, KeepDims keep, double correction = 0);
Expr std(const Expr& x, const detail::AxisSet& axes = detail::AxisSet::all(),
         KeepDims keep = keepdims(false), double correction = 0);
Expr std(const Expr& x, KeepDims keep, double correction = 0);

/// Whether every element, or any, is not zero; and how many are not, as int64.
Expr all(const Expr& x, const detail::AxisSet& axes = detail::AxisSet::all(),
         KeepDims keep = keepdims(false));
Expr all(const Expr& x, KeepDims keep);
Expr any(const Expr& x, const detail::AxisSet& axes = detail::AxisSet::all(),
         KeepDims keep = keepdims(false));
Expr any(const Expr& x, KeepDims keep);
Expr count_nonzero(const Expr& x, const detail::AxisSet& axes = detail::AxisSet::all(),
                   KeepDims keep = keepdims(false));
Expr count_nonzero(const Expr& x, KeepDims keep);

/// `log(sum(exp(x)))`, without overflow.
Expr logsumexp(const Expr& x, const detail::AxisSet& axes = detail::AxisSet::all(),
               KeepDims keep = keepdims(false));
Expr logsumexp(const Expr& x, KeepDims keep);

/// `exp(x) / sum(exp(x))` over the axes, without overflow.
Expr softmax(const Expr& x, const detail::AxisSet& axes = -1);

/// The sum of `conj(x) * y` along an axis, which both must have at the same length. It counts
/// from the end of both if negative, else in their broadcast shape.
Expr vecdot(const Expr& x, const Expr& y, std::int64_t axis = -1);
/// The sum along a diagonal of the last two axes. A positive offset lies above the main one.
Expr trace(const Expr& x, std::int64_t offset = 0);

/// Whether `abs(x - y) <= atol + rtol * abs(y)`. Equal infinities are close.
Expr isclose(const Expr& x, const Expr& y, double rtol = 1e-5, double atol = 1e-8,
             bool equal_nan = false);
/// Whether `isclose` holds everywhere. It waits for the answer.
bool allclose(const Expr& x, const Expr& y, double rtol = 1e-5, double atol = 1e-8,
              bool equal_nan = false);

/// Running sums or products along an axis, which only a 1-D operand may leave out. With
/// `include_initial` the axis gains a leading 0 or 1. Dtypes are those of `sum`.
Expr cumulative_sum(const Expr& x, const detail::AxisSet& axis = detail::AxisSet::all(),
                    bool include_initial = false);
Expr cumulative_prod(const Expr& x, const detail::AxisSet& axis = detail::AxisSet::all(),
                     bool include_initial = false);
Expr cumulative_sum(const Expr& x, const detail::AxisSet& axis, bool include_initial, DType dtype);
Expr cumulative_prod(const Expr& x, const detail::AxisSet& axis, bool include_initial, DType dtype);
/// Differences of neighbours along an axis, taken `order` times. For bools, whether they differ.
Expr diff(const Expr& x, std::int64_t axis = -1, std::int64_t order = 1);
/// The same after joining more before and after `x`: slices, a 0-d value for a whole one, or
/// `none`.
Expr diff(const Expr& x, std::int64_t axis, std::int64_t order, const detail::Limit& prepend,
          const detail::Limit& append = none);

}  // namespace functions
}  // namespace strida
