#include "bindings.hpp"
#include "masks.hpp"

namespace strida::python {
namespace {

using detail::AxisSet;

/// Where reductions go: to the module, and the usual ones also to `Tensor`, as methods.
struct Folds {
  template <class Function, class... Extra>
  void add(const char* name, const Function& function, const Extra&... extra) {
    module.def(name, function, "x"_a, "axis"_a = nb::none(), nb::kw_only(), extra...);
    if (are_methods) tensor.def(name, function, "axis"_a = nb::none(), nb::kw_only(), extra...);
  }

  void add_plain(const char* name, Expr (*reduce)(const Expr&, const AxisSet&, KeepDims),
                 const char* doc) {
    add(
        name,
        [name, reduce](const Value& x, const MaybeAxes& axes, bool keep) {
          if (auto selected = reduce_if_selected(name, x, axes, keep)) return *selected;
          return result(reduce(x, axis_set(axes), keepdims(keep)));
        },
        "keepdims"_a = false, doc);
  }

  /// `Flag` is the last argument before the dtype: `keepdims` or `include_initial`.
  template <class Flag>
  void add_with_dtype(const char* name, const char* flag_name,
                      Expr (*usual)(const Expr&, const AxisSet&, Flag),
                      Expr (*typed)(const Expr&, const AxisSet&, Flag, DType), const char* doc) {
    add(
        name,
        [name, usual, typed](const Value& x, const MaybeAxes& axes, const MaybeDType& dtype,
                             bool is_set) {
          if (auto selected = reduce_if_selected(name, x, axes, is_set, 0, given(dtype)))
            return *selected;
          const Flag flag = static_cast<Flag>(keepdims(is_set));
          return result(dtype ? typed(x, axis_set(axes), flag, dtype->get())
                              : usual(x, axis_set(axes), flag));
        },
        "dtype"_a = nb::none(), nb::arg(flag_name) = false, doc);
  }

  void add_spread(const char* name, Expr (*reduce)(const Expr&, const AxisSet&, KeepDims, double),
                  const char* doc) {
    add(
        name,
        [name, reduce](const Value& x, const MaybeAxes& axes, double correction, bool keep) {
          if (auto selected = reduce_if_selected(name, x, axes, keep, correction)) return *selected;
          return result(reduce(x, axis_set(axes), keepdims(keep), correction));
        },
        "correction"_a = 0.0, "keepdims"_a = false, doc);
  }

  nb::module_& module;
  nb::class_<Array>& tensor;
  bool are_methods;
};

Array close_to(const Value& x, const Value& y, double rtol, double atol, bool equal_nan) {
  const auto [first, second] = operands(x, y);
  return result(isclose(first, second, rtol, atol, equal_nan));
}

void bind_folds(nb::module_& module, nb::class_<Array>& tensor) {
  Folds both = {module, tensor, true};
  Folds functions_only = {module, tensor, false};
  both.add_with_dtype<KeepDims>(
      "sum", "keepdims", sum, sum,
      "The sum, with pairwise accuracy. Bools and integers give 64-bit integers.");
  both.add_with_dtype<KeepDims>("prod", "keepdims", prod, prod,
                                "The product. Bools and integers give 64-bit integers.");
  functions_only.add_with_dtype<bool>(
      "cumulative_sum", "include_initial", cumulative_sum, cumulative_sum,
      "Running sums along an axis, which only a 1-D tensor may leave out.");
  functions_only.add_with_dtype<bool>(
      "cumulative_prod", "include_initial", cumulative_prod, cumulative_prod,
      "Running products along an axis, which only a 1-D tensor may leave out.");
  both.add_plain("max", max, "The largest value; NaN if there is one.");
  both.add_plain("min", min, "The smallest value; NaN if there is one.");
  both.add_plain("argmax", argmax, "The position of the first largest value, or the first NaN.");
  both.add_plain("argmin", argmin, "The position of the first smallest value, or the first NaN.");
  both.add_plain("mean", mean, "The arithmetic mean; NaN over an empty axis.");
  both.add_plain("all", all, "Whether no element is zero.");
  both.add_plain("any", any, "Whether some element is not zero.");
  functions_only.add_plain("count_nonzero", count_nonzero, "How many elements are not zero.");
  functions_only.add_plain("logsumexp", logsumexp, "`log(sum(exp(x)))`, without overflow.");
  both.add_spread("var", var, "The variance. The divisor is the count less `correction`.");
  both.add_spread("std", functions::std, "The square root of `var`.");
}

}  // namespace

void bind_reductions(nb::module_& module, nb::class_<Array>& tensor) {
  bind_folds(module, tensor);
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
