#include "ops/linalg/normal_product.hpp"

#include <algorithm>

#include <strida/reduction.hpp>

#include "ir/library/ops.hpp"
#include "ops/linalg/matmul.hpp"

namespace strida::detail {
namespace {

/// A smaller matrix is still in the cache for its second product.
constexpr int64_t fewest_bytes = 16 << 20;
/// A few rows must stay in a core's own cache.
constexpr int64_t longest_row_bytes = 128 << 10;
constexpr int64_t shortest_row = 32;
/// Each chunk of rows has sums of its own.
constexpr int64_t shortest_chunk = 64;
constexpr int64_t longest_chunk = 1024;
constexpr int64_t enough_chunks = 64;

bool suits_the_cpus_loop(const Expr& matrix) {
  const View* view = matrix.node().view.get();
  const int64_t size = size_of(matrix.dtype());
  return view != nullptr && view->layout.strides()[1] == 1 &&
         view->layout.strides()[0] >= matrix.shape()[1] && matrix.size() * size >= fewest_bytes &&
         matrix.shape()[0] >= 16 * shortest_chunk && matrix.shape()[1] >= shortest_row &&
         matrix.shape()[1] * size <= longest_row_bytes;
}

constexpr OpDef chunks_def = {
    .name = "matmul",
    .infer =
        [](Inputs inputs, const Attributes& chunks) {
          return ValueTypes{{inputs[0].dtype(), {chunks[0], inputs[0].shape()[1]}}};
        },
    .library = &normal_product_op};

/// Its inputs are those of `normal_product_op`.
constexpr OpDef normal_product_def = {
    .name = "matmul",
    .infer =
        [](Inputs inputs, const Attributes& /*attributes*/) {
          return ValueTypes{{inputs[0].dtype(), inputs[1].shape()}};
        },
    .decompose =
        [](const Node& node, Inputs inputs) {
          Expr weights =
              reshape(matrix_product(inputs[0], inputs[1](all_of_axis, newaxis)), {1, -1});
          if (inputs.size() > 2) weights = weights + inputs[2];
          return Values{reshape(matrix_product(weights, inputs[0]), node.shape)};
        },
    .lower =
        [](const Node& /*node*/, Inputs inputs, const DeviceInfo& device) {
          if (!device.is_host || !suits_the_cpus_loop(inputs[0])) return Values{};
          const int64_t rows = inputs[0].shape()[0];
          const int64_t chunks = std::max(std::min(enough_chunks, rows / shortest_chunk),
                                          ceil_div(rows, longest_chunk));
          return Values{sum(make_op(chunks_def, inputs, {chunks}), 0)};
        },
    .is_routine = true};

bool is_same_reading(const Expr& a, const Expr& b) {
  const View* first = a.node().view.get();
  const View* second = b.node().view.get();
  return first != nullptr && second != nullptr && first->storage.get() == second->storage.get() &&
         first->layout == second->layout && first->dtype == second->dtype &&
         first->address == second->address && a.node().bits == b.node().bits;
}

/// The vector that a value is the matrix times.
std::optional<Expr> factor_of(const Node& value, const Expr& matrix) {
  if (value.type != Node::Type::Reshape || value.shape != Shape{matrix.shape()[0]} ||
      !is_matrix_product(value.input(0)) || value.input(0).shape.size() != 2)
    return std::nullopt;
  const Expr left = input_of(value.input(0), 0);
  const Expr right = input_of(value.input(0), 1);
  if (right.shape()[1] == 1 && is_same_reading(left, matrix)) return reshape(right, {-1});
  if (left.shape()[0] == 1 && is_same_reading(right, matrix_transpose(matrix)))
    return reshape(left, {-1});
  return std::nullopt;
}

}  // namespace

std::optional<Expr> as_normal_product(const Expr& a, const Expr& b) {
  if (a.rank() + b.rank() != 3 || a.shape().back() != b.shape()[0]) return std::nullopt;
  const Expr& weights = a.rank() == 1 ? a : b;
  const Expr& given = a.rank() == 1 ? b : a;
  // Every product with a vector comes here, so the small ones leave before any node is made.
  if (given.size() < fewest_bytes / size_of(given.dtype()) || !is_floating(given.dtype()) ||
      is_half(given.dtype()))
    return std::nullopt;
  const Expr matrix = a.rank() == 1 ? given : matrix_transpose(given);
  if (!suits_the_cpus_loop(matrix) || !matrix.node().backend->info().is_host) return std::nullopt;
  const Node& node = weights.node();
  if (const std::optional<Expr> x = factor_of(node, matrix))
    return make_op(normal_product_def, {matrix, *x});
  if (node.type != Node::Type::Apply || (node.op != ScalarOp::Add && node.op != ScalarOp::Subtract))
    return std::nullopt;
  for (const size_t side : {0, 1}) {
    const std::optional<Expr> x = factor_of(node.input(side), matrix);
    if (!x) continue;
    const Expr other = broadcast_to(input_of(node, 1 - side), node.shape);
    if (node.op == ScalarOp::Add) return make_op(normal_product_def, {matrix, *x, other});
    return make_op(normal_product_def, {matrix, side == 0 ? *x : -*x, side == 0 ? -other : other});
  }
  return std::nullopt;
}

}  // namespace strida::detail
