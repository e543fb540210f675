// The distinct values of a tensor.
#include <strida/creation.hpp>
#include <strida/reduction.hpp>
#include <strida/sorting.hpp>

#include "api/indexing.hpp"
#include "core/text.hpp"
#include "ops/parts.hpp"

namespace strida {

using namespace detail;

namespace {

/// The runs of equal elements in a sorted 1-D tensor.
struct Runs {
  explicit Runs(Tensor elements)
      : sorted(std::move(elements)),
        is_first(sorted.size() == 0 ? zeros_beside(sorted, {0}, DType::Bool)
                                    : pad(sorted(range(1, none)) != sorted(range(0, -1)), {{1, 0}},
                                          PadMode::Constant, true)),
        starts(true_positions("unique", is_first)) {}

  Tensor values() const { return take(sorted, starts); }
  Tensor counts() const { return diff(starts, 0, 1, none, sorted.size()); }
  /// For each element of what `order` sorted, the number of its run.
  Tensor inverse(const Tensor& order, const Shape& shape) const {
    const Tensor numbers = empty_like(order);
    put_along({.has_distinct_indices = true}, numbers, order, cumulative_sum(is_first) - 1);
    return numbers.reshape(shape);
  }

  Tensor sorted;
  Expr is_first;
  Tensor starts;
};

/// Stored first, so that 16-bit floats which round to one value are one value.
Tensor elements_of(const char* operation, const Expr& x) {
  check_numeric(operation, x.dtype());
  return asarray(flatten(x));
}

}  // namespace

Tensor functions::unique_values(const Expr& x) {
  return Runs(sort(elements_of("unique_values", x))).values();
}

UniqueCounts functions::unique_counts(const Expr& x) {
  const Runs runs(sort(elements_of("unique_counts", x)));
  return {runs.values(), runs.counts()};
}

UniqueInverse functions::unique_inverse(const Expr& x) {
  const Tensor elements = elements_of("unique_inverse", x);
  const Tensor order = argsort(elements);
  const Runs runs(take(elements, order));
  return {runs.values(), runs.inverse(order, x.shape())};
}

UniqueAll functions::unique_all(const Expr& x) {
  const Tensor elements = elements_of("unique_all", x);
  const Tensor order = argsort(elements);
  const Runs runs(take(elements, order));
  return {runs.values(), take(order, runs.starts), runs.inverse(order, x.shape()), runs.counts()};
}

}  // namespace strida
