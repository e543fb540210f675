// Functions that are known by their samples.
#include "bindings.hpp"

namespace strida::python {
namespace {

Interpolation interpolation_of(const char* operation, const std::string& word) {
  return choose<Interpolation>(operation, word, {"nearest", "linear", "cubic"});
}

void bind_images(nb::module_& module) {
  module.def(
      "sample",
      [](const Value& given_image, const std::vector<Value>& coordinates, const std::string& word,
         const std::string& mode, const Number& value) {
        const Array image = given_image.array();
        std::vector<Expr> points;
        points.reserve(coordinates.size());
        for (const Value& x : coordinates) points.push_back(x.beside(image));
        return result(sample(image.expr(), points,
                             {interpolation_of("sample", word), pad_mode_of("sample", mode),
                              value.scalar(image.dtype())}));
      },
      "image"_a, "coordinates"_a, nb::kw_only(), "interpolation"_a = "linear", "mode"_a = "edge",
      "value"_a = 0,
      "An image's values at points, given a coordinate for each of its last axes.\n\n"
      "The interpolation is 'nearest', 'linear' or 'cubic', and the mode is one of `pad`'s.");
  module.def(
      "resize",
      [](const Value& image, const IntList& lengths, const std::string& word, bool align_corners,
         bool antialias) {
        return result(
            resize(image, lengths, {interpolation_of("resize", word), align_corners, antialias}));
      },
      "image"_a, "lengths"_a, nb::kw_only(), "interpolation"_a = "linear",
      "align_corners"_a = false, "antialias"_a = false,
      "The image with these lengths on its last axes, interpolated as by `sample`.");
}

}  // namespace

void bind_interpolation(nb::module_& module) {
  bind_images(module);
  module.def(
      "interp",
      [](const Value& given_x, const Value& xp, const Value& fp, const std::optional<Value>& left,
         const std::optional<Value>& right) {
        const Array x = (as_array(given_x.object) != nullptr ? given_x : fp).array();
        return result(interp(given_x.beside(x), xp.beside(x), fp.beside(x), limit_beside(left, x),
                             limit_beside(right, x)));
      },
      "x"_a, "xp"_a, "fp"_a, "left"_a = nb::none(), "right"_a = nb::none(),
      "The straight lines through the points (`xp`, `fp`), at `x`. `xp` ascends.");
  module.def(
      "gradient",
      [](const Value& given_y, const Value& spacing, int64_t axis, int edge_order) {
        const Array y = given_y.array();
        return result(gradient(y.expr(), spacing.beside(y), axis, edge_order));
      },
      "y"_a, "spacing"_a = 1, "axis"_a = -1, nb::kw_only(), "edge_order"_a = 1,
      "The slope along an axis. The spacing is one distance, or each sample's coordinate.");
  module.def(
      "trapezoid",
      [](const Value& given_y, const Value& spacing, int64_t axis) {
        const Array y = given_y.array();
        return result(trapezoid(y.expr(), spacing.beside(y), axis));
      },
      "y"_a, "spacing"_a = 1, "axis"_a = -1,
      "The integral along an axis. The spacing is one distance, or each sample's coordinate.");
  module.def(
      "polyval",
      [](const Value& coefficients, const Value& given_x) {
        const Array x = (as_array(given_x.object) != nullptr ? given_x : coefficients).array();
        return result(polyval(coefficients.beside(x), given_x.beside(x)));
      },
      "coefficients"_a, "x"_a,
      "A polynomial at `x`. Its coefficients go from the highest power down.");
}

}  // namespace strida::python
