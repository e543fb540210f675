// The library ops of a network's layers. Their operands are floating, and have one dtype.
#pragma once

#include <bit>

#include "ir/library/loop_nest.hpp"

namespace strida::detail {

/// The alignment that tensor cores want.
inline constexpr int tensor_core_bytes = 16;

/// Its operands are queries, keys, values and perhaps a bias for the scores, in which minus
/// infinity leaves a key out. Each is (batch, heads, rows, columns), and its rows are dense. A
/// query with no key has any result. It has `AttentionSettings`.
extern const LibraryOp attention_op;

/// The same with no bias, and with a second result: each query's `logsumexp`, as float32. Only
/// cuDNN has it, and the next.
extern const LibraryOp attention_with_totals_op;
/// Takes queries, keys and values, the result's cotangent, and then those two results. Gives the
/// cotangents of the first three, and one more like the totals, which is room for its work.
extern const LibraryOp attention_backward_op;

struct AttentionSettings {
  double scale() const { return std::bit_cast<double>(scale_bits); }

  uint64_t scale_bits;
  std::int32_t is_causal;
  std::int32_t is_written_out;  ///< From `matmul` and `softmax`.
};

/// Whether a call is of any of those three.
inline bool attends(const LibraryCall& call) {
  return call.op == &attention_op || call.op == &attention_with_totals_op ||
         call.op == &attention_backward_op;
}

/// A call's sizes.
struct Attention {
  explicit Attention(const LibraryCall& call);

  /// The last key that a query sees is its own number plus this.
  int64_t reach() const { return options.is_causal != 0 ? keys - queries : keys; }

  AttentionSettings options;
  int64_t batch;
  int64_t heads;
  int64_t heads_per_key;
  int64_t queries;
  int64_t keys;
  int64_t depth;
  int64_t value_depth;
  bool has_bias;
  /// Of each buffer's first three axes, with 0 where it broadcasts.
  std::vector<std::array<int64_t, 3>> strides;
};

/// Position `i` and tap `t` read element `i * stride + t * dilation - before` of an axis, or zero
/// where there is none.
struct Walk {
  int64_t stride;
  int64_t dilation;
  int64_t before;
  int64_t count;

  /// How many elements lie from the first that it reads to the last.
  int64_t span(int64_t taps) const { return (count - 1) * stride + (taps - 1) * dilation + 1; }
  bool stays_within(int64_t length, int64_t taps) const {
    return before <= 0 && span(taps) - before <= length;
  }
};

/// As many are used as there are spatial axes.
using ThreeWalks = std::array<Walk, 3>;

/// Sums each window's products with each filter. The input is (batch, group, channel, lengths...),
/// the filters (group, output, channel, taps...), and the result (batch, group, output,
/// positions...), each in any layout. It has `ThreeWalks`. Only the CPU has it.
extern const LibraryOp window_product_op;
/// Where the lengths, the taps and the positions start.
inline constexpr size_t first_spatial = 3;
/// With no more filters than this in a group, copying the windows costs more than using them, and
/// most lanes of a panel of filters would be empty. Positions then go in the lanes, if the rows of
/// the result are at least `shortest_filtered_row` long.
inline constexpr int64_t few_filters = 4;
inline constexpr int64_t shortest_filtered_row = 4;

/// A convolution of dense operands, with two or three spatial axes. Only cuDNN has it, and for
/// only some calls. It has `ConvolutionOptions`.
extern const LibraryOp convolution_op;

/// Which of a convolution's input, filters and output is made from the other two.
enum class ConvRole : std::int32_t {
  Forward,
  Transposed,  ///< The input, from the output and the filters.
  Filters,     ///< From the input and the output.
};

struct ConvolutionOptions {
  std::array<int64_t, 3> stride;
  std::array<int64_t, 3> dilation;
  std::array<int64_t, 3> before;
  std::array<int64_t, 3> count;  ///< The result's lengths; and next, its first axis and channels.
  std::array<int64_t, 2> head;
  ConvRole role;
  std::int16_t has_channels_last;  ///< Otherwise they are each buffer's second axis.
  std::int16_t allows_tf32;
};

}  // namespace strida::detail
