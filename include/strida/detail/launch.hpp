// What the library and the templates of <strida/kernel.hpp> say to each other. The library checks
// and plans; the templates only loop.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <strida/detail/host_device.hpp>
#include <strida/tensor.hpp>

namespace strida::detail {

/// Divides numbers below 2^31 by multiplying.
struct Divisor {
  static Divisor of(std::int64_t value);

  STRIDA_HOST_DEVICE std::uint32_t divide(std::uint32_t number) const {
    return (static_cast<std::uint32_t>(std::uint64_t{number} * magic >> 32) + number) >> shift;
  }

  std::uint32_t value;
  std::uint32_t magic;
  std::uint32_t shift;
};

/// How a device's threads share a box, which they see as rows of its last axis.
struct Grid {
  enum class Walk {
    Flat,     ///< Vectors are numbered along the rows, and neighbouring threads take neighbours.
    Patches,  ///< A block takes a rectangle, since some operand runs down the rows.
    Lines,    ///< On a CPU device: a block takes a few rows, and a thread one column of them.
  };

  Walk walk;
  std::uint32_t blocks;
  std::uint32_t threads;
  std::uint32_t rows;
  std::uint32_t columns;
  Divisor across;      ///< The vectors in a row if the walk is flat; else the blocks.
  std::uint32_t side;  ///< For patches, log2 of the threads across one. For lines, how many.
};

/// The size of a sub-group that walks by lines.
inline constexpr int line_lanes = 32;

/// The most axes, besides the last, in one launch of `transform`.
inline constexpr int most_outer_axes = 7;

/// One operand of such a launch. Strides are in elements, from the innermost outer axis on.
struct Strided {
  void* data;  ///< Null for a number.
  std::int32_t step;
  std::int32_t strides[most_outer_axes];
  bool is_aligned;  ///< It is dense along the rows, and each vector starts at a multiple of its
                    ///< size.
};

/// A part of the work that 32-bit indices can handle.
struct Piece {
  Grid grid;
  Shape origin;
  Shape extents;
  bool in_vectors;
  const Strided* operands;     ///< For `transform`: the inputs, and then the output.
  const void* const* numbers;  ///< For `transform`: each input's `Uniform`.
};

struct Functor {
  const char* operation;
  void* object;
  const char* compiled_for;  ///< The kind of device that the caller's compiler builds for.
  int threads;
  /// Null unless that compiler has built it. `queue` is what `native_stream` gives.
  void (*launch)(void* object, const Piece& piece, void* queue) = nullptr;
  // For `compile`. They are null unless a copy of the object can outlive the call.
  void* (*copy)(const void* object) = nullptr;
  void (*destroy)(void* object) = nullptr;
  /// For `generate`: makes the object write to another tensor of the same layout.
  void (*aim)(void* object, void* target) = nullptr;
};

/// On the host: visits the positions [first, last) of a shape, in row-major order.
using IndexLoop = void (*)(void* object, const std::int64_t* shape, std::int64_t first,
                           std::int64_t last);
/// On the host: transforms dense elements. `out` is one of the inputs, or apart from all.
using BlockLoop = void (*)(void* object, void* out, const void* const* inputs, std::size_t count);

struct TransformInput {
  DType dtype;
  const Tensor* tensor;  ///< Null for a number.
  const void* number;
};

/// `target`, if there is one, is what the functor writes.
void run_indices(const Functor& functor, IndexLoop loop, Device device, const Shape& shape,
                 int rank, const Tensor* target);
/// A device's thread takes `count` vectors of `width` elements, or as many single elements.
void run_transform(const Functor& functor, BlockLoop loop, const Tensor& out, DType dtype,
                   std::span<const TransformInput> inputs, int width, int count);

/// The address of a tensor that is about to be written, once it is found fit for that.
void* target_of(const char* operation, const Tensor& tensor, DType dtype, int rank);
/// Whether the first axis has shorter strides than the last.
bool runs_down_columns(const Layout& layout);

}  // namespace strida::detail
