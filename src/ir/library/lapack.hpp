// The routines of LAPACK that Strida calls for large matrices, which cuSOLVER has too.
#pragma once

#include "ir/library/routine.hpp"

namespace strida::detail {

/// Each buffer is a stack of dense matrices, and LAPACK sees their transposes. The first result
/// starts as the first input. The last is each matrix's `info`, as int32. It has `LapackOptions`.
extern const LibraryOp lapack_op;

/// By their real names, each with its other operands, and then its results between those two.
enum class Lapack : std::int16_t {
  Getrf,  ///< Gives pivots.
  Getrs,  ///< Takes factors and pivots.
  Potrf,  ///< Of the upper triangle, unless the lower is asked for.
  Trsm,   ///< Takes a triangle. It leaves `info` unset.
  Geqrf,  ///< Gives the reflections' factors.
  Orgqr,  ///< Takes those.
  Syevd,  ///< Of the lower triangle. Gives values.
  Gesvd,  ///< Of a matrix that is not wide. Gives values, U and V*.
  Geev,   ///< Gives values and vectors. A real matrix has all real parts, then all imaginary ones.
};

/// Its name for real matrices, and for complex ones if that differs.
constexpr std::array<const char*, 2> names_of(Lapack routine) {
  constexpr std::array<const char*, 2> names[] = {{"getrf"},          {"getrs"}, {"potrf"},
                                                  {"trsm"},           {"geqrf"}, {"orgqr", "ungqr"},
                                                  {"syevd", "heevd"}, {"gesvd"}, {"geev"}};
  return names[static_cast<int>(routine)];
}

struct LapackOptions {
  Lapack routine;
  RoutineOptions asked;
};

/// A call's arguments.
struct LapackCall {
  explicit LapackCall(const LibraryCall& call);
  int64_t count() const { return product(stack.extents); }

  /// One matrix's part of each buffer, from the one that is overwritten: then come the other
  /// operands, and the other results.
  std::array<void*, 5> addresses(std::byte* const* buffers, int64_t matrix) const;
  /// The position of `info` among those.
  size_t last() const { return element_bytes.size() - 1; }
  /// LAPACK's name for it, such as "zheevd".
  std::string name(const char* of_real, const char* of_complex = nullptr) const;
  /// Its letter for the vectors that are wanted of `Gesvd`.
  char singular_vectors() const;

  Lapack routine;
  RoutineOptions asked;
  DType dtype;
  LoopNest stack;
  std::vector<int> element_bytes;
  size_t operands;
  // Of the first result, as LAPACK sees it.
  int rows;
  int columns;
  int reflections;  ///< For `Orgqr`.
};

}  // namespace strida::detail
