// What follows from sorted order: searching, membership and distinct values.
#include <strida/creation.hpp>
#include <strida/reduction.hpp>
#include <strida/sorting.hpp>

#include "core/text.hpp"
#include "ops/index/indexing.hpp"

namespace strida {

using namespace detail;

namespace {

/// `a < b`, with NaN after every number.
Expr precedes(const Expr& a, const Expr& b) {
  if (!is_floating(b.dtype())) return a < b;
  return !((b <= a) | isnan(a));
}

/// The runs of equal elements in a sorted 1-D tensor.
struct Runs {
  explicit Runs(Tensor elements)
      : sorted(std::move(elements)),
        is_first(sorted.size() == 0 ? zeros_beside(sorted, {0}, DType::Bool)
                                    : pad(sorted(range(1, none)) != sorted(range(0, -1)), {{1, 0}},
                                          PadMode::Constant, true)),
        starts(true_positions(is_first)) {}

  Tensor values() const { return take(sorted, starts); }
  Tensor counts() const { return diff(starts, 0, 1, none, sorted.size()); }
  /// For each element of what `order` sorted, the number of its run.
  Tensor inverse(const Tensor& order, const Shape& shape) const {
    const Tensor numbers = empty_like(order);
    put_distinct(numbers, order, cumulative_sum(is_first) - 1);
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

Expr functions::searchsorted(const Expr& sorted, const Expr& values, SearchSide side,
                             const std::optional<Expr>& sorter) {
  check_rank("searchsorted", sorted.shape(), 1);
  for (const DType dtype : {sorted.dtype(), values.dtype()}) {
    check_numeric("searchsorted", dtype);
    if (is_complex(dtype)) fail<DTypeError>("searchsorted", "it is not defined for ", dtype);
  }
  if (sorter && sorter->shape() != sorted.shape()) {
    fail<ShapeError>("searchsorted", "a sorter of shape ", sorter->shape(),
                     " does not match shape ", sorted.shape());
  }
  const Expr table = sorter ? take_as(Indexer::Sorter, sorted, *sorter, 0) : sorted;
  const DType dtype = index_type(sorted.size());
  Expr low = zeros_beside("searchsorted", table, values, values.shape(), dtype);
  // A binary search with the same steps for every value. Each is a kernel with one gather, whose
  // loads do not wait for one another.
  for (int64_t length = sorted.size(); length > 0;) {
    const int64_t step = std::max<int64_t>(length / 2, 1);
    const Expr probe =
        length == sorted.size() ? table(step - 1) : take(table(range(step - 1, none)), low);
    const Expr is_past =
        side == SearchSide::Left ? precedes(probe, values) : !precedes(values, probe);
    low = low + astype(is_past, dtype) * step;
    length -= step;
  }
  return astype(low, DType::Int64);
}

Expr functions::isin(const Expr& x, const Expr& candidates, bool invert) {
  constexpr int64_t few = 32;  // Comparing with each costs less than sorting them.
  check_numeric("isin", std::max(x.dtype(), candidates.dtype()));
  Expr found = zeros_beside("isin", x, candidates, x.shape(), DType::Bool);
  if (x.rank() == 0) {
    found = any(x == candidates);
  } else if (candidates.rank() == 0) {
    found = x == candidates;
  } else if (candidates.size() <= few || is_complex(x.dtype()) || is_complex(candidates.dtype())) {
    found = reshape(any(flatten(x)(all_of_axis, newaxis) == flatten(candidates), 1), x.shape());
  } else {
    const Expr sorted = sort(flatten(candidates));
    found = take(sorted, searchsorted(sorted(range(0, -1)), x)) == x;
  }
  return invert ? !found : found;
}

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
