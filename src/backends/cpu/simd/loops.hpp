// The SIMD loops that the interpreter calls. Each `find_` gives the form for the best instruction
// set of the running CPU. No loop needs aligned memory.
#pragma once

#include <cstddef>
#include <functional>

#include "core/arithmetic.hpp"
#include "ir/library/product.hpp"
#include "ir/reducer.hpp"

/// Highway's float16 conversions are IEEE's only where they are the hardware's. A macro, since it
/// differs for each of Highway's targets.
#define STRIDA_HAS_FLOAT16 (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2)

namespace strida::detail::cpu {

/// Of the cache.
inline constexpr int line_bytes = 64;

/// Applies an op to `count` elements. `out` may be an operand of the same size, or apart from all.
using ElementLoop = void (*)(void* out, const void* a, const void* b, const void* c, size_t count);

/// The loop for an op from operands of one dtype to a result of another. For `ScalarOp::Where`,
/// `from` is the dtype of the two values.
ElementLoop find_loop(ScalarOp op, DType from, DType to);
/// The same for a binary op whose second operand is a single value; null if there is none.
ElementLoop find_uniform_loop(ScalarOp op, DType dtype);

/// Parts of `find_loop`.
ElementLoop find_cast_loop(ScalarOp op, DType from, DType to);
ElementLoop find_math_loop(ScalarOp op, DType dtype);
/// A part of `find_uniform_loop`.
ElementLoop find_philox_loop();

/// A copy of `rows` by `columns` elements. Strides are in elements, and the two sides are apart.
struct Plane {
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t to_row = 0;
  int64_t to_column = 1;
  int64_t from_row = 0;
  int64_t from_column = 1;
};

using PlaneLoop = void (*)(void* to, const void* from, const Plane& plane);

/// Null for a size that no number has.
PlaneLoop find_plane_loop(int element_size);

/// Copies without bringing the destination into the cache. `finish_streaming` must follow before
/// another thread reads it.
using StreamLoop = void (*)(void* to, const void* from, size_t bytes);

StreamLoop find_stream_loop();
void finish_streaming();

/// A block of `rows` rows, each `length` long, and what each row has gathered so far.
struct FoldBlock {
  const void* in;
  int64_t rows;
  int64_t length;
  bool first;  ///< The state holds nothing yet.
  void* state;
  /// A positional reducer's best positions, or the rounding error that a scan still owes.
  void* extra;
  int64_t position;  ///< Of the block's first element within a row.
  void* out;         ///< A scan's result.
  /// For a plain reduction of dense columns: the elements from one line to the next.
  int64_t pitch = 0;
  bool streams = false;  ///< A floating sum of dense rows may bypass the cache.
};

using FoldLoop = void (*)(const FoldBlock& block);

/// For a block whose rows are dense (`in[row * length + i]`), or else whose columns are
/// (`in[i * rows + row]`). A plain reduction of dense rows overwrites `state`; one of dense columns
/// folds into it, and takes any `pitch`.
FoldLoop find_fold_loop(Reducer reducer, DType dtype, bool dense_rows);
/// A plain sum in 64 bits, of bools or of 8- or 16-bit integers.
FoldLoop find_widening_sum_loop(DType dtype, bool dense_rows);
FoldLoop find_scan_loop(Reducer reducer, DType dtype, bool dense_rows);

/// Work on some rows and columns of a product, once their sums are whole.
struct Finish {
  std::function<void(void* first, int64_t rows, int64_t columns)> run;
  /// In bytes, from an element of the result to the same one of a tensor that it will read.
  std::intptr_t operand_distance = 0;
};

/// A part of one result of a `Product`, by its first element and those of its rows and columns.
struct Tile {
  const Product& product;
  const void* a;
  const void* b;
  void* c;
  int64_t rows;
  int64_t columns;
  const Finish& finish;  ///< Empty, but for some real floats.
};

using TileLoop = void (*)(const Tile& tile);

TileLoop find_tile_loop(DType dtype);
/// Of the vectors that those use.
int tile_vector_bytes();

}  // namespace strida::detail::cpu
