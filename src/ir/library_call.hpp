// Library call: the few kinds of work that are no loop over a box, and that each back end does with
// a library or with code of its own. Their operands are in memory; kernels do all that lies around.
#pragma once

#include <optional>
#include <vector>

#include <strida/layout.hpp>

#include "core/layouts.hpp"
#include "core/shapes.hpp"
#include "ir/ops.hpp"

namespace strida::detail {

/// What a library call does, in one word.
struct alignas(8) CallAttributes {
  enum class Type : std::uint8_t {
    /// Sorts each row of a row-major matrix of uint32 or uint64 keys. They are in order already by
    /// their bits below `first_bit`, and have none from `last_bit` up.
    Sort,
    /// Lists the flat positions of the true elements in a row-major matrix of bools, whose rows are
    /// a multiple of 16 long. Operand 1 has the running count at the end of each row.
    Compact,
    /// Writes operand 1 into the result, at the places along `axis` that operand 0 has. Where
    /// several go to one place, the last stays.
    Scatter,
    /// The same, but adds. The values are real, of 4 or 8 bytes.
    ScatterAdd,
    /// Multiplies stacks of matrices, which have one dtype and the same stacking axes.
    Matmul,
  };

  Type type;
  std::uint8_t axis = 0;
  Indexer indexer = Indexer::Scatter;
  std::uint8_t first_bit = 0;
  std::uint8_t last_bit = 0;
  bool allows_tf32 = false;
  bool has_distinct_indices = false;
  std::uint8_t unused = 0;
};

constexpr const char* name_of(CallAttributes::Type type) {
  constexpr const char* names[] = {"sort", "nonzero", "scatter", "scatter_add", "matmul"};
  return names[static_cast<int>(type)];
}

struct LibraryCall {
  /// A program is given the address of its first element.
  struct Operand {
    DType dtype;
    Layout layout;
  };

  const Operand& result() const { return operands.back(); }

  CallAttributes attributes;
  std::vector<Operand> operands;  ///< None is empty. The result is last, and overlaps no other.
};

/// Whether an operand or the result may have this layout. Every task takes a row-major one.
bool takes_layout(CallAttributes::Type type, const Layout& layout);

/// Whether a task can have elements at this address, given modulo any multiple of 16. cuBLAS needs
/// complex ones aligned to their whole size.
inline bool takes_address(CallAttributes::Type type, DType dtype, int misalignment) {
  return type != CallAttributes::Type::Matmul || misalignment % size_of(dtype) == 0;
}

/// A box of points, outermost axis first, and some operands' strides over it.
struct LoopNest {
  /// Drops the axes of length 1, and joins neighbours that every operand treats as one.
  void merge();
  /// An operand's offset at a point, given as its row-major position.
  int64_t offset(size_t operand, int64_t position) const;

  Shape extents;
  std::vector<Strides> strides;
};

/// A scatter's points, in the order of the target's memory.
struct Scattering {
  /// The operands of `nest`. `Order` counts along the scattered axis, where `Target` stands still.
  /// `Place` is to a dense array of all that the indices can name what `Target` is to the target.
  enum Operand : size_t { Indices, Values, Target, Order, Place };

  explicit Scattering(const LibraryCall& call);

  LoopNest nest;    ///< It has at least one axis.
  int64_t length;   ///< Of the target's scattered axis.
  int64_t step;     ///< The target's stride along it.
  int64_t places;   ///< The size of the dense array, in which that axis has stride 1.
  bool may_differ;  ///< Whether two different values can go to one place.
};

/// A stack of products `c = a * b`.
struct Product {
  struct Matrix {
    int64_t rows;
    int64_t columns;
    int64_t row_stride;
    int64_t column_stride;

    Matrix transposed() const { return {columns, rows, column_stride, row_stride}; }
    /// The distance between columns, if BLAS can take it as column-major.
    std::optional<int64_t> leading() const;
  };

  explicit Product(const LibraryCall& call);
  int64_t count() const { return product(stack.extents); }

  Matrix a;
  Matrix b;
  Matrix c;
  LoopNest stack;  ///< With the strides of `a`, `b` and `c`.
};

/// The arguments of a column-major `gemm`.
struct Gemm {
  /// Nothing if one of them does not fit in an `int`.
  static std::optional<Gemm> of(const Product& product);

  bool swaps;  ///< It computes the transpose, so its first operand is `b` and its second `a`.
  bool transposes_first;
  bool transposes_second;
  int m;
  int n;
  int k;
  int first_leading;
  int second_leading;
  int result_leading;
};

}  // namespace strida::detail
