#pragma once

#include <optional>

#include <strida/elementwise.hpp>
#include <strida/expr.hpp>

namespace strida {

struct AttentionOptions {
  /// It broadcasts to (..., heads, queries, keys). Bools keep the keys where they are true, and
  /// floats are added to the scores.
  detail::Limit mask = none;
  /// Each query sees one key more than the one before, and the last sees all, as a key cache needs.
  bool causal = false;
  std::optional<double> scale = {};  ///< By default, 1 over the root of the queries' length.
};

namespace functions {

/// `matmul(softmax(matmul(q, matrix_transpose(k)) * scale), v)`, without storing the scores. Each
/// operand is (..., heads, rows, columns), or only a matrix. `k` and `v` may have fewer heads, each
/// of which then serves as many neighbours of `q`'s. A query with no key left gives zeros. Throws
/// `ShapeError` for shapes that do not fit, and `DTypeError` for complex values.
Expr attention(const Expr& q, const Expr& k, const Expr& v, const AttentionOptions& options = {});

}  // namespace functions
}  // namespace strida
