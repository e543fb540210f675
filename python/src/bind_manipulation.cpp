// Functions that move elements. Those that NumPy gives as views are views here too.
#include <nanobind/stl/variant.h>

#include "bindings.hpp"

namespace strida::python {
namespace {

/// Binds `map(x, arguments...)` as a function that gives a view.
template <class... Arguments>
auto view_by(Expr (*map)(const Expr&, Arguments...)) {
  return [map](const Value& x, Arguments... arguments) {
    return x.array().mapped([&](const Expr& source) { return map(source, arguments...); });
  };
}

Array broadcast_view(const Array& x, const Shape& shape) {
  return x.mapped([&](const Expr& source) { return broadcast_to(source, shape); });
}

Array reshaped(const Value& value, const IntList& shape, std::optional<bool> copy) {
  const Array x = value.array();
  const auto map = [&](const Expr& source) { return reshape(source, shape); };
  if (copy == true) return result(map(x.expr()));
  if (copy == false && !x.has_view(map)) {
    detail::fail<Error>("reshape", "no view of shape ", x.shape(), " with strides ",
                        x.outline().strides(), " has shape ", shape, ", and copy is False");
  }
  return x.mapped(map);
}

void bind_views(nb::module_& module) {
  module.def("permute_dims", view_by(permute_dims), "x"_a, "axes"_a,
             "A view whose axis `i` is axis `axes[i]` of `x`.");
  module.def("matrix_transpose", view_by(matrix_transpose), "x"_a,
             "A view with the last two axes swapped.");
  module.def("moveaxis", view_by(+[](const Expr& x, const IntList& from, const IntList& to) {
               return moveaxis(x, from, to);
             }),
             "x"_a, "source"_a, "destination"_a,
             "A view with some axes moved; the others keep their order.");
  module.def("broadcast_to", view_by(broadcast_to), "x"_a, "shape"_a,
             "A view that repeats axes of length 1, and adds leading ones.");
  module.def("expand_dims",
             view_by(+[](const Expr& x, const IntList& axes) { return expand_dims(x, axes); }),
             "x"_a, "axis"_a = 0, "A view with axes of length 1 at these positions of the result.");
  module.def(
      "squeeze",
      view_by(+[](const Expr& x, const MaybeAxes& axes) { return squeeze(x, axis_set(axes)); }),
      "x"_a, "axis"_a = nb::none(), "A view without these axes of length 1, or without any.");
  module.def("flip",
             view_by(+[](const Expr& x, const MaybeAxes& axes) { return flip(x, axis_set(axes)); }),
             "x"_a, "axis"_a = nb::none(),
             "A view with the elements reversed along these axes, or all.");
  module.def("diagonal", view_by(diagonal), "x"_a, "offset"_a = 0, "axis1"_a = 0, "axis2"_a = 1,
             "A view with two axes replaced by their diagonal, as the last axis.");
  module.def("windows", view_by(windows), "x"_a, "sizes"_a, "steps"_a = nb::tuple(),
             "A view of a window sliding over the last axes. The window's own axes are appended.");
  module.def("reshape", &reshaped, "x"_a, "shape"_a, nb::kw_only(), "copy"_a = nb::none(),
             "The same elements in row-major order, as a view if strides can express that.\n\n"
             "One length may be -1. `copy=False` raises ValueError rather than copy.");
  module.def(
      "bitcast",
      [](const Value& x, const DTypeLike& dtype) {
        // A view of a recorded value has its dtype, so the value is computed first.
        return Array(x.array().tensor()).mapped([&](const Expr& own) {
          return bitcast(own, dtype.get());
        });
      },
      "x"_a, "dtype"_a,
      "The same bytes as another dtype, as a view if strides can express that. Where the sizes\n"
      "differ, so does the length of the last axis.");
  module.def(
      "as_strided",
      [](const Value& x, const IntList& shape, const IntList& strides, int64_t offset) {
        const Tensor tensor = x.array().tensor();
        const int64_t first = Layout(shape, strides, offset).offset() + tensor.layout().offset();
        return Array(tensor.as_strided(Layout(shape, strides, first)));
      },
      "x"_a, "shape"_a, "strides"_a, "offset"_a = 0,
      "Any view of the same storage, checked against its bounds. Strides are in elements, and the\n"
      "offset counts from the first element of `x`.");
}

void bind_lists_of_views(nb::module_& module) {
  module.def(
      "broadcast_shapes",
      [](const nb::args& shapes) {
        Shape common;
        for (const nb::handle given_shape : shapes) {
          Shape shape;
          if (!read_integers(given_shape, shape)) {
            detail::fail<DTypeError>("broadcast_shapes", nb::repr(given_shape).c_str(),
                                     " is not a shape");
          }
          common = broadcast_shapes(common, shape);
        }
        return to_tuple(common);
      },
      nb::sig(
          "def broadcast_shapes(*shapes: int | collections.abc.Sequence[int]) -> tuple[int, ...]"),
      "The shape that these broadcast to.");
  module.def(
      "broadcast_arrays",
      [](const nb::args& args) -> ArrayTuple {
        const std::vector<Array> arrays = arrays_of("broadcast_arrays", args);
        Shape shape;
        for (const Array& x : arrays)
          shape = detail::broadcast("broadcast_arrays", shape, x.shape());
        return to_tuple(arrays, [&](const Array& x) { return broadcast_view(x, shape); });
      },
      nb::sig("def broadcast_arrays(*arrays: TensorLike) -> tuple[Tensor, ...]"),
      "A view of each operand, broadcast to their common shape.");
  module.def(
      "unstack",
      [](const Value& value, int64_t axis) -> ArrayTuple {
        const Array x = value.array();
        std::vector<Index> key(detail::normalize_axis("unstack", axis, x.rank()) + 1, all_of_axis);
        nb::list slices;
        for (int64_t i = 0, count = x.shape()[key.size() - 1]; i < count; ++i) {
          key.back() = i;
          slices.append(x.mapped([&](const Expr& source) { return source(key); }));
        }
        return nb::tuple(slices);
      },
      "x"_a, nb::kw_only(), "axis"_a = 0, "A view of each slice along an axis.");
  module.def(
      "split",
      [](const Value& value, const std::variant<int64_t, IntList>& given_cuts,
         int64_t axis) -> ArrayTuple {
        const Array x = value.array();
        const auto cuts = std::visit([](const auto& own) { return detail::Cuts(own); }, given_cuts);
        const std::vector<Expr> outlines = split(x.outline(), cuts, axis);
        nb::list parts;
        for (size_t i = 0; i < outlines.size(); ++i) {
          const int64_t length = outlines[i].shape()[axis];
          const int64_t first = cuts.is_count ? static_cast<int64_t>(i) * length
                                : i == 0      ? 0
                                              : cuts.numbers[i - 1];
          parts.append(x.mapped([&](const Expr& source) {
            return source.slice(axis, range(first, none)).slice(axis, range(0, length));
          }));
        }
        return nb::tuple(parts);
      },
      "x"_a, "cuts"_a, "axis"_a = 0,
      "Views of so many equal parts of an axis, or of the parts between these positions.");
}

using PadWidth =
    std::variant<int64_t, std::pair<int64_t, int64_t>, std::vector<std::pair<int64_t, int64_t>>>;

Array padded(const Value& x, const PadWidth& given_widths, const std::string& mode,
             const Number& value) {
  std::vector<std::pair<int64_t, int64_t>> widths;
  if (const auto* all = std::get_if<0>(&given_widths)) widths = {{*all, *all}};
  if (const auto* pair = std::get_if<1>(&given_widths)) widths = {*pair};
  if (const auto* pairs = std::get_if<2>(&given_widths)) widths = *pairs;
  const Expr source = x;
  return result(pad(source, widths, pad_mode_of("pad", mode), value.scalar(source.dtype())));
}

void bind_copies(nb::module_& module) {
  module.def(
      "concat",
      [](const std::vector<Value>& arrays, std::optional<int64_t> axis) {
        detail::ExprList parts = arrays;
        if (!axis) {
          for (Expr& part : parts.items) part = reshape(part, {part.size()});
        }
        return result(concat(parts, axis.value_or(0)));
      },
      "arrays"_a, "axis"_a.none() = 0, "Joins tensors along an axis; with None, flattened.");
  module.def(
      "stack",
      [](const std::vector<Value>& arrays, int64_t axis) { return result(stack(arrays, axis)); },
      "arrays"_a, "axis"_a = 0, "Joins tensors of one shape along a new axis.");
  module.def(
      "meshgrid",
      [](const nb::args& args, const std::string& indexing) -> ArrayTuple {
        std::vector<Expr> lines;
        for (const Array& x : arrays_of("meshgrid", args)) lines.push_back(x.expr());
        return to_tuple(meshgrid(lines, choose<GridIndexing>("meshgrid", indexing, {"xy", "ij"})),
                        result);
      },
      "arrays"_a, "indexing"_a = "xy",
      nb::sig("def meshgrid(*arrays: TensorLike, indexing: str = 'xy') -> tuple[Tensor, ...]"),
      "For N 1-D tensors, N grids. With 'xy' the first two axes are swapped, and with 'ij' not.");
  module.def(
      "roll",
      [](const Value& x, const IntList& shifts, const MaybeAxes& axes) {
        return result(roll(x, shifts, axis_set(axes)));
      },
      "x"_a, "shift"_a, "axis"_a = nb::none(),
      "Shifts elements along axes, wrapping around; with none, in row-major order.");
  module.def(
      "tile", [](const Value& x, const IntList& counts) { return result(tile(x, counts)); }, "x"_a,
      "repetitions"_a, "Repeats the whole of `x`. The counts align with the last axes.");
  module.def(
      "tril", [](const Value& x, const Diagonal& k) { return result(tril(x, k.get())); }, "x"_a,
      "k"_a = 0, "The matrices in the last two axes, with zeros above diagonal `k`.");
  module.def(
      "triu", [](const Value& x, const Diagonal& k) { return result(triu(x, k.get())); }, "x"_a,
      "k"_a = 0, "The matrices in the last two axes, with zeros below diagonal `k`.");
  module.def(
      "pad", &padded, "x"_a, "widths"_a, "mode"_a = "constant", "value"_a = 0,
      "Adds elements around each axis.\n\n"
      "The widths are one integer, one `(before, after)`, or such a pair for each axis. The\n"
      "mode is 'constant', 'edge', 'reflect', 'symmetric' or 'wrap'.");
  module.def(
      "inflate", [](const Value& x, const IntList& steps) { return result(inflate(x, steps)); },
      "x"_a, "steps"_a,
      "Puts `step - 1` zeros between neighbours on each axis: `[4, 4]` by 3 is `[4, 0, 0, 4]`.");
}

}  // namespace

void bind_manipulation(nb::module_& module) {
  bind_views(module);
  bind_lists_of_views(module);
  bind_copies(module);
}

}  // namespace strida::python
