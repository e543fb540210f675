#include "ops/linalg/matmul.hpp"

#include <strida/reduction.hpp>

#include "core/text.hpp"
#include "graph/op_def.hpp"
#include "ir/library/product.hpp"

namespace strida {

using namespace detail;

namespace {

/// Up to this many multiplications for each matrix, a library's overhead outweighs its speed.
constexpr double few_terms = 128;

Shape with_matrix(Shape stack, int64_t rows, int64_t columns) {
  stack.push_back(rows);
  stack.push_back(columns);
  return stack;
}

Shape stack_of(const Expr& x) { return std::span(x.shape().data(), x.shape().size() - 2); }

bool needs_a_copy(const Expr& x) {
  const View* view = x.node().view.get();
  return view != nullptr && !is_blas_matrix({view->dtype, view->layout, view->misalignment()});
}

ValueTypes infer_product(Inputs inputs, const Attributes& /*attributes*/) {
  const Expr& a = inputs[0];
  const Expr& b = inputs[1];
  return {{a.dtype(), with_matrix(broadcast("matmul", stack_of(a), stack_of(b)), a.shape()[-2],
                                  b.shape()[-1])}};
}

constexpr OpDef gemm_def = {.name = "matmul", .infer = infer_product, .library = &gemm_op};

/// Of stacks of matrices that match, and have one dtype.
Expr multiply_stacks(const Expr& a, const Expr& b, const Shape& stack, Precision precision) {
  const DType dtype = a.dtype();
  const int64_t rows = a.shape()[a.rank() - 2];
  const int64_t depth = a.shape().back();
  const int64_t columns = b.shape().back();
  const Shape shape = with_matrix(stack, rows, columns);
  if (checked_size("matmul", shape) == 0 || depth == 0)
    return zeros_beside("matmul", a, b, shape, dtype);

  // With one matrix on the right, those on the left are one tall one.
  if (product(stack) > 1 && product(stack_of(b)) == 1) {
    const Expr tall = reshape(a, {-1, depth});
    if (!a.node().view || (tall.node().view && !needs_a_copy(tall)) || rows == 1)
      return reshape(multiply_stacks(tall, reshape(b, {depth, columns}), {}, precision), shape);
  }
  // Where no element is used twice, or hardly, memory sets the speed and a fused kernel has it.
  if (rows == 1 || columns == 1 || depth == 1 ||
      static_cast<double>(rows * columns) * static_cast<double>(depth) <= few_terms) {
    const Expr right = b.rank() == 2 ? b : b(ellipsis, newaxis, all_of_axis, all_of_axis);
    return total(a(ellipsis, newaxis) * right, -2);
  }

  Backend* backend = common_backend("matmul", a.node().backend, b.node().backend);
  const bool keeps_halves = backend != nullptr && !backend->info().is_host &&
                            stored_type(a.node()) == dtype && stored_type(b.node()) == dtype;
  if (dtype == DType::Bool || (is_half(dtype) && !keeps_halves)) {
    const Expr wide = multiply_stacks(promote("matmul", a, DType::Float32),
                                      promote("matmul", b, DType::Float32), stack, precision);
    return dtype == DType::Bool ? wide != 0 : promote("matmul", wide, dtype);
  }
  return make_op(gemm_def, {a, b}, pack(GemmOptions{precision == Precision::Tf32}));
}

}  // namespace

Expr detail::total(const Expr& x, const AxisSet& axes) {
  if (x.dtype() == DType::Bool) return any(x, axes);
  return is_integer(x.dtype()) ? astype(sum(x, axes), x.dtype()) : sum(x, axes);
}

Expr functions::matmul(const Expr& a, const Expr& b, Precision precision) {
  const auto refuse = [&](const char* cause) {
    fail<ShapeError>("matmul", "shapes ", a.shape(), " and ", b.shape(), cause);
  };
  if (a.rank() == 0 || b.rank() == 0)
    refuse(" are not both vectors or matrices: use * for a number");
  auto [left, right] = promoted("matmul", a, b);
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
  const Shape stack = broadcast("matmul", stack_of(left), stack_of(right));
  Expr result = multiply_stacks(left, right, stack, precision);
  if (a.rank() > 1 && b.rank() > 1) return result;
  Shape shape = stack;
  if (a.rank() > 1) shape.push_back(a.shape()[a.rank() - 2]);
  if (b.rank() > 1) shape.push_back(b.shape().back());
  return reshape(result, shape);
}

}  // namespace strida
