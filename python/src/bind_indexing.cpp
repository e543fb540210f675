// Reading and writing at places that a tensor names.
#include "bindings.hpp"

namespace strida::python {
namespace {

/// Binds `write(target, indices, values, axis)`.
template <class Axis>
auto writer(void (*write)(detail::Target, const Expr&, const Expr&, Axis)) {
  return [write](const Array& x, const Value& given_indices, const Value& given_values, Axis axis) {
    const Tensor& target = x.target();
    const Expr indices = given_indices.source(DType::Int64);
    const Expr values = given_values.source(target.dtype());
    without_gil([&] { write(target, indices, values, axis); });
  };
}

void assign_together(const std::vector<std::pair<Array, Value>>& pairs) {
  for (const auto& pair : pairs) pair.first.target();
  std::vector<Assignment> assignments;
  assignments.reserve(pairs.size());
  for (const auto& [x, value] : pairs)
    assignments.emplace_back(x.tensor(), value.source(x.dtype()));
  without_gil([&] { assign(assignments); });
}

void bind_writes(nb::module_& module) {
  module.def("put", writer(put), "target"_a, "indices"_a, "values"_a, "axis"_a = nb::none(),
             "Writes to the elements that `take` reads. Of several for one place, the last stays.");
  module.def("scatter", writer(scatter), "target"_a, "indices"_a, "values"_a, "axis"_a = -1,
             "Writes to the elements that `take_along_axis` reads.");
  module.def("scatter_add", writer(scatter_add), "target"_a, "indices"_a, "values"_a, "axis"_a = -1,
             "As `scatter`, adding every value to its element.");
  module.def(
      "masked_assign",
      [](const Array& x, const Value& given_mask, const Value& given_values) {
        const Tensor& target = x.target();
        const Expr mask = given_mask.source(DType::Bool);
        const Expr values = given_values.source(target.dtype());
        without_gil([&] { masked_assign(target, mask, values); });
      },
      "target"_a, "mask"_a, "values"_a, "`target[mask] = values`.");
  module.def("assign", &assign_together, "assignments"_a,
             "Writes each `(target, value)`. All the reads see the old values.");
}

}  // namespace

void bind_indexing(nb::module_& module) {
  bind_writes(module);
  module.def(
      "take",
      [](const Value& x, const Value& indices, std::optional<int64_t> axis) {
        return result(take(x, indices.operand(), axis));
      },
      "x"_a, "indices"_a, "axis"_a = nb::none(),
      "The slices of `x` at these indices along an axis; with none, of `x` flattened.");
  module.def(
      "take_along_axis",
      [](const Value& x, const Value& indices, int64_t axis) {
        return result(take_along_axis(x, indices, axis));
      },
      "x"_a, "indices"_a, "axis"_a = -1,
      "For each index, the element that has it along an axis, and its own position on the others.");
  module.def(
      "masked_select",
      [](const Value& x, const Value& mask) { return Array(waiting_for(masked_select, x, mask)); },
      "x"_a, "mask"_a, "`x[mask]`.");
  module.def(
      "nonzero",
      [](const Value& x) -> ArrayTuple {
        return to_tuple(waiting_for(nonzero, x),
                        [](const Tensor& indices) { return Array(indices); });
      },
      "x"_a, "For each axis, the indices of the elements that are not zero.");
  module.def(
      "repeat",
      [](const Value& x, const Value& counts, std::optional<int64_t> axis) {
        if (counts.is_number()) return result(repeat(x, to_integer(counts.object), axis));
        const auto call = [&](const Tensor& a, const Tensor& b) { return repeat(a, b, axis); };
        return Array(waiting_for(call, x, counts));
      },
      "x"_a, "repeats"_a, "axis"_a = nb::none(),
      "Repeats each slice along an axis, or with none each element.");
  module.def(
      "bincount",
      [](const Value& x, const std::optional<Value>& weights, int64_t least) {
        const auto call = [&](const auto&... tensors) { return bincount(tensors..., least); };
        return Array(weights ? waiting_for(call, x, *weights) : waiting_for(call, x));
      },
      "x"_a, "weights"_a = nb::none(), "minlength"_a = 0,
      "How often each of 0, 1, ... `max(x)` occurs; or the sum of its weights.");
}

}  // namespace strida::python
