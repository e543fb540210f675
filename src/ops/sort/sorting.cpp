// Back ends sort only rows of unsigned keys. The kernels before and after turn any dtype, axis and
// direction into those and back, and carry each element's position in a key's low bits.
#include <strida/sorting.hpp>

#include <algorithm>
#include <cmath>

#include <strida/reduction.hpp>

#include "core/text.hpp"
#include "graph/op_def.hpp"
#include "ops/derivatives/tangents.hpp"
#include "ops/index/indexing.hpp"

namespace strida {

using namespace detail;

namespace {

/// Unsigned integers in the order of the values that they stand for.
struct Keys {
  Expr bits;  ///< uint32 or uint64.
  int width;  ///< No bit from here up is set.
};

Expr bit_pattern(DType dtype, uint64_t bits) {
  return Expr(make_constant(Node::Type::Literal, dtype, bits));
}

uint64_t low_bits(int count) { return UINT64_MAX >> (64 - count); }
int width_of(DType dtype) { return dtype == DType::Bool ? 1 : 8 * size_of(compute_type(dtype)); }
DType key_type(int width) { return width <= 32 ? DType::UInt32 : DType::UInt64; }

/// Inverts a negative float's magnitude, so that the bits are ordered as signed integers. It undoes
/// itself.
Expr fold_sign(const Expr& bits) {
  const int width = width_of(bits.dtype());
  return bits ^ ((bits >> literal(bits.dtype(), width - 1)) &
                 bit_pattern(bits.dtype(), low_bits(width - 1)));
}

/// What is added to the bits of a dtype, to put its least value at 0. For floats that is -inf, so
/// the NaNs that have a sign wrap round to the top, beside the others.
Expr bias_of(DType dtype) {
  const int width = width_of(dtype);
  const uint64_t half_range = uint64_t{1} << (width - 1);
  const uint64_t bias =
      is_floating(dtype) ? half_range - low_bits(width == 32 ? 23 : 52) : half_range;
  return bit_pattern(key_type(width), bias);
}

/// A key for each bit pattern of a real value.
Keys encode(const Expr& x) {
  const DType dtype = x.dtype();
  const int width = width_of(dtype);
  Expr bits = x;
  if (is_floating(dtype)) {
    bits = fold_sign(primitive(ScalarOp::Bitcast, integer_type(width / 8, true),
                               promote("sort", x, compute_type(dtype))));
  }
  bits = astype(bits, key_type(width));
  return {is_signed(dtype) || is_floating(dtype) ? bits + bias_of(dtype) : bits, width};
}

Expr decode(const Expr& keys, DType dtype) {
  if (!is_floating(dtype)) return astype(is_signed(dtype) ? keys - bias_of(dtype) : keys, dtype);
  const Expr bits = astype(keys - bias_of(dtype), integer_type(width_of(dtype) / 8, true));
  return promote("sort", primitive(ScalarOp::Bitcast, compute_type(dtype), fold_sign(bits)), dtype);
}

Keys directed(const Keys& keys, bool descending) {
  if (!descending) return keys;
  return {keys.bits ^ bit_pattern(keys.bits.dtype(), low_bits(keys.width)), keys.width};
}

/// Keys that are equal where the real values tie: at both zeros, and at every NaN.
Keys ranks_of(const Expr& x) {
  if (!is_floating(x.dtype())) return encode(x);
  const Keys keys = encode(x + literal(x.dtype(), 0));
  return {where(isnan(x), bit_pattern(keys.bits.dtype(), low_bits(keys.width)), keys.bits),
          keys.width};
}

constexpr OpDef sort_rows_def = {.name = "sort", .infer = like_first_input, .library = &sort_op};

Expr sort_rows(const Expr& bits, int first_bit, int last_bit) {
  return make_op(sort_rows_def, {bits}, pack(SortedBits{first_bit, last_bit}));
}

/// The stable order of each row, by keys given from the least significant. Where a key and a
/// position do not fit in 64 bits together, the key is taken a digit at a time.
Expr order_of_rows(const std::vector<Keys>& all) {
  const int64_t length = all[0].bits.shape()[1];
  if (length == 1) return zeros_beside(all[0].bits, all[0].bits.shape(), DType::Int64);
  const auto position_bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(length - 1)));
  std::optional<Expr> order;
  for (const Keys& keys : all) {
    const auto digit_bits =
        static_cast<int>(ceil_div(keys.width, ceil_div(keys.width, 64 - position_bits)));
    const DType packed = key_type(digit_bits + position_bits);
    for (int done = 0; done < keys.width; done += digit_bits) {
      Expr digit = order ? take_along_axis(keys.bits, *order) : keys.bits;
      if (digit_bits < keys.width) digit = (digit >> done) & low_bits(digit_bits);
      const Expr sorted =
          sort_rows((astype(digit, packed) << position_bits) | positions(length, packed),
                    position_bits, position_bits + digit_bits);
      const Expr step = astype(sorted & low_bits(position_bits), index_type(length));
      order = order ? take_along_axis(*order, step) : step;
    }
  }
  return astype(order.value(), DType::Int64);  // NOLINT(bugprone-unchecked-optional-access)
}

/// The positions of each row's `count` best values, in order. They lie in the `count` pieces of the
/// row that have the best extremes, so one pass leaves only those pieces and the extremes to sort.
Expr best_of_rows(const Expr& rows, int64_t count, bool largest) {
  constexpr int64_t shortest_piece = 8;
  constexpr int64_t fewest_values = 1 << 15;  // Under this, the extra launches cost more.
  const Keys keys = directed(ranks_of(rows), largest);
  const int64_t height = rows.shape()[0];
  const int64_t length = rows.shape()[1];
  const auto first = [&](const Expr& bits) {
    return order_of_rows({{bits, keys.width}})(all_of_axis, range(0, count));
  };
  const int shift = static_cast<int>(std::bit_width(static_cast<uint64_t>(length / count))) / 2;
  const int64_t piece = int64_t{1} << shift;
  if (piece < shortest_piece || rows.size() < fewest_values) return first(keys.bits);

  const auto in_pieces = [&](const Expr& whole, PadMode mode, Scalar filling) {
    return reshape(pad(whole, {{0, 0}, {0, round_up(length, piece) - length}}, mode, filling),
                   {height, -1, piece});
  };
  const Expr pieces = in_pieces(keys.bits, PadMode::Constant, low_bits(keys.width));
  // `max` takes NaN as the greatest, as the keys do, and needs no key made. `min` does not.
  const Expr extremes =
      largest ? directed(ranks_of(max(in_pieces(rows, PadMode::Edge, 0), 2)), true).bits
              : min(pieces, 2);
  const Expr chosen = sort(astype(first(extremes), index_type(length)));
  const Expr best =
      first(reshape(take_along_axis(pieces, chosen(ellipsis, newaxis), 1), {height, -1}));
  return (astype(take_along_axis(chosen, best >> shift), DType::Int64) << shift) |
         (best & (piece - 1));
}

/// Applies a function of matrices to the lines along an axis of a value that is not empty.
template <class Function>
Expr along(const Expr& x, size_t axis, const Function& of_rows) {
  const Expr moved = moveaxis(rounded(x), axis, -1);
  const Expr result = of_rows(reshape(moved, {-1, x.shape()[axis]}));
  return moveaxis(reshape(result, spliced(moved.shape(), x.rank() - 1, {result.shape()[1]})), -1,
                  axis);
}

struct Ordering {
  int64_t count;  ///< Of the elements that each line keeps.
  int axis;
  int is_descending;
};

Expr ordered(const OpDef& def, const Expr& x, size_t axis, int64_t count, bool descending) {
  return make_op(def, {x}, pack(Ordering{count, static_cast<int>(axis), descending ? 1 : 0}));
}

ValueTypes infer_positions(Inputs inputs, const Attributes& attributes) {
  const auto ordering = unpack<Ordering>(attributes);
  return {{DType::Int64, spliced(inputs[0].shape(), ordering.axis, {ordering.count})}};
}

Values decompose_sort(const Node& node, Inputs inputs) {
  const Expr& x = inputs[0];
  const auto ordering = unpack<Ordering>(node.parameters);
  const bool descending = ordering.is_descending != 0;
  if (is_complex(x.dtype()))
    return {take_along_axis(x, argsort(x, ordering.axis, descending), ordering.axis)};
  return {along(x, ordering.axis, [&](const Expr& rows) {
    const Keys keys = directed(encode(rows), descending);
    return decode(directed({sort_rows(keys.bits, 0, keys.width), keys.width}, descending).bits,
                  x.dtype());
  })};
}

Values decompose_argsort(const Node& node, Inputs inputs) {
  const auto ordering = unpack<Ordering>(node.parameters);
  return {along(inputs[0], ordering.axis, [&](const Expr& rows) {
    std::vector<Keys> all = {ranks_of(real(rows))};
    if (is_complex(rows.dtype())) all = {ranks_of(imag(rows)), all[0], encode(isnan(rows))};
    for (Keys& keys : all) keys = directed(keys, ordering.is_descending != 0);
    return order_of_rows(all);
  })};
}

Values decompose_top_k(const Node& node, Inputs inputs) {
  const auto ordering = unpack<Ordering>(node.parameters);
  return {slice(argsort(inputs[0], ordering.axis, ordering.is_descending != 0), ordering.axis,
                range(0, ordering.count))};
}

Values lower_top_k(const Node& node, Inputs inputs, const DeviceInfo& /*device*/) {
  const auto ordering = unpack<Ordering>(node.parameters);
  return {along(inputs[0], ordering.axis, [&](const Expr& rows) {
    return best_of_rows(rows, ordering.count, ordering.is_descending != 0);
  })};
}

Tangents sort_jvp(const Node& node, const Point& at) {
  const auto ordering = unpack<Ordering>(node.parameters);
  const Expr order = argsort(at.inputs[0], ordering.axis, ordering.is_descending != 0);
  return {take_along_axis(*at.tangents[0], order, ordering.axis)};
}

Values batch_ordering(const Node& node, Inputs inputs, InputSet /*batched*/) {
  auto ordering = unpack<Ordering>(node.parameters);
  ++ordering.axis;
  return {make_op(*node.def, inputs, pack(ordering))};
}

constexpr OpDef sort_def = {.name = "sort",
                            .infer = like_first_input,
                            .decompose = decompose_sort,
                            .jvp = sort_jvp,
                            .batch = batch_ordering};
constexpr OpDef argsort_def = {.name = "argsort",
                               .infer = infer_positions,
                               .decompose = decompose_argsort,
                               .batch = batch_ordering};
constexpr OpDef top_k_def = {.name = "top_k",
                             .infer = infer_positions,
                             .decompose = decompose_top_k,
                             .lower = lower_top_k,
                             .batch = batch_ordering};

size_t sorted_axis(const char* operation, const Expr& x, int64_t axis) {
  check_numeric(operation, x.dtype());
  return normalize_axis(operation, axis, x.shape().size());
}

}  // namespace

Expr functions::sort(const Expr& x, int64_t axis, bool descending) {
  const size_t sorted = sorted_axis("sort", x, axis);
  if (x.size() == 0 || x.shape()[sorted] == 1) return x;
  return ordered(sort_def, x, sorted, x.shape()[sorted], descending);
}

Expr functions::argsort(const Expr& x, int64_t axis, bool descending) {
  const size_t sorted = sorted_axis("argsort", x, axis);
  if (x.size() == 0) return zeros_beside(x, x.shape(), DType::Int64);
  return ordered(argsort_def, x, sorted, x.shape()[sorted], descending);
}

TopK functions::top_k(const Expr& x, int64_t k, int64_t axis, bool largest) {
  const size_t searched = sorted_axis("top_k", x, axis);
  if (is_complex(x.dtype())) fail<DTypeError>("top_k", "it is not defined for ", x.dtype());
  if (k < 0 || k > x.shape()[searched]) {
    fail<ShapeError>("top_k", "there are not ", k, " elements along axis ", searched, " of shape ",
                     x.shape());
  }
  const Expr indices = k == 0 || x.size() == 0
                           ? zeros_beside(x, spliced(x.shape(), searched, {k}), DType::Int64)
                           : ordered(top_k_def, x, searched, k, largest);
  return {take_along_axis(x, indices, axis), indices};
}

}  // namespace strida
