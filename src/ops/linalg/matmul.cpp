#include "ops/linalg/matmul.hpp"
#include "ops/derivatives/tangents.hpp"

#include <strida/reduction.hpp>

#include "core/text.hpp"
#include "graph/op_def.hpp"
#include "ir/library/product.hpp"
#include "ops/linalg/matrices.hpp"
#include "ops/linalg/normal_product.hpp"
#include "ops/nn/attention.hpp"

namespace strida {

using namespace detail;

namespace {

/// Up to this many multiplications for each matrix, a library's overhead outweighs its speed.
constexpr double few_terms = 128;

bool needs_a_copy(const Expr& x) {
  const View* view = x.node().view.get();
  return view != nullptr && !is_blas_matrix({view->dtype, view->layout, view->misalignment()});
}

ValueTypes infer_product(Inputs inputs, const Attributes& /*attributes*/) {
  const Expr& a = inputs[0];
  const Expr& b = inputs[1];
  return {{a.dtype() == b.dtype() ? a.dtype() : DType::Float32, product_shape(a, b)}};
}

/// The two factors of each term, which are summed along the last axis but one.
std::array<Expr, 2> matrix_factors(Inputs inputs) {
  const Expr& b = inputs[1];
  return {inputs[0](ellipsis, newaxis),
          b.rank() == 2 ? b : b(ellipsis, newaxis, all_of_axis, all_of_axis)};
}

Values as_sum_of_products(const Node& /*node*/, Inputs inputs) {
  const auto [left, right] = matrix_factors(inputs);
  return {total(left * right, -2)};
}

constexpr OpDef gemm_def = {
    .name = "matmul", .infer = infer_product, .decompose = as_sum_of_products, .library = &gemm_op};

Values lower_matmul(const Node& node, Inputs inputs, const DeviceInfo& device);

Tangents matmul_transpose(const Node& node, Inputs inputs, InputSet linear, const Expr& cotangent);

/// Of stacks of matrices that have one dtype, with `GemmOptions`.
constexpr OpDef matmul_def = {.name = "matmul",
                              .infer = infer_product,
                              .decompose = as_sum_of_products,
                              .lower = lower_matmul,
                              .jvp = multilinear_jvp,
                              .transpose = matmul_transpose,
                              .broadcasts = true,
                              .is_routine = true};

/// `adjoint(a) * b`, summed over the stack if the result is to be one matrix.
Expr gathered_product(const Expr& a, const Expr& b, bool is_one, const Attributes& options) {
  if (!is_one || stack_of(a) != stack_of(b)) return make_op(matmul_def, {adjoint(a), b}, options);
  const auto tall = [](const Expr& x) { return reshape(x, {-1, x.shape()[-1]}); };
  return make_op(matmul_def, {adjoint(tall(a)), tall(b)}, options);
}

Tangents matmul_transpose(const Node& node, Inputs inputs, InputSet linear, const Expr& cotangent) {
  const Expr g = rounded(cotangent);
  const bool is_left = contains(linear, 0);
  const Expr& own = inputs[is_left ? 0 : 1];
  const bool is_one = product(stack_of(own)) == 1 && product(stack_of(g)) > 1;
  const Expr all =
      is_left && !is_one ? make_op(matmul_def, {g, adjoint(inputs[1])}, node.parameters)
      : is_left          ? matrix_transpose(gathered_product(matrix_transpose(inputs[1]),
                                                             matrix_transpose(g), is_one, node.parameters))
                         : gathered_product(inputs[0], g, is_one, node.parameters);
  const Expr fitted =
      all.size() == own.size() ? reshape(all, own.shape()) : summed_to(all, own.shape());
  return is_left ? Tangents{fitted} : Tangents{std::nullopt, fitted};
}

/// With one matrix on the right, those on the left are one tall one, unless that would cost a copy.
std::optional<Expr> as_one_tall_matrix(const Expr& a, const Expr& b) {
  if (product(stack_of(a)) == 1 || product(stack_of(b)) > 1) return std::nullopt;
  Expr tall = reshape(a, {-1, a.shape()[-1]});
  const bool costs_a_copy = a.node().view && (!tall.node().view || needs_a_copy(tall));
  return costs_a_copy && a.shape()[-2] > 1 ? std::nullopt : std::optional(std::move(tall));
}

/// Where no element is used twice, or hardly, memory sets the speed and a fused kernel has it.
bool is_bound_by_memory(int64_t rows, int64_t depth, int64_t columns) {
  return rows == 1 || columns == 1 || depth == 1 ||
         static_cast<double>(rows * columns) * static_cast<double>(depth) <= few_terms;
}

/// Many small matrices go a lane or a few threads to each. On a GPU a fused sum is as good for the
/// least.
bool suits_a_routine(const Node& node, int64_t depth, const DeviceInfo& device) {
  constexpr int64_t longest_side = 16;
  constexpr int64_t fewest_matrices = 256;
  const int64_t rows = node.shape[-2];
  const int64_t columns = node.shape[-1];
  const bool may_fuse = device.is_host ? std::min({rows, depth, columns}) == 1
                                       : is_bound_by_memory(rows, depth, columns);
  if (node.dtype < DType::Float32 || may_fuse || std::max({rows, depth, columns}) > longest_side)
    return false;
  return product(node.shape) / (rows * columns) >=
         (device.is_gpu ? many_matrices : fewest_matrices);
}

/// The tensor that a value is, but for being widened from 16 bits, if BLAS can take its layout.
std::optional<Expr> stored_matrix(const Expr& x) {
  const Node* node = &x.node();
  if (node->type == Node::Type::Apply && node->dtype == DType::Float32 &&
      (node->op == ScalarOp::Promote || node->op == ScalarOp::Cast) &&
      is_half(node->input(0).dtype))
    node = &node->input(0);
  const Expr matrix(NodeRef::share(node));
  return node->view && !needs_a_copy(matrix) ? std::optional(matrix) : std::nullopt;
}

constexpr OpDef vector_product_def = {
    .name = "matmul",
    .infer =
        [](Inputs inputs, const Attributes& chunks) {
          const Shape shape = infer_product(inputs, {})[0].shape;
          return ValueTypes{{inputs[0].dtype(), spliced(shape, 0, chunks, 0)}};
        },
    .library = &vector_product_op};

/// A few rows times a large matrix, which is read once and where it lies.
std::optional<Expr> as_vector_product(const Expr& rows, const Expr& matrix) {
  constexpr int64_t most_rows = 8;
  constexpr int64_t shortest_side = 32;
  constexpr int64_t fewest_elements = 1 << 16;
  const int64_t depth = matrix.shape()[-2];
  const int64_t columns = matrix.shape()[-1];
  if (rows.shape()[-2] > most_rows || std::min(depth, columns) < shortest_side ||
      matrix.size() < fewest_elements || matrix.rank() == max_rank || rows.rank() == max_rank)
    return std::nullopt;
  // Where the sums run down columns, chunks of them give each thread whole lines to read. They also
  // keep the sums short.
  const int64_t pieces = matrix.size() / depth / columns * ceil_div(columns, 2048);
  const int64_t chunks =
      matrix.node().view->layout.strides()[-2] == 1
          ? ceil_div(depth, 1 << 15)
          : std::max(std::min(ceil_div(64, pieces), depth / (64 * rows.shape()[-2])),
                     ceil_div(depth, 1024));
  const Expr vectors = promote("matmul", rows, compute_type(matrix.dtype()));
  return sum(make_op(vector_product_def, {vectors, matrix}, {chunks}), 0);
}

/// For the CPU, where one operand is a large tensor and the other has few rows.
std::optional<Expr> with_stored_matrix(const Expr& a, const Expr& b, const Attributes& options) {
  // With more rows than this, widening all the weights first costs little beside the product.
  constexpr int64_t most_rows_to_widen_for = 512;
  constexpr int64_t fewest_to_widen = 1 << 18;
  const bool is_on_left = a.shape()[-2] > b.shape()[-1];
  std::optional<Expr> matrix = stored_matrix(is_on_left ? a : b);
  if (!matrix || !is_floating(a.dtype())) return std::nullopt;
  if (is_on_left) matrix = matrix_transpose(*matrix);
  const Expr rows = is_on_left ? matrix_transpose(b) : a;
  std::optional<Expr> product = as_vector_product(rows, *matrix);
  if (!product && is_half(matrix->dtype()) && matrix->size() >= fewest_to_widen &&
      rows.shape()[-2] <= most_rows_to_widen_for &&
      std::min(rows.shape()[-2], rows.shape()[-1]) > 1)
    product = make_op(gemm_def, {promote("matmul", rows, DType::Float32), *matrix}, options);
  if (!product) return std::nullopt;
  return promote("matmul", is_on_left ? matrix_transpose(*product) : *product, a.dtype());
}

/// No library multiplies bools, and the CPU's has no 16-bit floats. Computed ones must not be
/// rounded.
Expr by_library(const Expr& a, const Expr& b, const Attributes& options, const DeviceInfo& device) {
  const DType dtype = a.dtype();
  const bool keeps_halves =
      !device.is_host && stored_type(a.node()) == dtype && stored_type(b.node()) == dtype;
  if (dtype != DType::Bool && (!is_half(dtype) || keeps_halves))
    return make_op(gemm_def, {a, b}, options);
  const Expr wide = make_op(
      matmul_def, {promote("matmul", a, DType::Float32), promote("matmul", b, DType::Float32)},
      options);
  return dtype == DType::Bool ? wide != 0 : promote("matmul", wide, dtype);
}

Values lower_matmul(const Node& node, Inputs inputs, const DeviceInfo& device) {
  const Expr& a = inputs[0];
  const Expr& b = inputs[1];
  if (const std::optional<Expr> tall = as_one_tall_matrix(a, b)) {
    const Expr matrix = reshape(b, {b.shape()[-2], b.shape()[-1]});
    return {reshape(make_op(matmul_def, {*tall, matrix}, node.parameters), node.shape)};
  }
  if (suits_a_routine(node, a.shape()[-1], device)) return make_routine({Routine::Matmul}, {a, b});
  if (device.is_host) {
    if (const std::optional<Expr> product = with_stored_matrix(a, b, node.parameters))
      return {*product};
  }
  if (is_bound_by_memory(a.shape()[-2], a.shape()[-1], b.shape()[-1])) {
    const auto [left, right] = matrix_factors(inputs);
    return {total(a.shape()[-1] == 1 ? left * right : term_of(left, right, device), -2)};
  }
  return {by_library(a, b, node.parameters, device)};
}

}  // namespace

Expr detail::term_of(const Expr& a, const Expr& b, const DeviceInfo& device) {
  return !device.threads_are_lanes && is_floating(a.dtype())
             ? primitive(ScalarOp::Term, a.dtype(), a, b)
             : a * b;
}

Expr detail::total(const Expr& x, const AxisSet& axes) {
  if (x.dtype() == DType::Bool) return any(x, axes);
  return is_integer(x.dtype()) ? astype(sum(x, axes), x.dtype()) : sum(x, axes);
}

bool detail::is_matrix_product(const Node& node) { return node.def == &matmul_def; }

Shape detail::product_shape(const Expr& a, const Expr& b) {
  Shape shape =
      a.rank() == 2 && b.rank() == 2 ? Shape{} : broadcast("matmul", stack_of(a), stack_of(b));
  shape.push_back(a.shape()[-2]);
  shape.push_back(b.shape()[-1]);
  return shape;
}

Expr detail::matrix_product(const Expr& a, const Expr& b, Precision precision) {
  Expr result = make_op(matmul_def, {a, b}, pack(GemmOptions{precision == Precision::Tf32}));
  if (checked_size("matmul", result.shape()) != 0 && a.size() != 0) return result;
  return zeros_beside(result, result.shape());
}

Expr functions::matmul(const Expr& a, const Expr& b, Precision precision) {
  const auto refuse = [&](const char* cause) {
    fail<ShapeError>("matmul", "shapes ", a.shape(), " and ", b.shape(), cause);
  };
  if (a.rank() == 0 || b.rank() == 0)
    refuse(" are not both vectors or matrices: use * for a number");
  auto [left, right] = promoted("matmul", a, b);
  if (std::optional<Expr> once = as_normal_product(left, right)) return std::move(*once);
  if (a.rank() == 1) left = left(newaxis);
  if (b.rank() == 1) right = right(all_of_axis, newaxis);
  if (left.shape().back() != right.shape()[right.rank() - 2])
    refuse(" differ along the axis that is summed");
  for (int i = 3; i <= std::min(left.rank(), right.rank()); ++i) {
    const int64_t own = left.shape()[left.rank() - i];
    const int64_t other = right.shape()[right.rank() - i];
    if (own != other && own != 1 && other != 1)
      refuse(" do not broadcast before their last two axes");
  }
  if (precision == Precision::Full) {
    if (std::optional<Expr> whole = as_attention(a, b)) return std::move(*whole);
  }
  Expr result = matrix_product(left, right, precision);
  if (a.rank() > 1 && b.rank() > 1) return result;
  Shape shape = stack_of(result);
  if (a.rank() > 1) shape.push_back(a.shape()[a.rank() - 2]);
  if (b.rank() > 1) shape.push_back(b.shape().back());
  return reshape(result, shape);
}

Expr detail::matmul_in(DType dtype, const Expr& a, const Expr& b, Precision precision) {
  const DType own = promoted("matmul", a, b)[0].dtype();
  check_numeric("matmul", dtype);
  if (kind_of(dtype) < kind_of(own))
    fail<DTypeError>("matmul", "a product of ", own, " would lose information as ", dtype);
  // A 16-bit result is summed in float32 anyway, and its operands must not be rounded to it.
  const DType working =
      is_integer(dtype) ? dtype
                        : result_type(own, is_half(dtype) && own != dtype ? DType::Float32 : dtype);
  return astype(matmul(astype(a, working), astype(b, working), precision), dtype);
}

}  // namespace strida
