// Sorting, searching and sets. NaN comes after every number, and -0 equals +0. Complex values go by
// their real parts and then their imaginary ones, with those that have a NaN last.
#pragma once

#include <cstdint>
#include <optional>

#include <strida/expr.hpp>
#include <strida/tensor.hpp>

namespace strida {

/// Which end of a run of equal elements `searchsorted` gives.
enum class SearchSide { Left, Right };

/// To compute both with one search, write them with one `st::assign`.
struct TopK {
  Expr values;
  Expr indices;
};

// What the `unique_` functions give. All but the values are int64.
struct UniqueAll {
  Tensor values;
  Tensor indices;          ///< The flat position at which each value first occurs.
  Tensor inverse_indices;  ///< For each element of the operand, the position of its value.
  Tensor counts;
};
struct UniqueCounts {
  Tensor values;
  Tensor counts;
};
struct UniqueInverse {
  Tensor values;
  Tensor inverse_indices;
};

namespace functions {

/// The elements in order along an axis, with every bit kept. Ascending, -0 comes just before +0.
Expr sort(const Expr& x, std::int64_t axis = -1, bool descending = false);
/// The int64 indices that sort an axis. Equal elements keep their order, in either direction.
Expr argsort(const Expr& x, std::int64_t axis = -1, bool descending = false);

/// The `k` largest elements along an axis, or the smallest, best first; of equal ones, the
/// earliest. Throws `ShapeError` unless the axis has `k` elements, and `DTypeError` for complex
/// ones.
TopK top_k(const Expr& x, std::int64_t k, std::int64_t axis = -1, bool largest = true);

/// For each value, the int64 position at which it would go into an ascending 1-D tensor of real
/// numbers; or into `take(sorted, sorter)`.
Expr searchsorted(const Expr& sorted, const Expr& values, SearchSide side = SearchSide::Left,
                  const std::optional<Expr>& sorter = {});

/// Whether each element of `x` equals any of the candidates; or with `invert`, none.
Expr isin(const Expr& x, const Expr& candidates, bool invert = false);

/// The different values among all the elements, ascending. Each NaN is different. These wait.
Tensor unique_values(const Expr& x);
UniqueCounts unique_counts(const Expr& x);
UniqueInverse unique_inverse(const Expr& x);
UniqueAll unique_all(const Expr& x);

}  // namespace functions
}  // namespace strida
