// Recursive filters, in the second direct form, transposed.
#include <strida/signal.hpp>

#include "core/text.hpp"
#include "ops/linalg/matmul.hpp"
#include "ops/linalg/matrices.hpp"

namespace strida {

using namespace detail;

namespace {

Expr with_length(const Expr& x, int64_t length) {
  return fitted(x, spliced(x.shape(), x.shape().size() - 1, {length}));
}

/// With no feedback it is a convolution, whose elements do not wait for one another.
Filtered without_feedback(const Expr& b, const Expr& rows, const Limit& initial) {
  const int64_t length = rows.shape().back();
  const int64_t order = b.size() - 1;
  std::vector<std::pair<int64_t, int64_t>> widths(rows.rank());
  widths.back() = {order, order};
  Expr whole = total(windows(pad(rows, widths), {order + 1}) * flip(b), -1);
  if (initial.value) whole = whole + with_length(*initial.value, length + order);
  return {slice(whole, -1, range(0, length)), slice(whole, -1, range(length, none))};
}

Filtered filtered(const Expr& given_b, const Expr& given_a, const Expr& x, int64_t axis,
                  Limit initial) {
  const size_t along = normalize_axis("lfilter", axis, x.rank());
  for (const Expr* own : {&given_b, &given_a}) {
    if (own->rank() > 1 || own->size() == 0)
      fail<ShapeError>("lfilter", "shape ", own->shape(), " is not one or more coefficients");
  }
  const int64_t order = std::max(given_b.size(), given_a.size()) - 1;
  Expr widest = promoted("lfilter", promoted("lfilter", x, given_b)[0], given_a)[0];
  if (initial.value) widest = promoted("lfilter", widest, *initial.value)[0];
  const DType dtype = compute_type(inexact_type(widest.dtype()));
  const Expr rows = moveaxis(astype(x, dtype), axis, -1);
  if (initial.value) {
    const Shape shape = spliced(x.shape(), along, {order});
    if (broadcast("lfilter", shape, initial.value->shape()) != shape)
      fail<ShapeError>("lfilter", "a state of shape ", initial.value->shape(), " is not one of ",
                       shape);
    initial = moveaxis(broadcast_to(astype(*initial.value, dtype), shape), axis, -1);
  }
  const Expr a = flatten(astype(given_a, dtype));
  const Expr b = with_length(flatten(astype(given_b, dtype)) / a(0), order + 1);
  const Expr state = initial.value.value_or(
      zeros_beside(rows, spliced(rows.shape(), rows.shape().size() - 1, {order})));

  Filtered found = {rows, state};
  if (a.size() == 1 && rows.size() > 0) {
    found = without_feedback(b, rows, initial);
  } else if (rows.size() > 0) {
    const Values both =
        make_routine({Routine::Filter}, {as_row(rows), stack({b, with_length(a / a(0), order + 1)}),
                                         as_row(with_length(state, order + 1))});
    found = {only_row(both[0]), slice(only_row(both[1]), -1, range(0, order))};
  }
  return {moveaxis(found.values, -1, axis), moveaxis(found.state, -1, axis)};
}

}  // namespace

Expr functions::lfilter(const Expr& b, const Expr& a, const Expr& x, int64_t axis) {
  return filtered(b, a, x, axis, none).values;
}

Filtered functions::lfilter(const Expr& b, const Expr& a, const Expr& x, int64_t axis,
                            const Expr& state) {
  return filtered(b, a, x, axis, state);
}

}  // namespace strida
