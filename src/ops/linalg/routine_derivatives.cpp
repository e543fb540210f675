// The derivatives of solving and of factorising. Most are in Giles, "An extended collection of
// matrix derivative results for forward and reverse mode algorithmic differentiation".
#include <strida/dtype_info.hpp>
#include <strida/gradients.hpp>

#include "ops/derivatives/tangents.hpp"
#include "ops/linalg/matmul.hpp"
#include "ops/linalg/matrices.hpp"

namespace strida::detail {
namespace {

constexpr std::int16_t unit_lower = RoutineOptions::lower | RoutineOptions::unit_diagonal;

Expr times(const Expr& a, const Expr& b) { return matrix_product(a, b); }

/// `inv(a) * b` and `b * inv(a)`, for a triangle that is by default the upper one.
Expr left_solve(const Expr& a, const Expr& b, std::int16_t flags = 0) {
  return make_routine({Routine::Triangular, flags}, {a, b})[0];
}
Expr right_solve(const Expr& b, const Expr& a) {
  return matrix_transpose(
      left_solve(matrix_transpose(a), matrix_transpose(b), RoutineOptions::lower));
}

Expr is_on_diagonal(int64_t size) {
  return positions(size)(all_of_axis, newaxis) == positions(size);
}
Expr diagonal_row(const Expr& a) { return as_row(diagonal(a, 0, -2, -1)); }
Expr only_diagonal(const Expr& a) { return where(is_on_diagonal(a.shape()[-1]), a, 0); }

/// A routine that reads one triangle is a function of Hermitian matrices, and so is its gradient.
Expr hermitian_part(const Expr& a) { return (a + adjoint(a)) * 0.5; }

/// Each element over the gap between the values of its column and its row; 0 on the diagonal.
Expr over_gaps(const Expr& a, const Expr& values) {
  const Expr is_own = is_on_diagonal(a.shape()[-1]);
  return scaled(a,
                where(is_own, 0, reciprocal(where(is_own, 1, values - matrix_transpose(values)))));
}

Expr shifted_along(const Expr& x, int64_t axis, int64_t before, int64_t after) {
  std::vector<std::pair<int64_t, int64_t>> widths(x.rank());
  widths[axis + x.rank()] = {before, after};
  return pad(x, widths);
}

/// The tangent of a system's matrix, times its solution.
Tangent matrix_change(const RoutineOptions& options, const Point& at) {
  const Expr& x = at.results[0];
  if (options.routine == Routine::Tridiagonal) {
    Tangent change =
        through(at.tangents[0], [&](const Expr& t) { return scaled(matrix_transpose(t), x); });
    for (const int side : {2, 3}) {
      if (!at.tangents[side] || x.shape()[-2] == 1) continue;
      const Expr others = slice(x, -2, side == 2 ? range(0, -1) : range(1, none));
      add_to(change, shifted_along(scaled(matrix_transpose(*at.tangents[side]), others), -2,
                                   3 - side, side - 2));
    }
    return change;
  }
  return through(at.tangents[0], [&](const Expr& t) {
    const int skipped = options.has(RoutineOptions::unit_diagonal) ? 1 : 0;
    return times(options.routine != Routine::Triangular ? t
                 : options.has(RoutineOptions::lower)   ? tril(t, -skipped)
                                                        : triu(t, skipped),
                 x);
  });
}

Expr with_other_side(const Node& node, Inputs inputs, const Expr& side) {
  Values operands(inputs.begin(), inputs.end());
  operands[1] = side;
  return make_op(*node.def, operands, node.parameters);
}

Tangent solution_jvp(const Node& node, const Point& at) {
  Tangent side = at.tangents[1];
  add_to(side, through(matrix_change(unpack<RoutineOptions>(node.parameters), at), negative));
  return through(side, [&](const Expr& own) { return with_other_side(node, at.inputs, own); });
}

Tangent lu_solve_jvp(const Node& node, const Point& at) {
  const Expr& lu = at.inputs[0];
  const Expr& x = at.results[0];
  Tangent total =
      through(at.tangents[1], [&](const Expr& t) { return with_other_side(node, at.inputs, t); });
  add_to(total, through(at.tangents[0], [&](const Expr& t) {
           const Expr by_lower = left_solve(lu, times(tril(t, -1), times(triu(lu), x)), unit_lower);
           return -left_solve(lu, times(triu(t), x) + by_lower);
         }));
  return total;
}

Expr lu_jvp(const Expr& lu, const Expr& pivots, const Expr& t) {
  const Expr upper = triu(lu);
  const Expr inner =
      right_solve(times(upper, make_routine({Routine::LuSolve}, {lu, t, pivots})[0]), lu);
  return tril(inner, -1) + times(tril(lu, -1), tril(inner, -1)) + times(triu(inner), upper);
}

/// The cofactors are the determinant times the inverse. A singular matrix has them too, as the
/// limit in which its zero pivots are tiny.
Expr det_jvp(const Expr& a, const Expr& t) {
  const Values factors = make_routine({Routine::LuFactor}, {a});
  const Expr pivots = stop_gradient(factors[1]);
  const Expr size = stop_gradient(max(abs(factors[0]), {-2, -1}, keepdims));
  const double tiny = finfo(real_type(a.dtype())).eps;
  const Expr is_zero = is_on_diagonal(a.shape()[-1]) & (factors[0] == 0);
  const Expr lu = factors[0] + where(is_zero, where(size == 0, 1, size * tiny), 0);
  const Expr inverse =
      make_routine({Routine::LuSolve}, {lu, identities(a, a.shape()[-1]), pivots})[0];
  const Expr cofactors =
      matrix_transpose(inverse) * prod(diagonal_row(lu), -1, keepdims) * parity_of(pivots);
  return sum(scaled(t, a.shape()[-1] > 1 ? where(size == 0, 0, cofactors) : cofactors), {-2, -1},
             keepdims);
}

Expr cholesky_jvp(const Expr& factor, const Expr& t) {
  const Expr inner =
      right_solve(left_solve(factor, hermitian_part(t), RoutineOptions::lower), adjoint(factor));
  return times(factor, tril(inner, -1) + only_diagonal(inner) * 0.5);
}

Tangents qr_jvp(const Expr& a, const Expr& q, const Expr& r, const Expr& t) {
  const int64_t rank = std::min(a.shape()[-2], a.shape()[-1]);
  if (q.shape()[-1] > rank) refuse_derivative("qr", " for a complete basis that is not unique");
  const auto square_part = [&](const Expr& x) { return slice(x, -1, range(0, rank)); };
  const Expr spread = right_solve(square_part(t), square_part(r));
  const Expr inner = times(adjoint(q), spread);
  // The diagonal of R stays real.
  const Expr turn =
      tril(inner, -1) - adjoint(tril(inner, -1)) + only_diagonal(inner - conj(inner)) * 0.5;
  return {times(q, turn - inner) + spread, triu(times(adjoint(q), t) - times(turn, r))};
}

Tangents eigen_jvp(Routine routine, const Values& found, const Expr& t) {
  const Expr& vectors = found[1];
  if (routine == Routine::Eigh) {
    const Expr inner = times(adjoint(vectors), times(hermitian_part(t), vectors));
    return {real(diagonal_row(inner)), times(vectors, over_gaps(inner, found[0]))};
  }
  const Expr inner = make_routine({Routine::Solve},
                                  {vectors, times(promote("eig", t, vectors.dtype()), vectors)})[0];
  const Expr moved = times(vectors, over_gaps(inner, found[0]));
  // Each keeps its length of 1.
  return {diagonal_row(inner), moved - vectors * real(sum(moved * conj(vectors), -2, keepdims))};
}

/// After Townsend, "Differentiating the singular value decomposition". The matrices are not wide.
Tangents svd_jvp(const Values& found, const Expr& t) {
  const Expr& values = found[0];
  const Expr& u = found[1];
  const Expr v = adjoint(found[2]);
  if (u.shape()[-1] > values.shape()[-1])
    refuse_derivative("svd", " for a complete basis that is not unique");
  const Expr turned = times(t, v);
  const Expr inner = times(adjoint(u), turned);
  const Expr by_columns = inner * values;
  const Expr by_rows = inner * matrix_transpose(values);
  Expr within = over_gaps(by_columns + adjoint(by_columns), square(values));
  if (is_complex(t.dtype()))
    within = within + scaled(only_diagonal(inner - conj(inner)), 0.5 / values);
  Expr du = times(u, within);
  if (u.shape()[-2] > u.shape()[-1]) du = du + scaled(turned - times(u, inner), reciprocal(values));
  return {real(diagonal_row(inner)), du,
          adjoint(times(v, over_gaps(by_rows + adjoint(by_rows), square(values))))};
}

/// The whole convolution of rows with a row of a few coefficients.
Expr convolved(const Expr& rows, const Expr& coefficients) {
  const int64_t order = coefficients.shape()[-1] - 1;
  return sum(windows(shifted_along(rows, -1, order, order), {order + 1}) *
                 flip(coefficients, -1)(ellipsis, newaxis, all_of_axis),
             -1);
}

/// With `*` for convolution, `b * x - a * y` and the first state add up to zeros and then the last
/// state.
Tangents filter_jvp(const Node& node, const Point& at) {
  const Expr& x = at.inputs[0];
  const int64_t length = x.shape()[-1];
  const int64_t order = at.inputs[1].shape()[-1] - 1;
  const auto row = [](const Expr& both, int64_t which) {
    return slice(both, -2, range(which, which + 1));
  };
  const Expr feedback = row(at.inputs[1], 1);
  Tangent change =
      through(at.tangents[0], [&](const Expr& t) { return convolved(t, row(at.inputs[1], 0)); });
  add_to(change, through(at.tangents[1], [&](const Expr& t) {
           return convolved(x, row(t, 0)) - convolved(at.results[0], row(t, 1));
         }));
  add_to(change, through(at.tangents[2],
                         [&](const Expr& t) { return shifted_along(t, -1, 0, length - 1); }));
  const Expr impulse =
      where(positions(order + 1) == 0, 1, zeros_beside(feedback, feedback.shape()));
  const Expr whole = or_zeros(change, x);
  const Expr dy = make_op(*node.def,
                          {slice(whole, -1, range(0, length)), concat({impulse, feedback}, -2),
                           zeros_beside(x, {1, order + 1})},
                          node.parameters);
  return {dy,
          shifted_along(slice(whole - convolved(dy, feedback), -1, range(length, none)), -1, 0, 1)};
}

}  // namespace

Tangents routine_jvp(const Node& node, const Point& at) {
  const auto options = unpack<RoutineOptions>(node.parameters);
  const Expr& a = at.inputs[0];
  const Expr& result = at.results[0];
  const Expr t = or_zeros(at.tangents[0], a);
  const auto with_vectors = [&] {
    return options.has(RoutineOptions::values_only) ? make_routine({options.routine}, {a})
                                                    : Values(at.results.begin(), at.results.end());
  };
  Tangents tangents;
  switch (options.routine) {
    case Routine::Solve:
    case Routine::Triangular:
    case Routine::Tridiagonal: return {solution_jvp(node, at)};
    case Routine::LuSolve: return {lu_solve_jvp(node, at)};
    case Routine::Filter: return filter_jvp(node, at);
    case Routine::Inv: return {-times(result, times(t, result))};
    case Routine::Det: return {det_jvp(a, t)};
    case Routine::LuFactor: return {lu_jvp(result, stop_gradient(at.results[1]), t)};
    case Routine::Cholesky: return {cholesky_jvp(result, t)};
    case Routine::Qr: return qr_jvp(a, result, at.results[1], t);
    case Routine::Eigh:
    case Routine::Eig: tangents = eigen_jvp(options.routine, with_vectors(), t); break;
    case Routine::Svd: tangents = svd_jvp(with_vectors(), t); break;
    default: refuse_derivative(node.def->name);
  }
  tangents.resize(at.results.size());
  return tangents;
}

// A filter with no state is linear in its first operand, and the solvers in their second.
Tangents routine_transpose(const Node& node, Inputs inputs, InputSet /*linear*/,
                           const Expr& cotangent) {
  auto options = unpack<RoutineOptions>(node.parameters);
  const Expr& a = inputs[0];
  if (options.routine == Routine::Filter) {
    const Expr backwards =
        make_routine(options, {flip(cotangent, -1), conj(inputs[1]), inputs[2]})[0];
    return {summed_to(flip(backwards, -1), a.shape())};
  }
  Expr side;
  if (options.routine == Routine::LuSolve) {
    side = times(adjoint(with_other_side(node, inputs, identities(a, a.shape()[-1]))), cotangent);
  } else if (options.routine == Routine::Tridiagonal) {
    side = make_routine(options, {conj(a), cotangent, conj(inputs[3]), conj(inputs[2])})[0];
  } else {
    if (options.routine == Routine::Triangular) options.flags ^= RoutineOptions::lower;
    side = make_routine(options, {adjoint(a), cotangent})[0];
  }
  return {std::nullopt, summed_to(side, inputs[1].shape())};
}

}  // namespace strida::detail
