// What the functions on matrices share.
#pragma once

#include <strida/linalg.hpp>

#include "graph/op_def.hpp"
#include "ir/library/routine.hpp"
#include "ops/parts.hpp"

namespace strida::detail {

/// A routine's results, for stacks of matrices that fit it. They are empty, or zeros, where an
/// operand is empty.
Values make_routine(const RoutineOptions& options, std::initializer_list<Expr> inputs);

/// The routines' rules of differentiation.
Tangents routine_jvp(const Node& node, const Point& at);
Tangents routine_transpose(const Node& node, Inputs inputs, InputSet linear, const Expr& cotangent);

/// True for each of a stack of 1 x 1 bools, once any that is true has been reported as a failure.
Expr reported(Routine blamed, const Expr& failed);

/// A routine's results through LAPACK.
Values by_lapack(const RoutineOptions& options, Inputs inputs);

/// The value in the dtype that it is factorised in. Throws `ShapeError` unless it has matrices.
Expr as_matrices(const char* operation, const Expr& a);
Expr as_square_matrices(const char* operation, const Expr& a);
void check_matrices(const char* operation, const Expr& a, bool are_square = false);

/// A matrix and a right-hand side, in one dtype and with stacks that broadcast.
struct System {
  System(const char* operation, const Expr& matrix, const Expr& side);
  /// Drops the axis that a vector has gained.
  Expr answer(const Expr& x) const { return is_vector ? x(ellipsis, 0) : x; }

  Expr a;
  Expr b;
  bool is_vector;
};

inline Shape stack_of(const Expr& x) { return std::span(x.shape().data(), x.shape().size() - 2); }
inline Shape with_sides(const Shape& stack, int64_t rows, int64_t columns) {
  return spliced(stack, stack.size(), {rows, columns}, 0);
}
inline Expr adjoint(const Expr& a) { return conj(matrix_transpose(a)); }
/// A vector as a matrix of one row, and back.
inline Expr as_row(const Expr& x) { return x(ellipsis, newaxis, all_of_axis); }
inline Expr only_row(const Expr& a) { return a(ellipsis, 0, all_of_axis); }
/// Identity matrices with the stack, the dtype and the device of `like`.
Expr identities(const Expr& like, int64_t size);

/// The sign that pivots give a determinant, as a real value, from a row of them.
Expr parity_of(const Expr& pivots);

/// U, the values as vectors, and V*; for matrices that have their dtype already.
Values singular_triplets(const Expr& a, linalg::Basis basis);
/// Whether each of the singular values of `a` counts.
Expr are_significant(const char* operation, const Expr& a, const Expr& values, const Limit& rtol);

}  // namespace strida::detail
