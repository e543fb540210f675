#include "bindings.hpp"

namespace strida::python {
namespace {

using detail::AxisSet;

void add_plain(nb::module_& module, const char* name,
               Expr (*reduce)(const Expr&, const AxisSet&, KeepDims), const char* doc) {
  module.def(
      name,
      [reduce](const Value& x, const MaybeAxes& axes, bool keep) {
        return result(reduce(x, axis_set(axes), keepdims(keep)));
      },
      "x"_a, "axis"_a = nb::none(), nb::kw_only(), "keepdims"_a = false, doc);
}

/// `Flag` is the last argument before the dtype: `keepdims` or `include_initial`.
template <class Flag>
void add_with_dtype(nb::module_& module, const char* name, const char* flag_name,
                    Expr (*usual)(const Expr&, const AxisSet&, Flag),
                    Expr (*typed)(const Expr&, const AxisSet&, Flag, DType), const char* doc) {
  module.def(
      name,
      [usual, typed](const Value& x, const MaybeAxes& axes, const MaybeDType& dtype, bool is_set) {
        const Flag flag = static_cast<Flag>(keepdims(is_set));
        return result(dtype ? typed(x, axis_set(axes), flag, dtype->get())
                            : usual(x, axis_set(axes), flag));
      },
      "x"_a, "axis"_a = nb::none(), nb::kw_only(), "dtype"_a = nb::none(),
      nb::arg(flag_name) = false, doc);
}

void add_spread(nb::module_& module, const char* name,
                Expr (*reduce)(const Expr&, const AxisSet&, KeepDims, double), const char* doc) {
  module.def(
      name,
      [reduce](const Value& x, const MaybeAxes& axes, double correction, bool keep) {
        return result(reduce(x, axis_set(axes), keepdims(keep), correction));
      },
      "x"_a, "axis"_a = nb::none(), nb::kw_only(), "correction"_a = 0.0, "keepdims"_a = false, doc);
}

Array close_to(const Value& x, const Value& y, double rtol, double atol, bool equal_nan) {
  const auto [first, second] = operands(x, y);
  return result(isclose(first, second, rtol, atol, equal_nan));
}

void bind_folds(nb::module_& module) {
  add_with_dtype<KeepDims>(
      module, "sum", "keepdims", sum, sum,
      "The sum, with pairwise accuracy. Bools and integers give 64-bit integers.");
  add_with_dtype<KeepDims>(module, "prod", "keepdims", prod, prod,
                           "The product. Bools and integers give 64-bit integers.");
  add_with_dtype<bool>(module, "cumulative_sum", "include_initial", cumulative_sum, cumulative_sum,
                       "Running sums along an axis, which only a 1-D tensor may leave out.");
  add_with_dtype<bool>(module, "cumulative_prod", "include_initial", cumulative_prod,
                       cumulative_prod,
                       "Running products along an axis, which only a 1-D tensor may leave out.");
  add_plain(module, "max", max, "The largest value; NaN if there is one.");
  add_plain(module, "min", min, "The smallest value; NaN if there is one.");
  add_plain(module, "argmax", argmax, "The position of the first largest value, or the first NaN.");
  add_plain(module, "argmin", argmin,
            "The position of the first smallest value, or the first NaN.");
  add_plain(module, "mean", mean, "The arithmetic mean; NaN over an empty axis.");
  add_plain(module, "all", all, "Whether no element is zero.");
  add_plain(module, "any", any, "Whether some element is not zero.");
  add_plain(module, "count_nonzero", count_nonzero, "How many elements are not zero.");
  add_plain(module, "logsumexp", logsumexp, "`log(sum(exp(x)))`, without overflow.");
  add_spread(module, "var", var, "The variance. The divisor is the count less `correction`.");
  add_spread(module, "std", functions::std, "The square root of `var`.");
}

}  // namespace

void bind_reductions(nb::module_& module) {
  bind_folds(module);
  module.def(
      "softmax",
      [](const Value& x, const MaybeAxes& axes) { return result(softmax(x, axis_set(axes))); },
      "x"_a, "axis"_a.none() = -1, "`exp(x) / sum(exp(x))` over the axes, without overflow.");
  module.def(
      "vecdot",
      [](const Value& x, const Value& y, int64_t axis) { return result(vecdot(x, y, axis)); },
      "x1"_a, "x2"_a, nb::kw_only(), "axis"_a = -1, "The sum of `conj(x1) * x2` along an axis.");
  module.def(
      "trace", [](const Value& x, int64_t offset) { return result(trace(x, offset)); }, "x"_a,
      "offset"_a = 0, "The sum along a diagonal of the last two axes.");
  module.def(
      "diff",
      [](const Value& x, int64_t axis, int64_t order, const std::optional<Value>& before,
         const std::optional<Value>& after) {
        const auto more = [](const std::optional<Value>& part) {
          return part ? detail::Limit(part->operand()) : detail::Limit(none);
        };
        return result(diff(x, axis, order, more(before), more(after)));
      },
      "x"_a, nb::kw_only(), "axis"_a = -1, "n"_a = 1, "prepend"_a = nb::none(),
      "append"_a = nb::none(), "Differences of neighbours along an axis, taken `n` times.");
  module.def("isclose", &close_to, "x1"_a, "x2"_a, "rtol"_a = 1e-5, "atol"_a = 1e-8,
             "equal_nan"_a = false,
             "Whether `abs(x1 - x2) <= atol + rtol * abs(x2)`. Equal infinities are close.");
  module.def(
      "allclose",
      [](const Value& x, const Value& y, double rtol, double atol, bool equal_nan) {
        flush();
        const std::pair<Expr, Expr> both = operands(x, y);
        return without_gil(
            [&] { return allclose(both.first, both.second, rtol, atol, equal_nan); });
      },
      "x1"_a, "x2"_a, "rtol"_a = 1e-5, "atol"_a = 1e-8, "equal_nan"_a = false,
      "Whether `isclose` holds everywhere.");
}

}  // namespace strida::python
