// Strida's own routines on each matrix of a stack. Their code is in routines/, for every device.
#pragma once

#include <string_view>
#include <vector>

#include "core/shapes.hpp"
#include "ir/library/loop_nest.hpp"

namespace strida::detail {

/// Its buffers are stacks of matrices in any layout, which broadcast; a vector is one row. They
/// have the first's dtype, or its real one. It has `RoutineOptions`.
extern const LibraryOp routine_op;

/// For each routine: its name, the arrays of its `Sheet` that have its results, and what is wrong
/// with a matrix that fails. The operands go to the arrays in order.
#define STRIDA_ROUTINES(ROUTINE)                               \
  ROUTINE(Matmul, matmul, "c", "")                             \
  ROUTINE(LuFactor, lu_factor, "ac", "")                       \
  ROUTINE(LuSolve, lu_solve, "b", "is singular")               \
  ROUTINE(Solve, solve, "b", "is singular")                    \
  ROUTINE(Inv, inv, "b", "is singular")                        \
  ROUTINE(Det, det, "b", "")                                   \
  ROUTINE(Triangular, solve_triangular, "b", "is singular")    \
  ROUTINE(Tridiagonal, solve_tridiagonal, "b", "is singular")  \
  ROUTINE(Filter, lfilter, "ac", "")                           \
  ROUTINE(Cholesky, cholesky, "a", "is not positive definite") \
  ROUTINE(Qr, qr, "ba", "")                                    \
  ROUTINE(Eigh, eigh, "cb", "did not converge")                \
  ROUTINE(Svd, svd, "cbd", "did not converge")                 \
  ROUTINE(Check, check, "a", "")

#define STRIDA_ENUMERATOR(enumerator, ...) enumerator,
/// Only LAPACK has the last.
enum class Routine : std::int16_t { STRIDA_ROUTINES(STRIDA_ENUMERATOR) Eig };
#undef STRIDA_ENUMERATOR

struct RoutineInfo {
  const char* name;
  const char* results;
  const char* failure;
};

#define STRIDA_ROW(enumerator, name, ...) {#name, __VA_ARGS__},
inline constexpr RoutineInfo routine_table[] = {
    STRIDA_ROUTINES(STRIDA_ROW){"eig", "", "did not converge"}};
#undef STRIDA_ROW

constexpr const RoutineInfo& info(Routine routine) {
  return routine_table[static_cast<int>(routine)];
}

/// Whether it walks along a row in a time that grows only with that, and so is one worker's however
/// long the row is.
constexpr bool is_recurrence(Routine routine) {
  return routine == Routine::Tridiagonal || routine == Routine::Filter;
}

struct RoutineOptions {
  /// The first two are a `Sheet`'s too.
  enum Flags : std::int16_t {
    lower = 1,
    unit_diagonal = 2,
    values_only = 4,  ///< It has only its first result.
    complete = 8,     ///< Q or U is square.
  };

  bool has(Flags flag) const { return (flags & flag) != 0; }

  Routine routine = Routine::Check;
  std::int16_t flags = 0;
  Routine blamed = routine;  ///< In whose name a matrix fails.
};

/// A `Fault`'s `indexer` for a matrix that failed is its routine's number and this.
inline constexpr int first_routine_fault = 256;

/// Throws the `LinAlgError` for a matrix, given its row-major position in a stack of `count`.
[[noreturn]] void refuse_matrix(Routine routine, std::string_view place, int64_t position,
                                int64_t count);

/// So many repay a generated kernel for their own size.
inline constexpr int64_t many_matrices = 1024;

/// Where a routine's arrays lie in one worker's memory, and what is moved to and from them.
struct Worksheet {
  /// One buffer's matrix.
  struct Move {
    int64_t size() const { return rows * columns; }

    int array;
    int64_t rows;
    int64_t columns;
    int64_t row_stride;
    int64_t column_stride;
    DType dtype;
    bool is_result;
  };

  static constexpr int arrays = 5;

  explicit Worksheet(const LibraryCall& call);
  int64_t count() const { return product(stack.extents); }
  /// In numbers.
  int64_t size() const { return starts.back(); }

  RoutineOptions options;
  DType dtype;
  LoopNest stack;
  std::vector<Move> moves;
  std::array<int64_t, arrays + 1> starts = {};
  int64_t m;
  int64_t n;
  int64_t k = 0;
};

}  // namespace strida::detail
