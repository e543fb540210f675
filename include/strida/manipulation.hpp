// Functions that move elements without changing them. Each is an index map that fuses with the
// work before and after it, and throws `ShapeError` for arguments that do not fit.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <vector>

#include <strida/expr.hpp>
#include <strida/scalar.hpp>
#include <strida/shape.hpp>
#include <strida/tensor.hpp>

namespace strida {

/// What `pad` puts around `1 2 3`.
enum class PadMode {
  Constant,   ///< `0 0 | 1 2 3 | 0 0`
  Edge,       ///< `1 1 | 1 2 3 | 3 3`
  Reflect,    ///< `3 2 | 1 2 3 | 2 1`
  Symmetric,  ///< `2 1 | 1 2 3 | 3 2`
  Wrap,       ///< `2 3 | 1 2 3 | 1 2`
};

/// Which of `meshgrid`'s first two operands runs down the first axis.
enum class GridIndexing {
  XY,  ///< The second, as on a plot.
  IJ,  ///< The first, as in a matrix.
};

namespace detail {

/// An argument that lists operands: braces, or a container of `Expr` or of `Tensor`.
struct ExprList {
  ExprList(std::initializer_list<Expr> list);
  template <class Container>
  requires requires(const Container& list) { Expr(*std::begin(list)); }
  ExprList(const Container& list) : items(std::begin(list), std::end(list)) {}

  std::vector<Expr> items;
};

/// An argument that lists `{before, after}` for each axis: braces, or a container of pairs. One
/// integer is every width.
struct PadWidths {
  struct Pair {
    AnyInteger before;
    AnyInteger after;
  };
  PadWidths(std::initializer_list<Pair> widths) {
    for (const Pair& pair : widths) add(pair);
  }
  template <Integer T>
  PadWidths(T width) {
    add({width, width});
  }
  template <class Container>
  requires requires(const Container& widths) { std::begin(widths); }
  PadWidths(const Container& widths) {
    for (const auto& [first, second] : widths) add({first, second});
  }
  void add(Pair pair) {
    before.push_back(pair.before.value);
    after.push_back(pair.after.value);
  }

  IntList before;
  IntList after;
};

/// An argument that cuts an axis: a count of parts, or positions in braces or a container.
struct Cuts {
  template <Integer T>
  Cuts(T count) : is_count(true), numbers({count}) {}
  Cuts(std::initializer_list<AnyInteger> positions) : numbers(positions) {}
  template <IntegerContainer C>
  Cuts(const C& positions) : numbers(positions) {}

  bool is_count = false;
  IntList numbers;
};

}  // namespace detail

namespace functions {

/// Axis `i` of the result is axis `axes[i]` of `x`.
Expr permute_dims(const Expr& x, const Axes& axes);
/// Swaps the last two axes.
Expr matrix_transpose(const Expr& x);
/// Moves axes to new positions; the others keep their order.
Expr moveaxis(const Expr& x, const detail::AxisSet& source, const detail::AxisSet& destination);
/// The same elements in row-major order, from any layout. One length may be -1.
Expr reshape(const Expr& x, const Shape& shape);
/// Repeats axes of length 1, and adds leading ones.
Expr broadcast_to(const Expr& x, const Shape& shape);
/// Each operand, broadcast to their common shape.
std::vector<Expr> broadcast_arrays(const detail::ExprList& operands);
/// Adds axes of length 1 at these positions of the result.
Expr expand_dims(const Expr& x, const detail::AxisSet& axes = 0);
/// Drops axes of length 1: those named, or all.
Expr squeeze(const Expr& x, const detail::AxisSet& axes = detail::AxisSet::all());
/// Reverses the elements along the axes.
Expr flip(const Expr& x, const detail::AxisSet& axes = detail::AxisSet::all());
/// As `Tensor::diagonal`.
Expr diagonal(const Expr& x, std::int64_t offset = 0, std::int64_t axis1 = 0,
              std::int64_t axis2 = 1);
/// As `Tensor::windows`.
Expr windows(const Expr& x, const Shape& sizes, const IntList& steps = {});

/// Shifts elements toward the end of each axis, wrapping around. One shift serves all the axes;
/// with no axes, the elements are shifted in row-major order.
Expr roll(const Expr& x, const detail::AxisSet& shifts,
          const detail::AxisSet& axes = detail::AxisSet::all());
/// Repeats the whole of `x` along each axis. The counts align with the last axes.
Expr tile(const Expr& x, const IntList& counts);
/// Joins the operands along an existing axis, in their promoted dtype.
Expr concat(const detail::ExprList& operands, std::int64_t axis = 0);
/// Joins operands of one shape along a new axis.
Expr stack(const detail::ExprList& operands, std::int64_t axis = 0);
/// The slices along an axis, each without it.
std::vector<Expr> unstack(const Expr& x, std::int64_t axis = 0);
/// Cuts an axis into so many parts of one length, or before each of these positions.
std::vector<Expr> split(const Expr& x, const detail::Cuts& cuts, std::int64_t axis = 0);
/// For N 1-D operands, N grids, each of which has its operand along one axis.
std::vector<Expr> meshgrid(const detail::ExprList& operands,
                           GridIndexing indexing = GridIndexing::XY);
/// The matrices in the last two axes with zeros above a diagonal, or below. A positive offset lies
/// above the main one.
Expr tril(const Expr& x, std::int64_t offset = 0);
Expr triu(const Expr& x, std::int64_t offset = 0);

/// Adds elements around each axis: `pad(x, {{before, after}, ...})`. One pair serves all the axes,
/// and one integer all their ends.
Expr pad(const Expr& x, const detail::PadWidths& widths, PadMode mode = PadMode::Constant,
         Scalar value = 0);
/// Puts `step - 1` zeros between neighbours on each axis: `[4, 4]` by 3 is `[4, 0, 0, 4]`.
Expr inflate(const Expr& x, const IntList& steps);

}  // namespace functions
}  // namespace strida
