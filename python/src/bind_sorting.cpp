// Sorting, searching and sets. The package gives the names of the tuples' fields.
#include <nanobind/stl/tuple.h>

#include "bindings.hpp"

namespace strida::python {
namespace {

void add_sort(nb::module_& module, const char* name, Expr (*function)(const Expr&, int64_t, bool),
              const char* doc) {
  module.def(
      name,
      [function](const Value& x, int64_t axis, bool descending, bool /*stable*/) {
        return result(function(x, axis, descending));
      },
      "x"_a, "axis"_a = -1, nb::kw_only(), "descending"_a = false, "stable"_a = true, doc);
}

}  // namespace

void bind_sorting(nb::module_& module) {
  add_sort(module, "sort", sort, "The elements in order along an axis, NaN as the greatest.");
  add_sort(module, "argsort", argsort, "The indices that sort an axis. It is always stable.");
  module.def("_top_k", [](const Value& x, int64_t k, int64_t axis, bool largest) {
    const TopK best = top_k(x, k, axis, largest);
    return results({best.values, best.indices});
  });
  module.def(
      "searchsorted",
      [](const Value& sorted, const Value& values, const std::string& side,
         const std::optional<Value>& sorter) {
        const Expr haystack = sorted;
        return result(searchsorted(haystack, values.operand(haystack.dtype()),
                                   choose<SearchSide>("searchsorted", side, {"left", "right"}),
                                   sorter ? std::optional(sorter->operand()) : std::nullopt));
      },
      "x1"_a, "x2"_a, nb::kw_only(), "side"_a = "left", "sorter"_a = nb::none(),
      "For each value of `x2`, the position at which it would go into the ascending 1-D `x1`.");
  module.def(
      "isin",
      [](const Value& x, const Value& candidates, bool invert) {
        const auto [first, second] = operands(x, candidates);
        return result(isin(first, second, invert));
      },
      "x1"_a, "x2"_a, nb::kw_only(), "invert"_a = false,
      "Whether each element of `x1` equals any of `x2`; or with `invert`, none.");
  module.def(
      "unique_values", [](const Value& x) { return Array(waiting_for(unique_values, x)); }, "x"_a,
      "The different values among all the elements, ascending. Each NaN is different.");
  module.def("_unique_counts", [](const Value& x) -> std::pair<Array, Array> {
    const UniqueCounts found = waiting_for(unique_counts, x);
    return {found.values, found.counts};
  });
  module.def("_unique_inverse", [](const Value& x) -> std::pair<Array, Array> {
    const UniqueInverse found = waiting_for(unique_inverse, x);
    return {found.values, found.inverse_indices};
  });
  module.def("_unique_all", [](const Value& x) -> std::tuple<Array, Array, Array, Array> {
    const UniqueAll found = waiting_for(unique_all, x);
    return {found.values, found.indices, found.inverse_indices, found.counts};
  });
}

}  // namespace strida::python
