// Drawing from a set.
#include <strida/indexing.hpp>
#include <strida/random.hpp>
#include <strida/sorting.hpp>

#include "core/text.hpp"
#include "ops/reduce/reduced_axes.hpp"

namespace strida::random {

using namespace detail;

namespace {

/// Random numbers whose order is a permutation. Two of them are all but never equal.
Expr tickets(const char* operation, Key key, int64_t count, const std::optional<Device>& device) {
  if (count < 0) fail<ShapeError>(operation, "the count ", count, " is negative");
  return integers(key, {count}, INT64_MIN, INT64_MAX, {.device = device});
}

Expr by_weight(Key key, const Expr& weights, const Shape& shape, bool replaces) {
  const Options options = {.dtype = weights.dtype()};
  if (!replaces) {
    // The first to come of some events, whose rates are the weights.
    const Expr times = -log1p(-uniform(key, weights.shape(), options));
    return reshape(top_k(where(weights > 0, weights / times, -1), product(shape)).indices, shape);
  }
  const Expr ends = cumulative_sum(weights);
  const Expr drawn = searchsorted(ends, uniform(key, shape, options) * ends(-1), SearchSide::Right);
  // Rounding may carry one past the last weight that is not 0.
  return minimum(drawn, argmax(ends));
}

}  // namespace

Expr permutation(Key key, int64_t count, const Options& options) {
  const DType dtype = options.dtype.value_or(DType::Int64);
  const Expr order = argsort(tickets("permutation", key, count, options.device));
  check_holds("permutation", dtype, std::max<int64_t>(count - 1, 0));
  return astype(order, dtype);
}

Expr permutation(Key key, const Expr& x, int64_t axis) {
  return take(x, permutation(key, x.shape()[normalize_axis("permutation", axis, x.rank())]), axis);
}

Expr choice(Key key, int64_t count, const Shape& shape, const ChoiceOptions& options) {
  const int64_t size = checked_size("choice", shape);
  if (count < (options.replace ? std::min<int64_t>(size, 1) : size)) {
    fail<ShapeError>("choice", "it cannot draw ", size, " from ", count,
                     options.replace ? "" : " without replacing them");
  }
  const std::optional<Expr>& weights = options.weights.value;
  if (weights && weights->shape() != Shape{count})
    fail<ShapeError>("choice", "weights of shape ", weights->shape(), " are not one for each of ",
                     count);
  if (weights && size > 0) {
    require_real("choice", *weights);
    return by_weight(key, astype(*weights, compute_type(inexact_type(weights->dtype()))), shape,
                     options.replace);
  }
  if (options.replace || size == 0)
    return integers(key, shape, 0, std::max<int64_t>(count, 1), {.device = options.device});
  return reshape(top_k(tickets("choice", key, count, options.device), size).indices, shape);
}

Expr choice(Key key, const Expr& x, const Shape& shape, const ChoiceOptions& options) {
  const int64_t count = x.shape()[normalize_axis("choice", options.axis, x.rank())];
  return take(x, choice(key, count, shape, options), options.axis);
}

}  // namespace strida::random
