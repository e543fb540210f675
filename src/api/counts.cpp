// Between elements and counts of them.
#include <algorithm>

#include <strida/creation.hpp>
#include <strida/reduction.hpp>

#include "core/text.hpp"
#include "ops/index/indexing.hpp"
#include "ops/index/sum_in_bins.hpp"

namespace strida {

using namespace detail;

namespace {

/// The least and the greatest of some integers, with one wait. Those beyond int64 saturate.
Interval range_of(const char* operation, const Tensor& x) {
  check_can_count(operation);
  const Expr ends = stack({min(x), max(x)});
  const std::vector<int64_t> values = clip(ends, none, INT64_MAX).to_vector<int64_t>();
  return {values[0], values[1]};
}

Tensor count_bins(const Expr& x, const Expr& weights, int64_t least_length) {
  check_rank("bincount", x.shape(), 1);
  if (least_length < 0)
    fail<ShapeError>("bincount", "the least length ", least_length, " is negative");
  Backend* backend = common_backend("bincount", x.node().backend, weights.node().backend);
  const Device device = device_or_default(backend);
  const Tensor bins =
      asarray(as_indices("bincount", x.dtype() == DType::Bool ? astype(x, DType::UInt8) : x),
              {.device = device});
  const int64_t size = bins.size();
  const Interval used = size == 0 ? Interval{} : range_of("bincount", bins);
  if (used.low < 0) fail<IndexError>("bincount", "the element ", used.low, " is negative");
  const int64_t length =
      std::max(least_length, size == 0 ? 0 : checked_length("bincount", 1, used.high));
  checked_size("bincount", {length});

  const DType dtype = sum(weights).dtype();
  const Options options = {.dtype = dtype, .device = device};
  return size == 0 ? zeros({length}, options)
                   : eval(sum_in_bins(bins, promote("bincount", weights, dtype), length), options);
}

}  // namespace

Tensor functions::repeat(const Expr& x, const Expr& counts, std::optional<int64_t> axis) {
  if (!axis) return repeat(flatten(x), counts, 0);
  const size_t along = normalize_axis("repeat", *axis, x.shape().size());
  const int64_t length = x.shape()[along];
  if (!is_integer(counts.dtype()))
    fail<DTypeError>("repeat", "counts must be integers, not ", counts.dtype());
  if (counts.rank() > 1 || (counts.size() != 1 && counts.size() != length)) {
    fail<ShapeError>("repeat", "counts of shape ", counts.shape(),
                     " do not match an axis of length ", length);
  }
  Backend* backend = common_backend("repeat", x.node().backend, counts.node().backend);
  const Options there = {.device = device_or_default(backend)};
  if (length == 0) return eval(x, there);
  const Tensor each = asarray(counts, there);
  const auto [fewest, most] = range_of("repeat", each);
  if (fewest == most || fewest < 0) return eval(repeat_evenly(x, fewest, axis), there);
  checked_length("repeat", 0, most, length);

  // The source of each slice of the result is the number of slices that have ended by there.
  const Tensor ends = cumulative_sum(astype(each, DType::Int64));
  const auto total = ends.at<int64_t>(-1);
  const Tensor marks = zeros({total + 1}, {.dtype = index_type(length), .device = there.device});
  scatter_add(marks, ends, 1);
  return take(x, cumulative_sum(marks(range(0, total))), along);
}

Tensor functions::bincount(const Expr& x, int64_t least_length) {
  return count_bins(x, 1, least_length);
}

Tensor functions::bincount(const Expr& x, const Expr& weights, int64_t least_length) {
  if (weights.shape() != x.shape()) {
    fail<ShapeError>("bincount", "weights of shape ", weights.shape(), " do not match shape ",
                     x.shape());
  }
  check_numeric("bincount", weights.dtype());
  return count_bins(x, weights, least_length);
}

}  // namespace strida
