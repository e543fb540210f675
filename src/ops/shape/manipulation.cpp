#include <strida/indexing.hpp>
#include <strida/manipulation.hpp>

#include <algorithm>

#include "core/text.hpp"
#include "ops/parts.hpp"

namespace strida {

using namespace detail;

ExprList::ExprList(std::initializer_list<Expr> list) : items(list) {}

namespace {

/// Keeps the elements whose column less their row is at most `offset`, or at least.
Expr triangle(const char* operation, const Expr& x, int64_t offset, bool lower) {
  if (x.rank() < 2) fail<ShapeError>(operation, "shape ", x.shape(), " is not a matrix");
  const int64_t rows = x.shape()[x.rank() - 2];
  const int64_t columns = x.shape().back();
  const DType index = index_type(rows + columns);
  const Expr above = positions(columns, index) - positions(rows, index)(all_of_axis, newaxis);
  offset = std::clamp(offset, -rows, columns);
  return in_each_precision(x, [&](const Expr& own) {
    return where(lower ? above <= offset : above >= offset, own, cast(operation, 0, own.dtype()));
  });
}

Expr join(const char* operation, const std::vector<Expr>& operands, int64_t given_axis) {
  Shape shape = operands[0].shape();
  const size_t axis = normalize_axis(operation, given_axis, shape.size());
  shape[axis] = 0;
  Backend* backend = nullptr;
  std::vector<NodeRef> nodes;
  nodes.reserve(operands.size());
  for (const Expr& operand : operands) {
    Shape other = operand.shape();
    if (other.size() == shape.size()) other[axis] = shape[axis];
    if (other != shape) {
      fail<ShapeError>(operation, "shapes ", operands[0].shape(), " and ", operand.shape(),
                       " differ on an axis other than ", axis);
    }
    shape[axis] = checked_length(operation, shape[axis], operand.shape()[axis]);
    backend = common_backend(operation, backend, operand.node().backend);
    nodes.push_back(Expr(operand).take_node());
  }
  const DType dtype = common_dtype(operation, nodes);
  if (checked_size(operation, shape) > 0) {
    std::erase_if(nodes, [&](const NodeRef& node) { return node->shape[axis] == 0; });
  }
  promote_together(operation, nodes, dtype);
  return Expr(make_concat(nodes, shape, axis, backend));
}

}  // namespace

Expr detail::repeat_evenly(const Expr& x, int64_t count, std::optional<int64_t> axis) {
  if (!axis) return repeat_evenly(flatten(x), count, 0);
  const size_t along = normalize_axis("repeat", *axis, x.shape().size());
  if (count < 0) fail<ShapeError>("repeat", "the count ", count, " is negative");
  const int64_t length = x.shape()[along];
  const Shape shape = spliced(x.shape(), along, {checked_length("repeat", 0, count, length)});
  if (checked_size("repeat", shape) == 0) return zeros_beside(x, shape);
  AffineMap repeated(x.shape());
  for (size_t i = 0; i < shape.size(); ++i) {
    if (x.shape()[i] != 1) repeated.add_axis(x.shape()[i], i);
    if (i == along) repeated.add_axis(count);
  }
  return Expr(make_reshape(mapped(x, repeated).node(), shape));
}

namespace functions {

Expr permute_dims(const Expr& x, const Axes& axes) {
  return mapped(x, permute_map("permute_dims", x.shape(), axes));
}

Expr matrix_transpose(const Expr& x) {
  if (x.rank() < 2) fail<ShapeError>("matrix_transpose", "shape ", x.shape(), " is not a matrix");
  return moveaxis(x, -1, -2);
}

Expr moveaxis(const Expr& x, const AxisSet& source, const AxisSet& destination) {
  const size_t rank = x.shape().size();
  const Axes& from = source.axes();
  const Axes& to = destination.axes();
  if (from.size() != to.size()) {
    fail<ShapeError>("moveaxis", "axes ", from, " and ", to, " differ in number");
  }
  const AxisMask moved = normalize_axes("moveaxis", from, rank);
  const AxisMask taken = normalize_axes("moveaxis", to, rank);
  Axes order = filled(rank, 0);
  for (size_t i = 0; i < to.size(); ++i) order[normalize_axis("moveaxis", to[i], rank)] = from[i];
  for (size_t axis = 0, next = 0; axis < rank; ++axis) {
    if (contains(taken, axis)) continue;
    while (contains(moved, next)) ++next;
    order[axis] = static_cast<int64_t>(next++);
  }
  return permute_dims(x, order);
}

Expr reshape(const Expr& x, const Shape& shape) {
  return Expr(make_reshape(typed(x).node(), resolve_reshape(x.shape(), shape)));
}

Expr broadcast_to(const Expr& x, const Shape& shape) {
  return mapped(x, broadcast_map("broadcast_to", x.shape(), shape));
}

std::vector<Expr> broadcast_arrays(const ExprList& operands) {
  Shape shape;
  for (const Expr& x : operands.items) shape = broadcast("broadcast_arrays", shape, x.shape());
  std::vector<Expr> results = operands.items;
  for (Expr& x : results) x = broadcast_to(x, shape);
  return results;
}

Expr expand_dims(const Expr& x, const AxisSet& axes) {
  return mapped(x, expand_map("expand_dims", x.shape(), axes));
}

Expr squeeze(const Expr& x, const AxisSet& axes) { return mapped(x, squeeze_map(x.shape(), axes)); }

Expr flip(const Expr& x, const AxisSet& axes) { return mapped(x, flip_map(x.shape(), axes)); }

Expr diagonal(const Expr& x, int64_t offset, int64_t axis1, int64_t axis2) {
  return mapped(x, diagonal_map("diagonal", x.shape(), offset, axis1, axis2));
}

Expr windows(const Expr& x, const Shape& sizes, const IntList& steps) {
  return mapped(x, windows_map(x.shape(), sizes, steps));
}

Expr roll(const Expr& x, const AxisSet& shifts, const AxisSet& axes) {
  const IntList& amounts = shifts.axes();
  if (amounts.size() != 1 && (axes.is_all() || amounts.size() != axes.axes().size())) {
    fail<ShapeError>("roll", "shifts ", amounts, " need one axis each");
  }
  if (axes.is_all()) return reshape(roll(reshape(x, {x.size()}), shifts, 0), x.shape());
  const Shape& shape = x.shape();
  IntList totals = filled(shape.size(), 0);
  for (size_t i = 0; i < axes.axes().size(); ++i) {
    const size_t axis = normalize_axis("roll", axes.axes()[i], shape.size());
    const int64_t length = std::max<int64_t>(shape[axis], 1);
    totals[axis] = floor_mod(totals[axis] + amounts[i % amounts.size()] % length, length);
  }
  return Expr(make_pad(typed(x).node(), shape, totals, PadMode::Wrap));
}

Expr tile(const Expr& x, const IntList& counts) {
  const size_t rank = std::max(x.shape().size(), counts.size());
  const size_t new_axes = rank - x.shape().size();
  // Each repeated axis gains a broadcast one before it, and a reshape joins the two.
  AffineMap repeated(x.shape());
  Shape shape;
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t count = axis + counts.size() < rank ? 1 : counts[axis + counts.size() - rank];
    const int64_t length = axis < new_axes ? 1 : x.shape()[axis - new_axes];
    if (count < 0) fail<ShapeError>("tile", "counts ", counts, " cannot be negative");
    shape.push_back(checked_length("tile", 0, count, length));
    if (count != 1) repeated.add_axis(count);
    if (length != 1) repeated.add_axis(length, axis - new_axes);
  }
  if (checked_size("tile", shape) == 0) return zeros_beside(x, shape);
  return Expr(make_reshape(mapped(x, repeated).node(), shape));
}

Expr concat(const ExprList& operands, int64_t axis) {
  if (operands.items.empty()) fail<ShapeError>("concat", "there is nothing to join");
  return join("concat", operands.items, axis);
}

Expr stack(const ExprList& operands, int64_t axis) {
  if (operands.items.empty()) fail<ShapeError>("stack", "there is nothing to join");
  const Shape& shape = operands.items[0].shape();
  std::vector<NodeRef> nodes;
  for (const Expr& x : operands.items) {
    if (x.shape() != shape)
      fail<ShapeError>("stack", "shapes ", shape, " and ", x.shape(), " differ");
    nodes.push_back(Expr(x).take_node());
  }
  promote_together("stack", nodes, common_dtype("stack", nodes));
  const AffineMap expand = expand_map("stack", shape, axis);
  std::vector<Expr> slices;
  slices.reserve(nodes.size());
  for (const NodeRef& node : nodes) slices.emplace_back(make_affine(*node, expand));
  return join("stack", slices, axis);
}

std::vector<Expr> unstack(const Expr& x, int64_t axis) {
  std::vector<Expr> slices(x.shape()[normalize_axis("unstack", axis, x.shape().size())]);
  for (size_t i = 0; i < slices.size(); ++i) slices[i] = slice(x, axis, i);
  return slices;
}

std::vector<Expr> split(const Expr& x, const Cuts& cuts, int64_t axis) {
  const int64_t length = x.shape()[normalize_axis("split", axis, x.shape().size())];
  const int64_t count = cuts.is_count ? cuts.numbers[0] : std::ssize(cuts.numbers) + 1;
  if (cuts.is_count && (count < 1 || length % count != 0))
    fail<ShapeError>("split", "an axis of length ", length, " has no ", count, " equal parts");
  const auto start = [&](int64_t i) {
    return cuts.is_count ? i * (length / count)
           : i == 0      ? 0
           : i == count  ? length
                         : cuts.numbers[i - 1];
  };
  std::vector<Expr> parts(count);
  for (int64_t i = 0; i < count; ++i) parts[i] = slice(x, axis, range(start(i), start(i + 1)));
  return parts;
}

std::vector<Expr> meshgrid(const ExprList& operands, GridIndexing indexing) {
  std::vector<Expr> grids = operands.items;
  const auto axis_of = [&](size_t i) {
    return indexing == GridIndexing::XY && grids.size() > 1 && i < 2 ? 1 - i : i;
  };
  Shape shape = filled(grids.size(), 0);
  for (size_t i = 0; i < grids.size(); ++i) {
    check_rank("meshgrid", grids[i].shape(), 1);
    shape[axis_of(i)] = grids[i].size();
  }
  checked_size("meshgrid", shape);
  for (size_t i = 0; i < grids.size(); ++i) {
    AffineMap along(grids[i].shape());
    along.shape = shape;
    along.links.push_back({axis_of(i), 0, 1});
    grids[i] = mapped(grids[i], along);
  }
  return grids;
}

Expr tril(const Expr& x, int64_t offset) { return triangle("tril", x, offset, true); }
Expr triu(const Expr& x, int64_t offset) { return triangle("triu", x, offset, false); }

Expr pad(const Expr& x, const PadWidths& widths, PadMode mode, Scalar value) {
  const size_t pairs = widths.before.size();
  if (pairs != 1 && pairs != x.shape().size()) {
    fail<ShapeError>("pad", pairs, " pairs of widths do not match shape ", x.shape());
  }
  Shape shape = x.shape();
  IntList shifts;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t before = widths.before[axis % pairs];
    const int64_t after = widths.after[axis % pairs];
    if (before < 0 || after < 0) {
      fail<ShapeError>("pad", "widths ", IntList{before, after}, " cannot be negative");
    }
    if (mode != PadMode::Constant && shape[axis] == 0 && (before > 0 || after > 0)) {
      fail<ShapeError>("pad", "axis ", axis, " is empty, so only a constant can extend it");
    }
    shape[axis] = checked_length("pad", checked_length("pad", shape[axis], before), after);
    shifts.push_back(before);
  }
  checked_size("pad", shape);
  if (mode != PadMode::Constant) return Expr(make_pad(typed(x).node(), shape, shifts, mode));
  const Expr fill =
      in_each_precision(x, [&](const Expr& own) { return cast("pad", value, own.dtype()); });
  if (x.size() == 0) return uniform(x, shape, fill);
  // A masked load gives zeros, so that fill needs no operand.
  const bool is_zero =
      !is_bound(value) && std::bit_cast<uint64_t>(value.real()) == 0 && value.imag() == 0;
  return Expr(make_pad(typed(x).node(), shape, shifts, mode, is_zero ? nullptr : &fill.node()));
}

Expr inflate(const Expr& x, const IntList& steps) {
  Shape shape = x.shape();
  if (steps.size() != shape.size()) {
    fail<ShapeError>("inflate", "steps ", steps, " do not match shape ", shape);
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (steps[axis] < 1) fail<ShapeError>("inflate", "steps ", steps, " must be at least 1");
    if (shape[axis] > 0) shape[axis] = checked_length("inflate", 1, shape[axis] - 1, steps[axis]);
  }
  checked_size("inflate", shape);
  return Expr(make_inflate(typed(x).node(), shape, steps));
}

}  // namespace functions
}  // namespace strida
