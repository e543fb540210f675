#include <sstream>

#include "bindings.hpp"
#include "conversions.hpp"

namespace strida::python {

std::vector<Array> arrays_of(const char* operation, const nb::args& args) {
  std::vector<Array> arrays;
  for (const nb::handle item : args) {
    if (!Value::accepts(item)) {
      detail::fail<DTypeError>(operation, "'", name_of_type(item),
                               "' is not a tensor: see asarray");
    }
    arrays.push_back(Value{nb::borrow(item)}.array());
  }
  return arrays;
}

ArrayTuple results(const std::vector<Expr>& values) {
  if (is_recording()) return to_tuple(values, result);
  std::vector<Assignment> assignments;
  without_gil([&] {
    for (const Expr& value : values) assignments.emplace_back(empty_like(value), value);
    assign(assignments);
  });
  return to_tuple(assignments, [](const Assignment& each) { return Array(each.target); });
}

namespace {

void bind_comparison(nb::module_& module) {
  nb::class_<Comparison>(module, "Comparison",
                         "What `compare` finds. It is true if nothing differs.")
      .def_ro("size", &Comparison::size)
      .def_ro("differing", &Comparison::differing)
      .def_ro("worst", &Comparison::worst, "The largest distance among those that differ.")
      .def_prop_ro("where", [](const Comparison& found) { return to_tuple(found.where); })
      .def_prop_ro("actual", [](const Comparison& found) { return to_number(found.actual); })
      .def_prop_ro("expected", [](const Comparison& found) { return to_number(found.expected); })
      .def("__bool__", [](const Comparison& found) { return static_cast<bool>(found); })
      .def("__repr__",
           [](const Comparison& found) { return (std::ostringstream() << found).str(); });
  module.def(
      "compare",
      [](const Value& actual, const Value& expected, double rtol, double atol) {
        return waiting_for(
            [&](const Tensor& x, const Tensor& y) { return compare(x, y, rtol, atol); }, actual,
            expected);
      },
      "actual"_a, "expected"_a, "rtol"_a = 1e-5, "atol"_a = 1e-8,
      "How many elements are not close, the worst, and where. The two may be on any devices.");
  module.def(
      "to_string",
      [](const Value& x, std::optional<int> precision) {
        return waiting_for([&](const Tensor& own) { return to_string(own, {precision}); }, x);
      },
      "x"_a, nb::kw_only(), "precision"_a = nb::none(), "`str(x)`, with at most so many decimals.");
}

void bind_evaluation(nb::module_& module) {
  module.def("_call_fused", &call_fused,
             nb::sig("def _call_fused(function: collections.abc.Callable[..., object], args: "
                     "tuple[object, ...], kwargs: dict[str, object], /) -> object"));
  module.def(
      "eval",
      [](const nb::typed<nb::object, Array>& x) {
        nb::cast<const Array&>(x).tensor();
        return x;
      },
      "x"_a, "Under `fuse`, computes `x` and all else that is recorded now. It gives `x` itself.");
  module.def(
      "explain",
      // Only a list, since a tensor of two columns is a sequence of pairs too.
      [](const nb::typed<nb::list, std::pair<Array, Value>>& list, bool source) {
        const auto pairs = nb::cast<std::vector<std::pair<Array, Value>>>(list);
        for (const auto& pair : pairs) pair.first.tensor();
        std::vector<Assignment> assignments;
        assignments.reserve(pairs.size());
        for (const auto& [x, value] : pairs)
          assignments.emplace_back(x.tensor(), value.operand(x.dtype()));
        return explain(assignments, {.source = source});
      },
      "assignments"_a, nb::kw_only(), "source"_a = false, "The kernels that `assign` would run.");
  module.def(
      "explain", [](const Value& x, bool source) { return explain(x, {.source = source}); }, "x"_a,
      nb::kw_only(), "source"_a = false,
      "Under `fuse`, the kernels that would compute `x`, with their schedules, the bytes that they "
      "move and the reason for each temporary. With `source`, their generated code too.");

  nb::class_<Stats>(module, "Stats", "Running totals for the process, over all devices.")
      .def_ro("kernels_launched", &Stats::kernels_launched)
      .def_ro("kernels_compiled", &Stats::kernels_compiled, "Cache hits are not counted.")
      .def_ro("bytes_allocated", &Stats::bytes_allocated, "Blocks from the pool are counted too.")
      .def_ro("plans_made", &Stats::plans_made, "Calls for which their thread had no plan yet.")
      .def_ro("kernels_loaded", &Stats::kernels_loaded, "Compiled, or read from the cache on disk.")
      .def_ro("traces", &Stats::traces, "Runs of a function or a loop under a tracer.")
      .def("__repr__", [](const Stats& totals) {
        return detail::text(
            "Stats(kernels_launched=", totals.kernels_launched,
            ", kernels_compiled=", totals.kernels_compiled,
            ", bytes_allocated=", totals.bytes_allocated, ", plans_made=", totals.plans_made,
            ", kernels_loaded=", totals.kernels_loaded, ", traces=", totals.traces, ")");
      });
  module.def("stats", &stats, "The totals so far. Subtract two readings to measure something.");
}

void bind_all(nb::module_& module) {
  // Arrays that live until exit, as in a cache or a traceback, are no leak.
  nb::set_leak_warnings(false);
  module.attr("__version__") = STRIDA_VERSION;
  bind_errors(module);
  bind_dtypes(module);
  bind_devices(module);
  bind_scalar(module);
  nb::class_<Array> tensor = bind_tensor(module);
  bind_elementwise(module, tensor);
  bind_creation(module);
  bind_manipulation(module);
  bind_reductions(module, tensor);
  bind_indexing(module);
  bind_sorting(module);
  bind_products(module, tensor);
  bind_fft(module);
  bind_linalg(module);
  bind_special(module);
  bind_statistics(module);
  bind_interpolation(module);
  bind_numpy(module);
  bind_files(module);
  bind_evaluation(module);
  bind_comparison(module);
  bind_compile(module);
  bind_transforms(module);
  bind_signatures(module);
}

}  // namespace
}  // namespace strida::python

NB_MODULE(_core, module) { strida::python::bind_all(module); }  // NOLINT
