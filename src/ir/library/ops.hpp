// The library ops that every back end has.
#pragma once

#include <vector>

#include "ir/library/call.hpp"
#include "ir/library/lapack.hpp"
#include "ir/library/layers.hpp"
#include "ir/library/transform.hpp"

namespace strida::detail {

/// Sorts each row of a row-major matrix of uint32 or uint64 keys.
extern const LibraryOp sort_op;
/// The keys are in order already by their bits below `first`, and have none from `last` up.
struct SortedBits {
  int first;
  int last;
};

/// For each element of operand 1, where it would go into operand 0, which ascends. Both are dense,
/// and float32, float64, int32 or int64. Its attribute says whether it goes after equal ones.
extern const LibraryOp search_op;

/// Lists the positions of the true bools in a vector, or with an operand 2, its elements at those.
/// Operand 1 has the running count at the end of each row of `compacted_row`, and of any rest.
extern const LibraryOp compact_op;
inline constexpr int64_t compacted_row = 4096;

/// Writes operand 1 into the result, at the places that operand 0 has. Where several go to one
/// place, the last stays. The result starts as the third input.
extern const LibraryOp scatter_op;
/// The same, but adds. The values have 4 bytes or more.
extern const LibraryOp scatter_add_op;
/// Where one integer is added to no more places than this, threads do not wait for each other.
inline constexpr int64_t most_shared_counts = 8000;
/// An index is a row-major position within some neighbouring axes of the result. The operands have
/// one axis in place of those, and the result's other axes.
struct ScatteredAxes {
  std::uint8_t first = 0;
  std::uint8_t count = 1;
  Indexer indexer = Indexer::Scatter;
  bool has_distinct_indices = false;
};

/// Multiplies stacks of matrices, whose stacking axes broadcast. They have one dtype, but on the
/// CPU the second may have 16-bit floats where the first has float32.
extern const LibraryOp gemm_op;
struct GemmOptions {
  bool allows_tf32;
};

/// The same for real floats, with element-wise steps on the result: see epilogue.hpp. Its further
/// inputs are numbers, and dense tensors that have the result's rank and broadcast to it. The
/// result is dense too, and is rounded to 16 bits only at the end.
extern const LibraryOp gemm_epilogue_op;

/// Multiplies a few dense rows by a large real matrix, which may have 16-bit floats where they have
/// float32. The result has one more first axis, over equal chunks of the terms, which are still to
/// be added. Its attribute is their number. Only the CPU has it.
extern const LibraryOp vector_product_op;

/// `transpose(a) * (a * x + b)`, for a real matrix with dense rows and two vectors, of which `b`
/// may be left out. The result has a row for each of some equal chunks of the matrix's rows, which
/// are still to be added. Its attribute is their number. Only the CPU has it.
extern const LibraryOp normal_product_op;

/// With those of a back end's own.
inline std::vector<const LibraryOp*> common_library_ops(std::vector<const LibraryOp*> ops = {}) {
  ops.insert(ops.end(), {&sort_op, &search_op, &compact_op, &scatter_op, &scatter_add_op, &gemm_op,
                         &gemm_epilogue_op, &fft_op, &routine_op, &lapack_op, &attention_op});
  return ops;
}

}  // namespace strida::detail
