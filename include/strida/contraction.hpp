// Sums of products. The result has the operands' promoted dtype, in which integers wrap. Each
// function throws `ShapeError` for axes that do not match.
#pragma once

#include <cstdint>
#include <string_view>

#include <strida/expr.hpp>
#include <strida/manipulation.hpp>
#include <strida/shape.hpp>

namespace strida {

/// How a matrix product may treat float32 operands.
enum class Precision {
  Full,
  Tf32,  ///< cuBLAS may round them to 11 significant bits, for the tensor cores.
};

namespace detail {
Expr matmul_in(DType dtype, const Expr& a, const Expr& b, Precision precision);
}

namespace functions {

/// The product of the matrices in the last two axes; the other axes broadcast. A 1-D operand is a
/// row on the left or a column on the right, and leaves no axis in the result.
Expr matmul(const Expr& a, const Expr& b, Precision precision = Precision::Full);
/// The same with a result of this dtype, in which it is summed if that is the wider: int8 in int32,
/// or float16 with no rounding to it. Throws `DTypeError` for a dtype of a lower kind.
template <class D>
requires std::is_same_v<D, DType> Expr matmul(const Expr& a, const Expr& b, D dtype,
                                              Precision precision = Precision::Full) {
  return detail::matmul_in(dtype, a, b, precision);
}

/// Contracts the last `count` axes of `a` with the first of `b`, or else the listed axes pair by
/// pair. The result has the other axes of `a`, then those of `b`.
Expr tensordot(const Expr& a, const Expr& b, std::int64_t count = 2,
               Precision precision = Precision::Full);
Expr tensordot(const Expr& a, const Expr& b, const Axes& a_axes, const Axes& b_axes,
               Precision precision = Precision::Full);

/// The Kronecker product: a block for each element of `a`, which is `b` times that.
Expr kron(const Expr& a, const Expr& b);

/// Einstein summation as NumPy writes it: `einsum("...ij,...jk->...ik", {a, b})`. A label that
/// repeats in an operand takes its diagonal, and an axis of length 1 broadcasts. Operands are
/// contracted two at a time, in the order with the fewest multiplications.
Expr einsum(std::string_view subscripts, const detail::ExprList& operands,
            Precision precision = Precision::Full);

}  // namespace functions
}  // namespace strida
